#include "src/render/parts.h"
#include "src/render/taps.h"

/* Narrows an axis to the outputs that are not padding, and returns the first of them. If there are
 * none, one output is left, for the fill to cover. */
static int drop_padding(struct pass_axis *axis, int *kept)
{
    int first;
    *kept = axis_kept_outputs(axis, &first);
    axis->origin += axis->direction * first;
    axis->length = MAX(*kept, 1);
    return first;
}

/* The image is dense, so what lies between two kept rows is one run. */
static void fill_around(const struct kernels *kernels, const struct planes *image,
                        struct region kept, const uint8_t *fill)
{
    for (int c = 0; c < image->channels; c++) {
        uint8_t *from = image->plane[c], *end = from + image->height * image->stride;
        for (int y = kept.top; y < kept.top + kept.height; y++) {
            uint8_t *row = image->plane[c] + y * image->stride + kept.left;
            kernels->fill(from, fill[c], (size_t)(row - from));
            from = row + kept.width;
        }
        kernels->fill(from, fill[c], (size_t)(end - from));
    }
}

/* Reads all of the source, and leaves it resized across in `intermediate`. */
static int resize_across(struct renderer *renderer, struct image_source *source, int rows,
                         const struct pass *pass, int spare_rows, struct planes *intermediate,
                         struct prong_error *err)
{
    struct tap_table table;
    struct extent room = {pass->x.length, rows + spare_rows};
    if (taps_build(&table, &renderer->across_taps, renderer->kernels, pass, &pass->x, err) < 0 ||
        planes_allocate(intermediate, &renderer->intermediate, room, source->channels, err) < 0)
        return -1;
    intermediate->height = rows;
    struct planes strip;
    for (int top = 0; top < rows; top += strip.height) {
        renderer_add_time(renderer, STAGE_PASS);
        if (source->next_strip(source, &strip, err) < 0)
            return -1;
        renderer_add_time(renderer, WORK_DECODE);
        struct planes out =
            planes_crop(*intermediate, (struct region){0, top, room.width, strip.height});
        renderer->kernels->resize_across(&out, &strip, &table);
    }
    return 0;
}

static int resize(struct renderer *renderer, struct image_source *source, int rows,
                  const struct pass *pass, const struct planes *out, struct prong_error *err)
{
    struct tap_table table;
    struct planes intermediate;
    if (taps_build(&table, &renderer->down_taps, renderer->kernels, pass, &pass->y, err) < 0 ||
        resize_across(renderer, source, rows, pass, table.taps, &intermediate, err) < 0)
        return -1;
    renderer->kernels->resize_down(out, &intermediate, &table);
    return 0;
}

static int axis_first_input(const struct pass_axis *axis)
{
    return axis->source_start + axis->origin - (axis->direction < 0 ? axis->length - 1 : 0);
}

/* For a pass that only crops and flips. */
static int copy(struct renderer *renderer, struct image_source *source, int rows,
                const struct pass *pass, const struct planes *out, struct prong_error *err)
{
    struct region crop = {axis_first_input(&pass->x), axis_first_input(&pass->y), out->width,
                          out->height};
    bool flips_y = pass->y.direction < 0;
    struct planes strip;
    for (int top = 0; top < rows; top += strip.height) {
        renderer_add_time(renderer, STAGE_PASS);
        if (source->next_strip(source, &strip, err) < 0)
            return -1;
        renderer_add_time(renderer, WORK_DECODE);
        int first = MAX(top, crop.top),
            count = MIN(top + strip.height, crop.top + crop.height) - first;
        if (count <= 0)
            continue;
        int row = flips_y ? crop.top + crop.height - first - count : first - crop.top;
        struct planes from =
            planes_crop(strip, (struct region){crop.left, first - top, crop.width, count});
        struct planes to = planes_crop(*out, (struct region){0, row, crop.width, count});
        planes_copy_flipped(renderer->kernels, &to, &from, pass->x.direction < 0, flips_y);
    }
    return 0;
}

int render_pass(struct renderer *renderer, struct image_source *source, int rows,
                const struct stage *stage, struct planes *result, struct prong_error *err)
{
    struct pass pass = stage->pass;
    struct region kept = {0, 0, pass.x.length, pass.y.length};
    bool fills =
        pass.padding_mode == PADDING_CONSTANT && (axis_pads(&pass.x) || axis_pads(&pass.y));
    if (fills) {
        kept.left = drop_padding(&pass.x, &kept.width);
        kept.top = drop_padding(&pass.y, &kept.height);
    }
    result->channels = source->channels;
    struct planes inner =
        planes_crop(*result, (struct region){kept.left, kept.top, pass.x.length, pass.y.length});
    if ((pass_only_crops_and_flips(&pass) ? copy : resize)(renderer, source, rows, &pass, &inner,
                                                           err) < 0)
        return -1;
    if (stage_adds_color(stage))
        planes_add_color(result);
    if (fills)
        fill_around(renderer->kernels, result, kept, pass.fill);
    renderer_add_time(renderer, STAGE_PASS);
    return 0;
}
