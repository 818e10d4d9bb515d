#include "io/decode/tile_strips.h"

enum { RING_ROWS = 2 * TILE_SIDE, ROW_MARGIN = BUFFER_ALIGNMENT };

/* Upsampling reads one more sample on each side. */
static void subsample(int *start, int *length, int samples)
{
    int first = MAX(*start / 2 - 1, 0), last = MIN((*start + *length - 1) / 2 + 1, samples - 1);
    *start = first;
    *length = last - first + 1;
}

void tiles_locate(const struct tiled_layout *layout, struct region region,
                  struct region samples[RGB_CHANNELS], struct region tiles[RGB_CHANNELS])
{
    for (int c = 0; c < layout->components; c++) {
        struct region needed = region;
        if (c && layout->chroma_shift_x)
            subsample(&needed.left, &needed.width, layout->component[c].samples.width);
        if (c && layout->chroma_shift_y)
            subsample(&needed.top, &needed.height, layout->component[c].samples.height);
        int left = needed.left / TILE_SIDE, top = needed.top / TILE_SIDE;
        samples[c] = needed;
        tiles[c] =
            (struct region){left, top, DIVIDE_UP(needed.left + needed.width, TILE_SIDE) - left,
                            DIVIDE_UP(needed.top + needed.height, TILE_SIDE) - top};
    }
}

int tile_strips_begin(struct tile_strips *strips, struct tile_provider provider,
                      struct prong_error *err)
{
    strips->provider = provider;
    strips->next_tile_row = provider.tiles[0].top;
    if (provider.layout->chroma_shift_x) {
        struct extent ring = {provider.tiles[1].width * TILE_SIDE + 2 * ROW_MARGIN, RING_ROWS};
        if (planes_allocate(&strips->chroma, &strips->chroma_memory, ring, 2, err) < 0)
            return -1;
        strips->next_chroma_tile_row = provider.tiles[1].top;
    }
    struct extent strip = {provider.tiles[0].width * TILE_SIDE, TILE_SIDE};
    return planes_allocate(&strips->strip, &strips->strip_memory, strip,
                           provider.layout->components, err);
}

/* The address of the ring's first decoded sample in a row of component 1 or 2. */
static uint8_t *chroma_row(const struct tile_strips *strips, int component, int row)
{
    return strips->chroma.plane[component - 1] + row % RING_ROWS * strips->chroma.stride +
           ROW_MARGIN;
}

/* Decodes the next row of chroma tiles, and repeats the samples at the image's edges outside it. */
static void decode_chroma(struct tile_strips *strips)
{
    const struct tile_provider *provider = &strips->provider;
    int tile_row = strips->next_chroma_tile_row++;
    struct tile_run run = tiles_run(provider->samples[1], provider->tiles[1], tile_row);
    int to_edge =
        provider->layout->component[1].samples.width - provider->tiles[1].left * TILE_SIDE;
    int end = MIN(to_edge, run.count * TILE_SIDE);
    for (int c = 1; c < RGB_CHANNELS; c++) {
        provider->decode_row(provider->context, c, tile_row,
                             chroma_row(strips, c, tile_row * TILE_SIDE), strips->chroma.stride);
        for (int y = run.first_row; y < run.end_row; y++) {
            uint8_t *row = chroma_row(strips, c, tile_row * TILE_SIDE + y);
            row[-1] = row[0];
            row[end] = row[end - 1];
        }
    }
}

/* Fills the chroma planes of `rows`, which start at row `top` of the image. */
static void upsample_chroma(struct tile_strips *strips, const struct planes *rows, int top)
{
    const struct tile_provider *provider = &strips->provider;
    int vertical = provider->layout->chroma_shift_y;
    int last_row = provider->layout->component[1].samples.height - 1;
    int column = provider->tiles[0].left * TILE_SIDE / 2 - provider->tiles[1].left * TILE_SIDE;
    for (int y = 0; y < rows->height; y++) {
        int near = (top + y) >> vertical;
        int far = vertical ? CLAMP(near + ((top + y) % 2 ? 1 : -1), 0, last_row) : near;
        while (strips->next_chroma_tile_row <= MAX(near, far) / TILE_SIDE)
            decode_chroma(strips);
        for (int c = 1; c < RGB_CHANNELS; c++)
            provider->kernels->upsample_row(
                rows->plane[c] + y * rows->stride, chroma_row(strips, c, near) + column,
                chroma_row(strips, c, far) + column, DIVIDE_UP(rows->width, 2), vertical);
    }
}

struct planes tile_strips_next(struct tile_strips *strips)
{
    const struct tile_provider *provider = &strips->provider;
    const struct tiled_layout *layout = provider->layout;
    int tile_row = strips->next_tile_row++;
    for (int c = 0; c < (layout->chroma_shift_x ? 1 : layout->components); c++)
        provider->decode_row(provider->context, c, tile_row, strips->strip.plane[c],
                             strips->strip.stride);

    /* Colour is converted from the first tile's edge, where the rows are aligned. */
    struct tile_run run = tiles_run(provider->samples[0], provider->tiles[0], tile_row);
    int left = provider->samples[0].left % TILE_SIDE, width = provider->samples[0].width;
    int height = run.end_row - run.first_row;
    struct planes rows =
        planes_crop(strips->strip, (struct region){0, run.first_row, left + width, height});
    if (layout->chroma_shift_x)
        upsample_chroma(strips, &rows, tile_row * TILE_SIDE + run.first_row);
    if (layout->components == RGB_CHANNELS)
        provider->kernels->ycc_to_rgb(&rows);
    return planes_crop(rows, (struct region){left, 0, width, height});
}

void tile_strips_free(struct tile_strips *strips)
{
    buffer_free(&strips->strip_memory);
    buffer_free(&strips->chroma_memory);
}
