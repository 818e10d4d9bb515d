/* The vector convolution: a band times the weights, in tiles of sums that stay in registers.
 * Each lane makes one output from its first term to its last, which keeps arithmetic.h's order. */
#ifndef PRONG_PIXEL_CONVOLVE_TILES_H
#define PRONG_PIXEL_CONVOLVE_TILES_H

#include "src/pixel/convolve/band.h"
#include "src/pixel/convolve/isas.h"

enum {
    MAX_TILE_CHANNELS = REGISTERS == 32 ? PANEL_CHANNELS : PANEL_CHANNELS / 2,
    MAX_TILE_VECTORS = 8
};

/* Some output channels of one band. */
struct block {
    const struct band *band;
    const uint32_t *weights; /* within a panel */
    const float *scales, *bias;
    const int32_t *weight_sums;
    float *out;
    ptrdiff_t out_plane;
    int pixels;
};

/* Makes pixels from `first`. The last vector holds only `count`. */
ALWAYS_INLINE void make_tile(const struct block *block, int first, int count, bool is_int8,
                             int channels, int vectors)
{
    const uint32_t *weights = block->weights, *inputs[MAX_TILE_VECTORS];
    UNROLL
    for (int v = 0; v < vectors; v++) {
        inputs[v] = block->band->words + (first / LANES + v) * block->band->vector_stride;
        /* Without this the compiler derives each pointer from the one before, at every term. */
        __asm__("" : "+r"(inputs[v]));
    }
    const ptrdiff_t *offsets = block->band->offsets, terms = block->band->terms;
    floats sums[MAX_TILE_CHANNELS][MAX_TILE_VECTORS];
    integers int_sums[MAX_TILE_CHANNELS][MAX_TILE_VECTORS];
    UNROLL
    for (int c = 0; c < channels; c++) {
        UNROLL
        for (int v = 0; v < vectors; v++)
            if (is_int8) /* cancels the offset; any wrap is undone by the products */
                int_sums[c][v] =
                    (integers){0} + (int32_t)((uint32_t)block->weight_sums[c] * -INT8_INPUT_OFFSET);
            else
                sums[c][v] = splat(block->bias + c);
    }

#pragma GCC unroll 4
    for (ptrdiff_t k = 0; k < terms; k++) {
        __builtin_prefetch(weights + k * PANEL_CHANNELS + PREFETCHED_WORDS);
        UNROLL
        for (int c = 0; c < channels; c++) {
            floats weight = splat(weights + k * PANEL_CHANNELS + c);
            UNROLL
            for (int v = 0; v < vectors; v++) {
                floats input = load(inputs[v] + offsets[k]);
                if (is_int8)
                    int_sums[c][v] = add_int8_products(int_sums[c][v], input, weight);
                else
                    sums[c][v] = add_product(sums[c][v], input, weight);
            }
        }
    }

    UNROLL
    for (int c = 0; c < channels; c++) {
        float *out = block->out + c * block->out_plane + first;
        UNROLL
        for (int v = 0; v < vectors; v++) {
            floats sum =
                is_int8 ? add_product(splat(block->bias + c), integers_to_floats(int_sums[c][v]),
                                      splat(block->scales + c))
                        : sums[c][v];
            sum += 0.0F; /* float_output */
            if (v < vectors - 1 || count == LANES)
                store(out + v * LANES, sum);
            else
                store_part(out + v * LANES, sum, count);
        }
    }
}

ALWAYS_INLINE void make_tiles(const struct block *block, bool is_int8, int channels)
{
    /* The inputs of a term need registers too. */
    int vectors = MIN((REGISTERS - 1) / (channels + 1), MAX_TILE_VECTORS), first = 0;
    /* A tile of one vector waits for its loads, so two of two are better than three and one. */
    int pixels = block->pixels, left = DIVIDE_UP(pixels, LANES);
    for (; first + vectors * LANES <= pixels && !(vectors == 3 && left == 4);
         first += vectors * LANES, left -= vectors)
        make_tile(block, first, LANES, is_int8, channels, vectors);
    for (; left >= 2; first += 2 * LANES, left -= 2)
        make_tile(block, first, MIN(pixels - first - LANES, LANES), is_int8, channels, 2);
    if (left)
        make_tile(block, first, pixels - first, is_int8, channels, 1);
}

/* Makes some of the `left` channels, and returns how many. Each call below has constant sizes, so
 * that the compiler specialises it. */
ALWAYS_INLINE int make_block(const struct block *block, bool is_int8, int left)
{
    int channels = left >= MAX_TILE_CHANNELS ? MAX_TILE_CHANNELS : MIN(left, 4);
    if (channels == MAX_TILE_CHANNELS)
        make_tiles(block, is_int8, MAX_TILE_CHANNELS);
    else if (channels == 4)
        make_tiles(block, is_int8, 4);
    else if (channels == 3)
        make_tiles(block, is_int8, 3);
    else if (channels == 2)
        make_tiles(block, is_int8, 2);
    else
        make_tiles(block, is_int8, 1);
    return channels;
}

static __attribute__((noinline)) int make_float_block(struct block block, int left)
{
    return make_block(&block, false, left);
}

static __attribute__((noinline)) int make_int8_block(struct block block, int left)
{
    return make_block(&block, true, left);
}

static void make_band(const struct convolution *convolution, const struct band *band, int group,
                      int first_row, int rows, float *out)
{
    int channels = convolution->shape.out_channels / convolution->shape.groups;
    ptrdiff_t out_plane = (ptrdiff_t)band->out.width * band->out.height;
    const struct panels *panels = &convolution->panels;
    for (int c = group * channels, end = c + channels; c < end;) {
        struct block block = {.band = band,
                              .bias = convolution->bias + c,
                              .out = out + c * out_plane + (ptrdiff_t)first_row * band->out.width,
                              .out_plane = out_plane,
                              .pixels = rows * band->out.width};
        block.weights =
            panels->words[band->taps_in_word] + panel_start(&convolution->shape, band->terms, c);
        if (convolution->weights) {
            c += make_float_block(block, end - c);
        } else {
            block.scales = convolution->scales + c;
            block.weight_sums = panels->weight_sums + c;
            c += make_int8_block(block, end - c);
        }
    }
}

static int convolve_in_tiles(const struct convolution *convolution, const float *in,
                             struct extent size, float *out, struct buffer *scratch,
                             struct prong_error *err)
{
    struct band band;
    if (band_open(&band, &convolution->shape, size, scratch, err) < 0)
        return -1;
    ptrdiff_t group_values = (ptrdiff_t)band.channels * size.width * size.height;
    for (int group = 0; group < convolution->shape.groups; group++)
        for (int row = 0; row < band.out.height; row += band.max_rows) {
            int rows = MIN(band.max_rows, band.out.height - row);
            band_fill(&band, in + group * group_values, row, rows);
            make_band(convolution, &band, group, row, rows, out);
        }
    return 0;
}

#endif
