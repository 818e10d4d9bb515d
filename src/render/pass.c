#include "src/render/parts.h"
#include "src/render/taps.h"

#include <string.h>

static void fill_padding(const struct planes *image, const struct pass *pass)
{
    int left = 0, right = image->width;
    while (left < right && axis_is_padding(&pass->x, left))
        left++;
    while (left < right && axis_is_padding(&pass->x, right - 1))
        right--;
    if (left == 0 && right == image->width && !axis_is_padding(&pass->y, 0) &&
        !axis_is_padding(&pass->y, image->height - 1))
        return;
    for (int c = 0; c < image->channels; c++)
        for (int y = 0; y < image->height; y++) {
            uint8_t *row = image->plane[c] + y * image->stride;
            memset(row, pass->fill[c], (size_t)(axis_is_padding(&pass->y, y) ? right : left));
            memset(row + right, pass->fill[c], (size_t)(image->width - right));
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

int render_pass(struct renderer *renderer, struct image_source *source, int rows,
                const struct stage *stage, struct planes *result, struct prong_error *err)
{
    const struct pass *pass = &stage->pass;
    struct tap_table table;
    struct planes intermediate;
    if (taps_build(&table, &renderer->down_taps, renderer->kernels, pass, &pass->y, err) < 0 ||
        resize_across(renderer, source, rows, pass, table.taps, &intermediate, err) < 0)
        return -1;
    result->channels = intermediate.channels;
    renderer->kernels->resize_down(result, &intermediate, &table);
    if (stage_adds_color(stage))
        planes_add_color(result);
    if (pass->padding_mode == PADDING_CONSTANT)
        fill_padding(result, pass);
    renderer_add_time(renderer, STAGE_PASS);
    return 0;
}
