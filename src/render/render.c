#include "src/render/render.h"

#include "src/render/taps.h"

#include <string.h>

static void paint_padding(const struct planes *image, const struct pass *pass)
{
    int left = 0, right = image->width;
    while (left < right && axis_is_padding(&pass->x, left))
        left++;
    while (left < right && axis_is_padding(&pass->x, right - 1))
        right--;
    if (left == 0 && right == image->width && !axis_is_padding(&pass->y, 0) &&
        !axis_is_padding(&pass->y, image->height - 1))
        return;
    for (int c = 0; c < RGB_CHANNELS; c++)
        for (int y = 0; y < image->height; y++) {
            uint8_t *row = image->plane[c] + y * image->stride;
            memset(row, pass->fill[c], (size_t)(axis_is_padding(&pass->y, y) ? right : left));
            memset(row + right, pass->fill[c], (size_t)(image->width - right));
        }
}

/* Reads all of the source, and leaves it resized across in `narrowed`. */
static int resize_across(struct renderer *renderer, struct image_source *source, int rows,
                         const struct pass *pass, int spare_rows, struct planes *narrowed,
                         struct prong_error *err)
{
    struct tap_table table;
    struct extent room = {pass->x.length, rows + spare_rows};
    if (taps_build(&table, &renderer->across_taps, renderer->kernels, pass, &pass->x, err) < 0 ||
        planes_allocate(narrowed, &renderer->narrowed, room, source->channels, err) < 0)
        return -1;
    narrowed->height = rows;
    struct planes strip;
    for (int top = 0; top < rows; top += strip.height) {
        if (source->next_strip(source, &strip, err) < 0)
            return -1;
        struct planes out =
            planes_crop(*narrowed, (struct region){0, top, room.width, strip.height});
        renderer->kernels->resize_across(&out, &strip, &table);
    }
    return 0;
}

/* The result is three planes with no gaps: in `out`, or else in the renderer. The source is done
 * with before they are written, so it may be the result of the pass before. */
static int render_pass(struct renderer *renderer, struct image_source *source, int rows,
                       const struct pass *pass, uint8_t *out, struct planes *result,
                       struct prong_error *err)
{
    struct tap_table table;
    struct planes narrowed;
    size_t pixels = (size_t)pass->x.length * (size_t)pass->y.length;
    if (taps_build(&table, &renderer->down_taps, renderer->kernels, pass, &pass->y, err) < 0 ||
        resize_across(renderer, source, rows, pass, table.taps, &narrowed, err) < 0 ||
        (!out && buffer_reserve(&renderer->result, RGB_CHANNELS * pixels, err) < 0))
        return -1;
    if (!out)
        out = renderer->result.data;
    *result = (struct planes){{out, out + pixels, out + 2 * pixels},
                              pass->x.length,
                              pass->x.length,
                              pass->y.length,
                              RGB_CHANNELS};
    renderer->kernels->resize_down(result, &narrowed, &table);
    for (int c = narrowed.channels; c < RGB_CHANNELS; c++)
        memcpy(result->plane[c], out, pixels);
    if (pass->padding_mode == PADDING_CONSTANT)
        paint_padding(result, pass);
    return 0;
}

static int store_sample(struct renderer *renderer, const struct planes *image,
                        const struct store *store, uint8_t *out, struct prong_error *err)
{
    const struct kernels *kernels = renderer->kernels;
    size_t pixels = (size_t)image->width * (size_t)image->height;
    if (store->layout == LAYOUT_NCHW) {
        for (size_t c = 0; c < RGB_CHANNELS; c++)
            kernels->look_up(out + c * pixels * store->value_bytes, store->value_bytes,
                             image->plane[c], pixels, store->table + c * 256, 1);
        return 0;
    }
    bool converts = store->dtype != DTYPE_UINT8;
    if (converts && buffer_reserve(&renderer->merged, RGB_CHANNELS * pixels, err) < 0)
        return -1;
    uint8_t *merged = converts ? renderer->merged.data : out;
    kernels->merge_rgb(merged, image->plane[0], image->plane[1], image->plane[2], pixels);
    if (converts)
        kernels->look_up(out, store->value_bytes, merged, RGB_CHANNELS * pixels, store->table,
                         RGB_CHANNELS);
    return 0;
}

int render_sample(struct renderer *renderer, struct image_source *source, const struct plan *plan,
                  const struct store *store, void *out, struct prong_error *err)
{
    bool stored_as_is = store->dtype == DTYPE_UINT8 && store->layout == LAYOUT_NCHW;
    struct planes image = {.height = plan->region.height};
    struct memory_source earlier;
    if (source->select(source, plan->region, err) < 0)
        return -1;
    for (int i = 0; i < plan->count; i++) {
        uint8_t *direct = stored_as_is && i == plan->count - 1 ? out : NULL;
        if (render_pass(renderer, source, image.height, &plan->pass[i], direct, &image, err) < 0)
            return -1;
        source = memory_source_open(&earlier, image);
    }
    return stored_as_is ? 0 : store_sample(renderer, &image, store, out, err);
}

void renderer_free(struct renderer *renderer)
{
    buffer_free(&renderer->across_taps);
    buffer_free(&renderer->down_taps);
    buffer_free(&renderer->narrowed);
    buffer_free(&renderer->result);
    buffer_free(&renderer->merged);
}
