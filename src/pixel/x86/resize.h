/* Pillow's resize with its full 22-bit weights. Each 32-bit lane holds a run of four input pixels,
 * and the weights are cut into digits that the integer dot-product instructions can take.
 * short_taps.h does the most common outputs more quickly. */
#ifndef PRONG_PIXEL_X86_RESIZE_H
#define PRONG_PIXEL_X86_RESIZE_H

#include "src/pixel/x86/short_taps.h"

#include <string.h>

/* Rows are made four at a time, because four vectors of 32-bit sums pack into one of bytes. */
enum { PACKED_ROWS = 4, MAX_SHUFFLED_RUNS = 4 };

#ifdef ICELAKE

struct run_weights {
    vec low, middle, high; /* signed bytes, one for each tap */
};

ALWAYS_INLINE struct run_weights split_weights(const vec weights[TAP_RUN])
{
    const vec half = _mm512_set1_epi32(0x8080), odd_bytes = _mm512_set1_epi16(-256);
    vec digits[TAP_RUN];
    UNROLL
    for (int t = 0; t < TAP_RUN; t++)
        digits[t] = _mm512_xor_si512(_mm512_add_epi32(weights[t], half), half);
    enum { SELECT = 0xCA };
    vec even01 =
        _mm512_ternarylogic_epi32(odd_bytes, _mm512_slli_epi16(digits[1], 8), digits[0], SELECT);
    vec even23 =
        _mm512_ternarylogic_epi32(odd_bytes, _mm512_slli_epi16(digits[3], 8), digits[2], SELECT);
    vec odd01 =
        _mm512_ternarylogic_epi32(odd_bytes, digits[1], _mm512_srli_epi16(digits[0], 8), SELECT);
    vec odd23 =
        _mm512_ternarylogic_epi32(odd_bytes, digits[3], _mm512_srli_epi16(digits[2], 8), SELECT);
    return (struct run_weights){.low = blend_halves(even01, _mm512_slli_epi32(even23, 16)),
                                .middle = blend_halves(odd01, _mm512_slli_epi32(odd23, 16)),
                                .high = join_high_halves(even01, even23)};
}

/* The weighted sum of a run. The first run of an output carries its rounding. */
ALWAYS_INLINE vec weighted_sum(vec pixels, const struct run_weights *weights, bool first)
{
    vec sum = _mm512_set1_epi32(first ? 1 << (WEIGHT_BITS - 17) : 0);
    sum = _mm512_dpbusd_epi32(sum, pixels, weights->high);
    sum = _mm512_dpbusd_epi32(_mm512_slli_epi32(sum, 8), pixels, weights->middle);
    return _mm512_dpbusd_epi32(_mm512_slli_epi32(sum, 8), pixels, weights->low);
}

/* Outputs that share one load, and the bytes of it that a shuffle reaches. */
enum { WINDOW_OUTPUTS = 16, WINDOW_BYTES = 64 };

ALWAYS_INLINE vec window_start(vec start)
{
    return _mm512_set1_epi32(_mm512_reduce_min_epi32(start));
}

ALWAYS_INLINE vec shuffle_windows(const uint8_t *row, const int32_t *base, vec order)
{
    return _mm512_permutexvar_epi8(order, load(row + base[0]));
}

#else

struct run_weights {
    vec low[2], high[2]; /* 16-bit, for taps 0 and 2 and for taps 1 and 3 */
};

ALWAYS_INLINE struct run_weights split_weights(const vec weights[TAP_RUN])
{
    struct run_weights split;
    UNROLL
    for (int t = 0; t < 2; t++) {
        vec low = blend_halves(weights[t], V(slli_epi32)(weights[t + 2], 16));
        split.low[t] = V_BITS(and)(low, V(set1_epi16)(255));
        split.high[t] =
            blend_halves(V(srai_epi32)(weights[t], 8), V(slli_epi32)(weights[t + 2], 8));
    }
    return split;
}

ALWAYS_INLINE vec weighted_sum(vec pixels, const struct run_weights *weights, bool first)
{
    vec even = V_BITS(and)(pixels, V(set1_epi16)(255)), odd = V(srli_epi16)(pixels, 8);
    vec high = add_products(V(madd_epi16)(even, weights->high[0]), odd, weights->high[1]);
    vec low = add_products(V(madd_epi16)(even, weights->low[0]), odd, weights->low[1]);
    vec sum = V(add_epi32)(V(slli_epi32)(high, 8), low);
    return first ? V(add_epi32)(sum, V(set1_epi32)(1 << (WEIGHT_BITS - 1))) : sum;
}

enum { WINDOW_OUTPUTS = 4, WINDOW_BYTES = 16 };

ALWAYS_INLINE vec window_start(vec start)
{
    start = V(min_epi32)(start, V(shuffle_epi32)(start, 0x4E));
    return V(min_epi32)(start, V(shuffle_epi32)(start, 0xB1));
}

ALWAYS_INLINE vec shuffle_windows(const uint8_t *row, const int32_t *base, vec order)
{
    return V(shuffle_epi8)(load_apart(row, base, 1), order);
}

#endif

/* Each 128 bits of the result hold four pixels of each sum in turn. */
ALWAYS_INLINE vec pack_pixels(const vec sums[PACKED_ROWS])
{
    vec whole[PACKED_ROWS];
    UNROLL
    for (int i = 0; i < PACKED_ROWS; i++)
        whole[i] = V(srai_epi32)(sums[i], WEIGHT_BITS);
    return V(packus_epi16)(V(packs_epi32)(whole[0], whole[1]), V(packs_epi32)(whole[2], whole[3]));
}

/* Stores each sum in a row of its own, at `out` plus its offset. */
ALWAYS_INLINE void store_rows(uint8_t *out, const ptrdiff_t offsets[PACKED_ROWS],
                              const vec sums[PACKED_ROWS])
{
#ifdef __AVX512BW__
    const vec by_row = _mm512_setr_epi32(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15);
    vec rows = _mm512_permutexvar_epi32(by_row, pack_pixels(sums));
    _mm_storeu_si128((__m128i *)(out + offsets[0]), _mm512_castsi512_si128(rows));
    _mm_storeu_si128((__m128i *)(out + offsets[1]), _mm512_extracti32x4_epi32(rows, 1));
    _mm_storeu_si128((__m128i *)(out + offsets[2]), _mm512_extracti32x4_epi32(rows, 2));
    _mm_storeu_si128((__m128i *)(out + offsets[3]), _mm512_extracti32x4_epi32(rows, 3));
#else
    const vec by_row = _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7);
    vec rows = _mm256_permutevar8x32_epi32(pack_pixels(sums), by_row);
    __m128i low = _mm256_castsi256_si128(rows), high = _mm256_extracti128_si256(rows, 1);
    _mm_storel_epi64((__m128i *)(out + offsets[0]), low);
    _mm_storeh_pi((__m64 *)(out + offsets[1]), _mm_castsi128_ps(low));
    _mm_storel_epi64((__m128i *)(out + offsets[2]), high);
    _mm_storeh_pi((__m64 *)(out + offsets[3]), _mm_castsi128_ps(high));
#endif
}

/* The weights of one run of taps: for a vector of outputs from `output` on, or with `broadcast`,
 * those of `output` in every lane. */
ALWAYS_INLINE struct run_weights load_run(const struct tap_table *table, int run, int output,
                                          bool broadcast)
{
    vec weights[TAP_RUN];
    UNROLL
    for (int t = 0; t < TAP_RUN; t++) {
        const int32_t *at =
            table->weights + (ptrdiff_t)(run * TAP_RUN + t) * table->stride + output;
        weights[t] = broadcast ? V(set1_epi32)(*at) : load(at);
    }
    return split_weights(weights);
}

/* One vector of outputs, down all rows, so that its weights stay in registers. */
struct column_group {
    int x;
    vec order;
    int32_t base[VEC_LANES / WINDOW_OUTPUTS];
};

/* For outputs too far apart to share a load: each loads four runs, which are then transposed. */
ALWAYS_INLINE void sum_far_apart(vec sums[PACKED_ROWS], const uint8_t *const rows[PACKED_ROWS],
                                 const struct tap_table *table, int x, int runs)
{
    enum { LOAD_RUNS = 4 };
    for (int first = 0; first < runs; first += LOAD_RUNS) {
        vec pixels[PACKED_ROWS][LOAD_RUNS];
        UNROLL
        for (int r = 0; r < PACKED_ROWS; r++) {
            vec loads[LOAD_RUNS];
            UNROLL
            for (int i = 0; i < LOAD_RUNS; i++)
                loads[i] = load_apart(rows[r] + (ptrdiff_t)first * TAP_RUN, table->start + x + i,
                                      LOAD_RUNS);
            vec ab[2] = {V(unpacklo_epi32)(loads[0], loads[1]),
                         V(unpackhi_epi32)(loads[0], loads[1])};
            vec cd[2] = {V(unpacklo_epi32)(loads[2], loads[3]),
                         V(unpackhi_epi32)(loads[2], loads[3])};
            UNROLL
            for (int i = 0; i < LOAD_RUNS; i++)
                pixels[r][i] = i % 2 ? V(unpackhi_epi64)(ab[i / 2], cd[i / 2])
                                     : V(unpacklo_epi64)(ab[i / 2], cd[i / 2]);
        }
        for (int run = first; run < MIN(first + LOAD_RUNS, runs); run++) {
            struct run_weights weights = load_run(table, run, x, false);
            UNROLL
            for (int r = 0; r < PACKED_ROWS; r++)
                sums[r] =
                    V(add_epi32)(sums[r], weighted_sum(pixels[r][run - first], &weights, run == 0));
        }
    }
}

/* `rows` is 1 to PACKED_ROWS, and the missing ones repeat the last. `weights` is NULL where the
 * outputs are too far apart to share a load. */
ALWAYS_INLINE void across_rows(uint8_t *out, ptrdiff_t out_stride, const uint8_t *in,
                               ptrdiff_t in_stride, int rows, const struct tap_table *table,
                               const struct column_group *group, const struct run_weights *weights,
                               int runs)
{
    vec sums[PACKED_ROWS] = {0};
    const uint8_t *from[PACKED_ROWS];
    ptrdiff_t offsets[PACKED_ROWS];
    UNROLL
    for (int r = 0; r < PACKED_ROWS; r++) {
        from[r] = in + MIN(r, rows - 1) * in_stride;
        offsets[r] = MIN(r, rows - 1) * out_stride;
    }
    if (!weights)
        sum_far_apart(sums, from, table, group->x, runs);
    for (ptrdiff_t run = 0; weights && run < runs; run++) {
        UNROLL
        for (int r = 0; r < PACKED_ROWS; r++) {
            vec pixels = shuffle_windows(from[r] + run * TAP_RUN, group->base, group->order);
            sums[r] = V(add_epi32)(sums[r], weighted_sum(pixels, &weights[run], run == 0));
        }
    }
    store_rows(out, offsets, sums);
}

ALWAYS_INLINE void across_group(const struct planes *out, const struct planes *in,
                                const struct tap_table *table, const struct column_group *group,
                                int runs, bool shuffled)
{
    struct run_weights held[MAX_SHUFFLED_RUNS];
    for (int run = 0; shuffled && run < runs; run++)
        held[run] = load_run(table, run, group->x, false);
    const struct run_weights *weights = shuffled ? held : NULL;
    ptrdiff_t in_stride = in->stride, out_stride = out->stride;
    for (int c = 0; c < in->channels; c++) {
        const uint8_t *from = in->plane[c];
        uint8_t *to = out->plane[c] + group->x;
        int left = in->height;
        for (; left >= PACKED_ROWS; left -= PACKED_ROWS) {
            across_rows(to, out_stride, from, in_stride, PACKED_ROWS, table, group, weights, runs);
            from += PACKED_ROWS * in_stride;
            to += PACKED_ROWS * out_stride;
        }
        if (left)
            across_rows(to, out_stride, from, in_stride, left, table, group, weights, runs);
    }
}

static void resize_across(const struct planes *out, const struct planes *in,
                          const struct tap_table *table)
{
    int runs = table->taps / TAP_RUN;
    for (int x = 0; x < table->outputs; x += VEC_LANES) {
        if (x % SHORT_OUTPUTS == 0 && short_across(out, in, table, x)) {
            x += SHORT_OUTPUTS - VEC_LANES;
            continue;
        }
        struct column_group group = {.x = x};
        vec start = load(table->start + x);
        vec base = window_start(start), within = V(sub_epi32)(start, base);
        group.order = V(add_epi32)(V(mullo_epi32)(within, V(set1_epi32)(0x01010101)),
                                   V(set1_epi32)(0x03020100));
        int32_t bases[VEC_LANES];
        store(bases, base);
        UNROLL
        for (size_t w = 0; w < COUNT_OF(group.base); w++)
            group.base[w] = bases[w * WINDOW_OUTPUTS];

        /* Past a reduction of 4, neighbouring outputs are too far apart for a shuffle. */
        if (runs > MAX_SHUFFLED_RUNS || any_greater(within, V(set1_epi32)(WINDOW_BYTES - TAP_RUN)))
            across_group(out, in, table, &group, runs, false);
        else if (runs == 1)
            across_group(out, in, table, &group, 1, true);
        else if (runs == 2)
            across_group(out, in, table, &group, 2, true);
        else
            across_group(out, in, table, &group, runs, true);
    }
}

ALWAYS_INLINE vec down_vector(const uint8_t *in, ptrdiff_t stride, const struct tap_table *table,
                              int y, const struct run_weights *weights, int runs)
{
    vec sums[PACKED_ROWS] = {0};
    for (int run = 0; run < runs; run++, in += TAP_RUN * stride) {
        struct run_weights current = weights ? weights[run] : load_run(table, run, y, true);
        vec a = load(in), b = load(in + stride), c = load(in + 2 * stride),
            d = load(in + 3 * stride);
        vec ab[2] = {V(unpacklo_epi8)(a, b), V(unpackhi_epi8)(a, b)};
        vec cd[2] = {V(unpacklo_epi8)(c, d), V(unpackhi_epi8)(c, d)};
        UNROLL
        for (int i = 0; i < PACKED_ROWS; i++) {
            vec pixels = i % 2 ? V(unpackhi_epi16)(ab[i / 2], cd[i / 2])
                               : V(unpacklo_epi16)(ab[i / 2], cd[i / 2]);
            sums[i] = V(add_epi32)(sums[i], weighted_sum(pixels, &current, run == 0));
        }
    }
    return pack_pixels(sums);
}

ALWAYS_INLINE void down_rows(const struct planes *out, const struct planes *in,
                             const struct tap_table *table, int runs, bool hold)
{
    int width = in->width;
    ptrdiff_t stride = in->stride;
    for (int y = 0; y < table->outputs; y++) {
        if (runs == 1 && short_down(out, in, table, y))
            continue;
        struct run_weights held[2];
        for (int run = 0; hold && run < runs; run++)
            held[run] = load_run(table, run, y, true);
        const struct run_weights *weights = hold ? held : NULL;
        for (int c = 0; c < in->channels; c++) {
            const uint8_t *from = in->plane[c] + table->start[y] * stride;
            uint8_t *to = out->plane[c] + y * out->stride;
            if (width < VEC_BYTES) {
                vec pixels = down_vector(from, stride, table, y, weights, runs);
                memcpy(to, &pixels, (size_t)width);
                continue;
            }
            /* The last vector overlaps the one before it, so that nothing is written outside. */
            for (int next = 0; next < width; next += VEC_BYTES) {
                int x = MIN(next, width - VEC_BYTES);
                store_and_prefetch(to + x, down_vector(from + x, stride, table, y, weights, runs));
            }
        }
    }
}

static void resize_down(const struct planes *out, const struct planes *in,
                        const struct tap_table *table)
{
    int runs = table->taps / TAP_RUN;
    if (runs == 1)
        down_rows(out, in, table, 1, true);
    else if (runs == 2)
        down_rows(out, in, table, 2, true);
    else
        down_rows(out, in, table, runs, false);
}

#endif
