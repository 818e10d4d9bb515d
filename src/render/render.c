#include "src/base/clock.h"
#include "src/render/parts.h"

#include <string.h>

/* The input of a view's next stage: a source with its region selected, or else `image`. */
struct view_input {
    struct image_source *source;
    struct planes image;
};

void renderer_add_time(struct renderer *renderer, int work)
{
    double now = clock_now();
    renderer->seconds[work] += now - renderer->mark;
    renderer->mark = now;
}

int planes_allocate_other(struct planes *out, struct buffer pair[2], const struct planes *in,
                          struct extent size, struct prong_error *err)
{
    bool is_in_first = (uintptr_t)in->plane[0] - (uintptr_t)pair[0].data < pair[0].capacity;
    if (planes_allocate_dense(out, &pair[is_in_first], size, err) < 0)
        return -1;
    out->channels = in->channels;
    return 0;
}

void planes_copy_flipped(const struct kernels *kernels, const struct planes *out,
                         const struct planes *in, bool flips_x, bool flips_y)
{
    bool is_one_row = in->stride == in->width && out->stride == in->width && !flips_x && !flips_y;
    int rows = is_one_row ? 1 : in->height;
    size_t length = (size_t)in->width * (size_t)(in->height / rows);
    for (int c = 0; c < out->channels; c++)
        for (int y = 0; y < rows; y++) {
            const uint8_t *row =
                in->plane[c % in->channels] + (flips_y ? rows - 1 - y : y) * in->stride;
            if (flips_x)
                kernels->reverse(out->plane[c] + y * out->stride, row, length);
            else
                memcpy(out->plane[c] + y * out->stride, row, length);
        }
}

static int decode_whole(struct renderer *renderer, struct view_input *input,
                        struct prong_error *err)
{
    struct planes *image = &input->image;
    if (planes_allocate_dense(image, &renderer->decoded,
                              (struct extent){image->width, image->height}, err) < 0)
        return -1;
    image->channels = input->source->channels;
    if (image_read_strips(input->source, image, err) < 0)
        return -1;
    input->source = NULL;
    renderer_add_time(renderer, WORK_DECODE);
    return 0;
}

static int crop_start(const struct pass_axis *axis)
{
    return axis->source_start + axis->origin - (axis->direction < 0 ? axis->length - 1 : 0);
}

/* `stored` is NULL, or the place in the sample where the result goes if it needs no more work. */
static int run_pass(struct renderer *renderer, struct view_input *input, const struct stage *stage,
                    uint8_t *stored, struct prong_error *err)
{
    const struct pass *pass = &stage->pass;
    struct extent size = {pass->x.length, pass->y.length};
    struct planes in = input->image, *out = &input->image;
    if (stored)
        *out = planes_without_gaps(stored, size);
    else if (planes_allocate_other(out, renderer->result, &in, size, err) < 0)
        return -1;
    struct memory_source memory;
    struct image_source *source = input->source;
    input->source = NULL;
    if (source || !pass_only_crops_and_flips(pass))
        return render_pass(renderer, source ? source : memory_source_open(&memory, in), in.height,
                           stage, out, err);
    in = planes_crop(
        in, (struct region){crop_start(&pass->x), crop_start(&pass->y), size.width, size.height});
    out->channels = in.channels;
    planes_copy_flipped(renderer->kernels, out, &in, pass->x.direction < 0, pass->y.direction < 0);
    renderer_add_time(renderer, STAGE_PASS);
    return 0;
}

static int render_view(struct renderer *renderer, struct view_input input, const struct plan *plan,
                       const struct store *store, int index, uint8_t *sample,
                       struct prong_error *err)
{
    const struct view_plan *view_plan = &plan->view[index];
    const struct view_store *view = &store->view[index];
    const struct stage *stage = &plan->stage[view_plan->first], *end = stage + view_plan->count;
    uint8_t *out = sample + view->offset;
    bool is_stored_as_is = store->dtype == DTYPE_UINT8 && store->layout == LAYOUT_NCHW &&
                           view->channels == RGB_CHANNELS && !view_plan->has_table &&
                           !view_plan->flips_x && !view_plan->flips_y;
    while (stage < end) {
        const struct stage *next = stage + 1;
        while (stage->kind != STAGE_PASS && next < end && next->kind != STAGE_PASS)
            next++;
        if ((stage->kind == STAGE_PASS
                 ? run_pass(renderer, &input, stage, is_stored_as_is && next == end ? out : NULL,
                            err)
                 : render_stages(renderer, stage, (int)(next - stage), &input.image, err)) < 0)
            return -1;
        stage = next;
    }
    if (input.image.plane[0] == out)
        planes_add_color(&input.image);
    else if (render_store(renderer, input.image, view_plan, store, view, out, err) < 0)
        return -1;
    store_erasures(view, view_plan->erasure, sample);
    renderer_add_time(renderer, WORK_STORE);
    return 0;
}

int render_sample(struct renderer *renderer, struct image_source *source, const struct plan *plan,
                  const struct store *store, void *out, struct prong_error *err)
{
    struct view_input decoded = {
        .source = source, .image = {.width = plan->region.width, .height = plan->region.height}};
    renderer->mark = clock_now();
    if (source->select(source, plan->region, err) < 0)
        return -1;
    renderer_add_time(renderer, WORK_READ);
    if (plan->view_count == 1 && plan->stage_count && plan->stage[0].kind == STAGE_PASS &&
        !pass_only_crops_and_flips(&plan->stage[0].pass))
        return render_view(renderer, decoded, plan, store, 0, out, err);
    if (decode_whole(renderer, &decoded, err) < 0)
        return -1;
    for (int v = 0; v < plan->view_count; v++) {
        struct view_input input = {.image = planes_crop(decoded.image, plan->view[v].region)};
        if (render_view(renderer, input, plan, store, v, out, err) < 0)
            return -1;
    }
    return 0;
}

void renderer_free(struct renderer *renderer)
{
    buffer_free(&renderer->decoded);
    buffer_free(&renderer->across_taps);
    buffer_free(&renderer->down_taps);
    buffer_free(&renderer->intermediate);
    buffer_free(&renderer->scratch);
    for (int i = 0; i < 2; i++) {
        buffer_free(&renderer->result[i]);
        buffer_free(&renderer->strip[i]);
        buffer_free(&renderer->stored[i]);
    }
}
