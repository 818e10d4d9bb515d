#include "tests/unit/support/synthetic_jpeg.h"

#include <stdlib.h>

enum { TILE_BLOCKS = TILE_SIDE / BLOCK_SIDE, LIMIT = 1 << (TILE_MAX_WIDTH - 1) };

int16_t *synthetic_jpeg_block(const struct synthetic_jpeg *jpeg, int component, int x, int y)
{
    ptrdiff_t across = DIVIDE_UP(jpeg->layout.component[component].samples.width, BLOCK_SIDE);
    return jpeg->blocks[component] + (y * across + x) * BLOCK_COEFFICIENTS;
}

static const int16_t *block_row(void *jpeg, int component, int row)
{
    return synthetic_jpeg_block(jpeg, component, 0, row);
}

/* Only the first `frequencies` rows and columns hold anything. */
static void fill_block(struct rng *rng, int16_t *block, int frequencies)
{
    bool extreme = rng_int(rng, 0, 99) == 0;
    for (int v = 0; v < frequencies; v++)
        for (int u = 0; u < frequencies; u++) {
            int limit = extreme ? LIMIT : 96 / (1 + u + v) / (1 + u + v) + 1;
            block[v * BLOCK_SIDE + u] = (int16_t)rng_int_or_edge(rng, -limit, limit - 1);
        }
}

static void fill_component(struct synthetic_jpeg *jpeg, struct rng *rng, int c)
{
    static const int frequencies[] = {8, 8, 8, 5, 4, 4, 1, 0};
    struct extent samples = jpeg->layout.component[c].samples;
    int across = DIVIDE_UP(samples.width, BLOCK_SIDE), down = DIVIDE_UP(samples.height, BLOCK_SIDE);
    jpeg->blocks[c] = calloc((size_t)across * (size_t)down, BLOCK_COEFFICIENTS * sizeof(int16_t));
    if (!jpeg->blocks[c])
        abort();
    for (int i = 0; i < BLOCK_COEFFICIENTS; i++)
        jpeg->quant[c][i] = (uint16_t)rng_int(rng, 1, 8);
    jpeg->image.quant[c] = jpeg->quant[c];
    for (int top = 0; top < down; top += TILE_BLOCKS)
        for (int left = 0; left < across; left += TILE_BLOCKS) {
            int chosen = frequencies[rng_int(rng, 0, COUNT_OF(frequencies) - 1)];
            for (int y = top; y < MIN(top + TILE_BLOCKS, down); y++)
                for (int x = left; x < MIN(left + TILE_BLOCKS, across); x++)
                    fill_block(rng, synthetic_jpeg_block(jpeg, c, x, y), chosen);
        }
}

void synthetic_jpeg_random(struct synthetic_jpeg *jpeg, struct rng *rng, enum record_kind kind,
                           struct extent size)
{
    *jpeg = (struct synthetic_jpeg){
        .image = {.kind = kind, .size = size, .block_row = block_row, .context = jpeg},
        .layout = tiled_layout_of(kind, size)};
    for (int c = 0; c < jpeg->layout.components; c++)
        fill_component(jpeg, rng, c);
}

void synthetic_jpeg_free(struct synthetic_jpeg *jpeg)
{
    for (int c = 0; c < RGB_CHANNELS; c++)
        free(jpeg->blocks[c]);
}
