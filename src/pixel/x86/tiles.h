/* Unpacks and transforms tiles with one block in each 32-bit lane. A lane holds a pair of 16-bit
 * inputs all the way through, so nothing is transposed until the pixels are stored. */
#ifndef PRONG_PIXEL_X86_TILES_H
#define PRONG_PIXEL_X86_TILES_H

#include "src/pixel/x86/vector.h"

#include <string.h>

enum {
    CACHE_LINE = 64,
    LINE_PAIRS = BLOCK_SIDE / 2,
    VEC_ROWS = TILE_SIDE * VEC_LANES / TILE_LANES
};

/* How to extract each pair of coefficients. The 32 bits that have its two fields meeting in the
 * middle are taken from the stream. Multiplications then do the shifts that differ between the
 * halves: `lift` moves the high field to the top, and `lower` brings both down with their signs. */
struct pair_shifts {
    uint32_t offset[TILE_PAIRS]; /* bytes from the word before the stream */
    uint32_t shift[TILE_PAIRS], lift[TILE_PAIRS], lower[TILE_PAIRS];
#ifndef ICELAKE
    uint32_t counter_shift[TILE_PAIRS];
#endif
};

ALWAYS_INLINE void find_shifts(struct pair_shifts *shifts, const struct tile *tile)
{
    const vec one = V(set1_epi32)(1), word_bits = V(set1_epi32)(32);
    vec before = V(set1_epi32)((int32_t)tile->first_bit + 32 - 16);
    UNROLL
    for (int p = 0; p < TILE_PAIRS; p += VEC_LANES) {
        vec widths = load_bytes_as_32(tile->widths + p);
        vec low = V_BITS(and)(widths, V(set1_epi32)(15)), high = V(srli_epi32)(widths, 4);
        vec after = V(add_epi32)(before, running_sum(V(add_epi32)(low, high)));
        vec bit = V(sub_epi32)(after, high), shift = V_BITS(and)(bit, V(set1_epi32)(31));
        before = splat_last(after);
        store(shifts->offset + p, V(slli_epi32)(V(sub_epi32)(bit, shift), 1));
        store(shifts->shift + p, shift);
#ifndef ICELAKE
        store(shifts->counter_shift + p, V(sub_epi32)(word_bits, shift));
#endif
        store(shifts->lift + p, V_BITS(or)(one, V(sllv_epi32)(one, V(sub_epi32)(word_bits, high))));
        store(shifts->lower + p, V_BITS(or)(V_BITS(andnot)(one, V(sllv_epi32)(one, low)),
                                            V(sllv_epi32)(V(set1_epi32)(1 << 16), high)));
    }
}

ALWAYS_INLINE vec splat_at(const void *from)
{
    int32_t value;
    memcpy(&value, from, sizeof value);
    return V(set1_epi32)(value);
}

/* If `shifts` is NULL, the words are those of an unpacked tile. */
ALWAYS_INLINE vec unpack_pair(const uint8_t *words, const struct pair_shifts *shifts,
                              const uint16_t *quant, ptrdiff_t p)
{
    if (!shifts)
        return V(mullo_epi16)(load(words + p * TILE_LANES * sizeof(uint32_t)),
                              splat_at(quant + 2 * p));
    const uint8_t *word = words + shifts->offset[p];
    vec low = load(word), high = load(word + TILE_LANES * sizeof(uint32_t));
#ifdef ICELAKE
    vec bits = _mm512_shrdv_epi32(low, high, splat_at(shifts->shift + p));
#else
    vec bits = V_BITS(or)(V(srlv_epi32)(low, splat_at(shifts->shift + p)),
                          V(sllv_epi32)(high, splat_at(shifts->counter_shift + p)));
#endif
    vec lifted = V(mullo_epi16)(bits, splat_at(shifts->lift + p));
    vec values = V(mulhi_epi16)(lifted, splat_at(shifts->lower + p));
    return V(mullo_epi16)(values, splat_at(quant + 2 * p));
}

/* idct_line on the pairs (0, 4), (2, 6), (1, 3) and (5, 7). If `smooth`, inputs 4 to 7 are zero. */
ALWAYS_INLINE void idct_pairs(const vec in[LINE_PAIRS], int bias, bool smooth, vec out[BLOCK_SIDE])
{
    const int even_factors[2][2] = IDCT_EVEN_FACTORS, odd_factors[4][4] = IDCT_ODD_FACTORS;
    UNROLL
    for (int inner = 0; inner < 2; inner++) {
        const int *e = even_factors[inner];
        vec even_0_4 = add_products(V(set1_epi32)(bias), in[0],
                                    splat_pair(IDCT_ONE, inner && !smooth ? -IDCT_ONE : IDCT_ONE));
        vec even_2_6 = V(madd_epi16)(in[1], splat_pair(e[0], e[1]));
        UNROLL
        for (int side = 0; side < 2; side++) {
            int i = side ? 3 - inner : inner;
            const int *o = odd_factors[i];
            vec even = side ? V(sub_epi32)(even_0_4, even_2_6) : V(add_epi32)(even_0_4, even_2_6);
            vec odd = V(madd_epi16)(in[2], splat_pair(o[0], o[1]));
            if (!smooth)
                odd = add_products(odd, in[3], splat_pair(o[2], o[3]));
            out[i] = V(add_epi32)(even, odd);
            out[7 - i] = V(sub_epi32)(even, odd);
        }
    }
}

ALWAYS_INLINE void transform_column(const uint8_t *words, const struct pair_shifts *shifts,
                                    const uint16_t *quant, int column, bool smooth,
                                    vec out[BLOCK_SIDE])
{
    vec pairs[LINE_PAIRS] = {0};
    UNROLL
    for (int i = 0; i < LINE_PAIRS - smooth; i++)
        pairs[i] = unpack_pair(words, shifts, quant, column * LINE_PAIRS + i);
    idct_pairs(pairs, IDCT_COLUMN_BIAS, smooth, out);
}

/* Descales the sums of two columns into a pair for the row transform. */
ALWAYS_INLINE vec pair_columns(vec low, vec high)
{
    low = V(srli_epi32)(low, IDCT_COLUMN_SHIFT);
#ifdef ICELAKE
    const vec bit_offsets = _mm512_set1_epi64(0x332B0000130B0000);
    return _mm512_mask_multishift_epi64_epi8(low, 0xCCCCCCCCCCCCCCCC, bit_offsets, high);
#else
    return blend_halves(low, V(slli_epi32)(high, 16 - IDCT_COLUMN_SHIFT));
#endif
}

/* Stores one row of pixels of every block in the vector. */
ALWAYS_INLINE void store_block_rows(uint8_t *out, ptrdiff_t stride, const vec sums[BLOCK_SIDE])
{
    vec pairs[LINE_PAIRS];
    UNROLL
    for (ptrdiff_t i = 0; i < LINE_PAIRS; i++)
        pairs[i] =
            V(srai_epi16)(join_high_halves(sums[2 * i], sums[2 * i + 1]), IDCT_ROW_SHIFT - 16);
    vec a = V(packus_epi16)(pairs[0], pairs[2]), b = V(packus_epi16)(pairs[1], pairs[3]);
    vec left = V(unpacklo_epi16)(a, b), right = V(unpackhi_epi16)(a, b);
    vec rows[2] = {V(unpacklo_epi32)(left, right), V(unpackhi_epi32)(left, right)};
    UNROLL
    for (int i = 0; i < 2; i++) {
        uint8_t *to = out + stride * BLOCK_SIDE * i;
#ifdef __AVX512BW__
        _mm256_storeu_si256((__m256i *)to, _mm512_castsi512_si256(rows[i]));
        _mm256_storeu_si256((__m256i *)(to + stride * 2 * BLOCK_SIDE),
                            _mm512_extracti64x4_epi64(rows[i], 1));
#else
        store(to, rows[i]);
#endif
    }
}

/* `tall` and `wide` say whether rows 4 to 7, and columns 4 to 7, hold anything. */
ALWAYS_INLINE void decode_blocks(uint8_t *out, ptrdiff_t stride, const uint8_t *words,
                                 const struct pair_shifts *shifts, const uint16_t *quant, bool tall,
                                 bool wide)
{
    static const int column_pairs[LINE_PAIRS][2] = {{0, 4}, {2, 6}, {1, 3}, {5, 7}};
    vec rows[BLOCK_SIDE][LINE_PAIRS];
    UNROLL
    for (int i = 0; i < LINE_PAIRS - !wide; i++) {
        vec low[BLOCK_SIDE], high[BLOCK_SIDE] = {0};
        bool both = wide || column_pairs[i][1] < 4;
        transform_column(words, shifts, quant, column_pairs[i][0], !tall, low);
        if (both)
            transform_column(words, shifts, quant, column_pairs[i][1], !tall, high);
        UNROLL
        for (int y = 0; y < BLOCK_SIDE; y++)
            rows[y][i] = both ? pair_columns(low[y], high[y])
                              : V(srli_epi32)(V(slli_epi32)(low[y], 16 - IDCT_COLUMN_SHIFT), 16);
    }
    for (int y = 0; y < BLOCK_SIDE; y++) {
        vec sums[BLOCK_SIDE];
        idct_pairs(rows[y], IDCT_ROW_BIAS, !wide, sums);
        store_block_rows(out + y * stride, stride, sums);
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

static void decode_tiles(uint8_t *out, ptrdiff_t stride, const struct tile_run *run)
{
    const uint8_t *before_stream = (const uint8_t *)(run->words - TILE_LANES);
    /* A few lines for each tile, since a burst of them would stall. */
    int lines_each = DIVIDE_UP(run->upcoming_bytes, CACHE_LINE * run->count), fetched = 0;
    for (int t = 0; t < run->count; t++, out += TILE_SIDE) {
        for (int i = 0; i < lines_each && fetched < run->upcoming_bytes; i++, fetched += CACHE_LINE)
            __builtin_prefetch(run->upcoming + fetched, 0, 2);
        struct pair_shifts shifts;
        find_shifts(&shifts, &run->tiles[t]);
        bool smooth = tile_is_smooth(&run->tiles[t]);
        for (ptrdiff_t part = run->first_row / VEC_ROWS; part * VEC_ROWS < run->end_row; part++) {
            uint8_t *to = out + part * VEC_ROWS * stride;
            const uint8_t *words = before_stream + part * VEC_BYTES;
            /* Keeps the table in memory, where a broadcast is a free load. Otherwise compilers
             * shuffle it out of registers, or hoist and spill every broadcast. */
            __asm__ volatile("" : "+m"(shifts));
            if (smooth)
                decode_blocks(to, stride, words, &shifts, run->quant, false, false);
            else
                decode_blocks(to, stride, words, &shifts, run->quant, true, true);
        }
    }
}

static void transform_tiles(uint8_t *out, ptrdiff_t stride, const struct unpacked_tile *tiles,
                            const struct tile_run *run)
{
    for (int t = 0; t < run->count; t++, out += TILE_SIDE)
        for (ptrdiff_t part = run->first_row / VEC_ROWS; part * VEC_ROWS < run->end_row; part++)
            decode_blocks(out + part * VEC_ROWS * stride, stride,
                          (const uint8_t *)&tiles[t] + part * VEC_BYTES, NULL, run->quant, true,
                          true);
}

#endif
