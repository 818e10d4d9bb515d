#include "src/recipe/narrow.h"
#include "src/render/parts.h"

struct rows {
    int top, bottom;
};

static struct planes permuted(struct planes in, const uint8_t *permutation)
{
    struct planes out = in;
    for (int c = 0; c < RGB_CHANNELS; c++)
        out.plane[c] = in.plane[permutation[c]];
    return out;
}

/* Leaves the whole result in one of `pair`, or where the input is. */
static int run_stage(struct renderer *renderer, const struct stage *stage, struct planes *image,
                     struct buffer pair[2], struct prong_error *err)
{
    if (image->channels == 1 && stage_traits[stage->kind].op_class == CLASS_MIX)
        return 0;
    if (stage->kind == STAGE_PERMUTE) {
        *image = permuted(*image, stage->permutation);
        return 0;
    }
    struct stage_work work = {.kernels = renderer->kernels, .stage = stage, .in = *image};
    struct extent size = {image->width, image->height};
    int channels = stage_adds_color(stage) ? RGB_CHANNELS : image->channels;
    if (channels != image->channels || image->stride != image->width) {
        if (planes_allocate_other(&work.in, pair, image, size, err) < 0)
            return -1;
        work.in.channels = channels;
        planes_copy_flipped(renderer->kernels, &work.in, image, false, false);
    }
    /* The sums must outlast the stages between two branches, and the store's buffers are idle. */
    struct buffer *scratch = stage->kind == STAGE_BRANCH ? renderer->stored : &renderer->scratch;
    if (buffer_reserve(scratch, stage_scratch_bytes(stage, size), err) < 0)
        return -1;
    if (stage->kind == STAGE_WARP)
        size = (struct extent){stage->warp.out.width, stage->warp.out.height};
    if (planes_allocate_other(&work.out, pair, &work.in, size, err) < 0)
        return -1;
    work.scratch = scratch->data;
    renderer->kernels->stage[stage->kind](&work);
    *image = work.out;
    image->channels = stage->kind == STAGE_GREY ? 1 : channels;
    renderer_add_time(renderer, stage->kind);
    return 0;
}

/* Makes some rows of a chain's result. Each stencil is given a halo, as in a narrowed plan. */
static int run_strip(struct renderer *renderer, const struct stage *stages, int count,
                     struct planes *image, struct rows wanted, struct prong_error *err)
{
    struct rows rows[MAX_STEPS + 1];
    rows[count] = wanted;
    for (int i = count - 1; i >= 0; i--) {
        int halo = stage_halo(&stages[i]).height, top = stages[i].keep.top;
        rows[i] =
            (struct rows){.top = MAX(rows[i + 1].top + top - halo, 0),
                          .bottom = MIN(rows[i + 1].bottom + top + halo, stages[i].in.height)};
    }
    *image = planes_crop(
        *image, (struct region){0, rows[0].top, image->width, rows[0].bottom - rows[0].top});
    for (int i = 0; i < count; i++) {
        struct stage stage = stages[i];
        if (stage_traits[stage.kind].op_class == CLASS_PAINT)
            stage.patch.box.top -= rows[i].top;
        stage.keep.top += rows[i + 1].top - rows[i].top;
        stage.keep.height = rows[i + 1].bottom - rows[i + 1].top;
        if (run_stage(renderer, &stage, image, renderer->strip, err) < 0)
            return -1;
        *image = planes_crop(*image, stage.keep);
    }
    return 0;
}

static int run_in_strips(struct renderer *renderer, const struct stage *stages, int count,
                         int strip_rows, struct planes *image, struct prong_error *err)
{
    const struct planes in = *image;
    struct region keep = stages[count - 1].keep;
    if (planes_allocate_other(image, renderer->result, &in,
                              (struct extent){keep.width, keep.height}, err) < 0)
        return -1;
    for (int top = 0; top < keep.height; top += strip_rows) {
        struct planes strip = in;
        struct rows wanted = {.top = top, .bottom = MIN(top + strip_rows, keep.height)};
        if (run_strip(renderer, stages, count, &strip, wanted, err) < 0)
            return -1;
        image->channels = strip.channels;
        struct planes destination =
            planes_crop(*image, (struct region){0, top, keep.width, strip.height});
        planes_copy_flipped(renderer->kernels, &destination, &strip, false, false);
    }
    return 0;
}

int render_stages(struct renderer *renderer, const struct stage *stages, int count,
                  struct planes *image, struct prong_error *err)
{
    for (int length; count > 0; count -= length, stages += length) {
        length = count;
        int strip_rows = stages_strip_rows(stages, &length, renderer->strip_bytes);
        if (strip_rows && run_in_strips(renderer, stages, length, strip_rows, image, err) < 0)
            return -1;
        for (int i = 0; !strip_rows && i < length; i++) {
            if (run_stage(renderer, &stages[i], image, renderer->result, err) < 0)
                return -1;
            *image = planes_crop(*image, stages[i].keep);
        }
    }
    return 0;
}
