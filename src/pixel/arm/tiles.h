/* Unpacks and transforms tiles. No coefficient is wider than 16 bits, so the lanes' streams are
 * first cut into 16-bit pieces, and then one vector serves eight blocks: half a tile. */
#ifndef PRONG_PIXEL_ARM_TILES_H
#define PRONG_PIXEL_ARM_TILES_H

#include "src/pixel/arm/idct.h"

#include <string.h>

enum {
    TILE_HALVES = TILE_LANES / IDCT_BLOCKS,
    HALF_ROWS = TILE_SIDE / TILE_HALVES,
    /* One piece of padding, and two for each word that a tile of the largest widths covers. */
    MAX_PIECES = 1 + 2 * (BLOCK_COEFFICIENTS * 15 / 32 + 1),
};

/* Each half's coefficients, by column and then by row. */
struct tile_values {
    int16x8_t half[TILE_HALVES][BLOCK_SIDE][BLOCK_SIDE];
};

ALWAYS_INLINE uint32_t tile_bits(const struct tile *tile)
{
    uint8x16_t sums = vdupq_n_u8(0);
    UNROLL
    for (int p = 0; p < TILE_PAIRS; p += VEC_BYTES) {
        uint8x16_t widths = vld1q_u8(tile->widths + p);
        sums = vsraq_n_u8(vaddq_u8(sums, vandq_u8(widths, vdupq_n_u8(15))), widths, 4);
    }
    return vaddlvq_u8(sums);
}

/* The low and the high halves of eight lanes' words. */
ALWAYS_INLINE uint16x8x2_t split_words(const void *words)
{
    const uint8_t *bytes = words;
    return vuzpq_u16(vreinterpretq_u16_u8(vld1q_u8(bytes)),
                     vreinterpretq_u16_u8(vld1q_u8(bytes + VEC_BYTES)));
}

ALWAYS_INLINE int16x8_t dequantize(uint16x8_t values, uint16_t quantizer)
{
    return vreinterpretq_s16_u16(vmulq_n_u16(values, quantizer));
}

ALWAYS_INLINE void split_streams(uint16x8_t pieces[MAX_PIECES][TILE_HALVES], const uint32_t *words,
                                 const struct tile *tile)
{
    words += (size_t)(tile->first_bit / 32) * TILE_LANES;
    ptrdiff_t last_word = (tile->first_bit % 32 + tile_bits(tile)) / 32;
    UNROLL
    for (int h = 0; h < TILE_HALVES; h++)
        pieces[0][h] = vdupq_n_u16(0);
    for (ptrdiff_t w = 0; w <= last_word; w++) {
        UNROLL
        for (int h = 0; h < TILE_HALVES; h++, words += IDCT_BLOCKS) {
            uint16x8x2_t split = split_words(words);
            pieces[1 + 2 * w][h] = split.val[0];
            pieces[2 + 2 * w][h] = split.val[1];
        }
    }
}

/* Takes the 16 bits that end where a coefficient does, so that one shift brings it down with its
 * sign. Shifts by a negative count go right. */
ALWAYS_INLINE void unpack_tile(struct tile_values *values, const struct tile_run *run,
                               const struct tile *tile, bool smooth)
{
    uint16x8_t pieces[MAX_PIECES][TILE_HALVES];
    split_streams(pieces, run->words, tile);
    uint32_t end = tile->first_bit % 32;
    int used = smooth ? BLOCK_SIDE / 2 : BLOCK_SIDE;
    for (int column = 0; column < used; column++) {
        UNROLL
        for (int k = 0; k < BLOCK_SIDE; k++) {
            int row = tile_coefficient(k) / BLOCK_SIDE, i = column * BLOCK_SIDE + k;
            if (row >= used)
                continue;
            int width = tile->widths[column * BLOCK_SIDE / 2 + k / 2] >> (k % 2 * 4) & 15;
            end += (uint32_t)width;
            int16x8_t down = vdupq_n_s16((int16_t) - (int)(end % 16));
            int16x8_t up = vaddq_s16(down, vdupq_n_s16(16));
            int16x8_t lower = vdupq_n_s16((int16_t)(width - 16));
            uint16_t quantizer = width ? run->quant[i] : 0;
            UNROLL
            for (int h = 0; h < TILE_HALVES; h++) {
                uint16x8_t bits = vorrq_u16(vshlq_u16(pieces[end / 16][h], down),
                                            vshlq_u16(pieces[end / 16 + 1][h], up));
                int16x8_t value = vshlq_s16(vreinterpretq_s16_u16(bits), lower);
                values->half[h][column][row] = dequantize(vreinterpretq_u16_s16(value), quantizer);
            }
        }
    }
}

ALWAYS_INLINE void transform_half(uint8_t *out, ptrdiff_t stride, const struct tile_values *values,
                                  int half, bool smooth)
{
    int16x8_t rows[BLOCK_SIDE][BLOCK_SIDE];
    for (int x = 0; x < (smooth ? BLOCK_SIDE / 2 : BLOCK_SIDE); x++) {
        int16x8_t column[BLOCK_SIDE];
        idct_lanes(values->half[half][x], false, smooth, column);
        UNROLL
        for (int y = 0; y < BLOCK_SIDE; y++)
            rows[y][x] = column[y];
    }
    for (int y = 0; y < BLOCK_SIDE; y++) {
        uint8x16_t pixels[IDCT_BLOCKS / 2];
        idct_row_pixels(rows[y], smooth, pixels);
        UNROLL
        for (int lane = 0; lane < IDCT_BLOCKS; lane += 2)
            vst1q_u8(out + (tile_block_y(lane) * BLOCK_SIDE + y) * stride +
                         tile_block_x(lane) * BLOCK_SIDE,
                     pixels[lane / 2]);
    }
}

/* Whether all coefficients outside the top left 4x4 are zero, as is common in chroma. */
ALWAYS_INLINE bool tile_is_smooth(const struct tile *tile)
{
    const uint64_t rows_4_to_7 = 0xFF00F0F0FF00F0F0;
    uint64_t columns[4];
    memcpy(columns, tile->widths, sizeof columns);
    return !(((columns[0] | columns[1]) & rows_4_to_7) | columns[2] | columns[3]);
}

ALWAYS_INLINE void transform_tile(uint8_t *out, ptrdiff_t stride, const struct tile_run *run,
                                  const struct tile_values *values, bool smooth)
{
    for (int half = run->first_row / HALF_ROWS; half * HALF_ROWS < run->end_row; half++)
        transform_half(out + stride * HALF_ROWS * half, stride, values, half, smooth);
}

static void decode_tiles(uint8_t *out, ptrdiff_t stride, const struct tile_run *run)
{
    struct tile_values values;
    for (int t = 0; t < run->count; t++, out += TILE_SIDE)
        if (tile_is_smooth(&run->tiles[t])) {
            unpack_tile(&values, run, &run->tiles[t], true);
            transform_tile(out, stride, run, &values, true);
        } else {
            unpack_tile(&values, run, &run->tiles[t], false);
            transform_tile(out, stride, run, &values, false);
        }
}

ALWAYS_INLINE void load_tile(struct tile_values *values, const struct unpacked_tile *tile,
                             const uint16_t *quant)
{
    for (int column = 0; column < BLOCK_SIDE; column++) {
        UNROLL
        for (int k = 0; k < BLOCK_SIDE; k += 2) {
            int i = column * BLOCK_SIDE + k;
            UNROLL
            for (ptrdiff_t h = 0; h < TILE_HALVES; h++) {
                uint16x8x2_t pair = split_words(tile->pairs[i / 2] + h * IDCT_BLOCKS);
                int16x8_t *to = values->half[h][column];
                to[tile_coefficient(k) / BLOCK_SIDE] = dequantize(pair.val[0], quant[i]);
                to[tile_coefficient(k + 1) / BLOCK_SIDE] = dequantize(pair.val[1], quant[i + 1]);
            }
        }
    }
}

static void transform_tiles(uint8_t *out, ptrdiff_t stride, const struct unpacked_tile *tiles,
                            const struct tile_run *run)
{
    struct tile_values values;
    for (int t = 0; t < run->count; t++, out += TILE_SIDE) {
        load_tile(&values, &tiles[t], run->quant);
        transform_tile(out, stride, run, &values, false);
    }
}

#endif
