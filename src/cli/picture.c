#include "src/cli/picture.h"

#include <float.h>
#include <math.h>
#include <string.h>

/* In a volume, `y` counts the rows of all slices. */
static float stored_value(const struct store *store, const struct view_store *view,
                          const uint8_t *sample, int channel, int x, int64_t y)
{
    size_t width = (size_t)view->size.width, pixel = (size_t)y * width + (size_t)x;
    size_t rows = (size_t)view->size.height * (size_t)MAX(store->depth, 1);
    size_t index = store->layout == LAYOUT_NCHW ? (size_t)channel * width * rows + pixel
                                                : pixel * (size_t)view->channels + (size_t)channel;
    uint32_t bits = 0;
    memcpy(&bits, sample + view->offset + index * store->value_bytes, store->value_bytes);
    if (store->dtype == DTYPE_UINT8)
        return (float)bits;
    if (store->dtype == DTYPE_FLOAT16)
        return (float)element_value((const uint8_t *)&bits,
                                    (struct element_format){.type = ELEMENT_FLOAT16});
    bits <<= store->dtype == DTYPE_BFLOAT16 ? 16 : 0;
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

/* Maps [0, 1] to [0, 255]. A NaN gives black. */
static uint8_t byte_of_unit(double unit)
{
    return unit > 0 ? (uint8_t)lrint(MIN(unit, 1) * 255) : 0;
}

static uint8_t byte_of_value(const struct chain *chain, int channel, float value)
{
    return byte_of_unit(chain->normalizes ? value * chain->std[channel] + chain->mean[channel]
                                          : value);
}

static void draw_pixels(struct canvas canvas, const struct store *store,
                        const struct view_store *view, const struct chain *chain,
                        const uint8_t *sample)
{
    for (int y = 0; y < view->size.height; y++)
        for (int x = 0; x < view->size.width; x++)
            for (int color = 0; color < RGB_CHANNELS; color++) {
                int channel = color % view->channels;
                float value = stored_value(store, view, sample, channel, x, y);
                canvas_at(canvas, x, y).origin[color] = store->dtype == DTYPE_UINT8
                                                            ? (uint8_t)value
                                                            : byte_of_value(chain, channel, value);
            }
}

static void draw_erasure(struct canvas canvas, const struct chain *chain, const struct patch *patch)
{
    struct region box = patch->box;
    for (int y = box.top; y < box.top + box.height; y++)
        for (int x = box.left; x < box.left + box.width; x++)
            for (int color = 0; color < RGB_CHANNELS; color++) {
                int channel = color % chain->channels;
                canvas_at(canvas, x, y).origin[color] =
                    byte_of_value(chain, channel, patch_value(patch, channel, x, y));
            }
}

void picture_draw_map(struct canvas canvas, const struct store *store,
                      const struct view_store *view, const uint8_t *sample, int channel, int slice)
{
    static const uint8_t magenta[RGB_CHANNELS] = {255, 0, 255};
    int64_t top = (int64_t)slice * view->size.height;
    double min = DBL_MAX, max = -DBL_MAX;
    for (int y = 0; y < view->size.height; y++)
        for (int x = 0; x < view->size.width; x++) {
            double value = stored_value(store, view, sample, channel, x, top + y);
            if (isfinite(value)) {
                min = MIN(min, value);
                max = MAX(max, value);
            }
        }
    double range = max > min ? max - min : 1;
    for (int y = 0; y < view->size.height; y++)
        for (int x = 0; x < view->size.width; x++) {
            double value = stored_value(store, view, sample, channel, x, top + y);
            uint8_t *pixel = canvas_at(canvas, x, y).origin;
            if (isfinite(value))
                memset(pixel, byte_of_unit((value - min) / range), RGB_CHANNELS);
            else
                memcpy(pixel, magenta, RGB_CHANNELS);
        }
}

static int grid_columns(int maps)
{
    return (int)ceil(sqrt(maps));
}

struct extent grid_size(int maps, struct extent size)
{
    int columns = grid_columns(maps), rows = DIVIDE_UP(maps, columns);
    return (struct extent){.width = columns * (size.width + PICTURE_GAP) - PICTURE_GAP,
                           .height = rows * (size.height + PICTURE_GAP) - PICTURE_GAP};
}

struct canvas grid_cell(struct canvas canvas, int maps, struct extent size, int map)
{
    int64_t column = map % grid_columns(maps), row = map / grid_columns(maps);
    return canvas_at(canvas, column * (size.width + PICTURE_GAP),
                     row * (size.height + PICTURE_GAP));
}

static int count_maps(const struct chain *chain)
{
    return chain->convolution_count ? MIN(chain->channels, MAX_MAPS) : 1;
}

struct extent picture_size(const struct pipeline *pipeline, int view, struct extent size)
{
    return grid_size(count_maps(&pipeline->recipe.view[view]->result), size);
}

void picture_draw(struct canvas canvas, const struct sampler *sampler, int view,
                  const uint8_t *sample)
{
    const struct store *store = &sampler->pipeline->store;
    struct view_store own = store->view[view];
    const struct view_store *stored = &own;
    if (store->sizes_vary)
        own.size = store_size_of(store, sample);
    const struct chain *chain = &sampler->pipeline->recipe.view[view]->result;
    if (!chain->convolution_count) {
        draw_pixels(canvas, store, stored, chain, sample);
        for (int i = 0; i < stored->erasure_count; i++)
            draw_erasure(canvas, chain, &sampler->plan.view[view].erasure[i]);
        return;
    }
    for (int map = 0, maps = count_maps(chain); map < maps; map++)
        picture_draw_map(grid_cell(canvas, maps, stored->size, map), store, stored, sample, map, 0);
}
