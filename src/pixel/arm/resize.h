/* Pillow's resize in NEON, with its full 22-bit weights, as 32-bit products. */
#ifndef PRONG_PIXEL_ARM_RESIZE_H
#define PRONG_PIXEL_ARM_RESIZE_H

#include "src/pixel/arm/vector.h"

#include <string.h>

/* Four vectors of sums pack into one of bytes. */
enum { PACKED_SUMS = 4, MAX_HELD_TAPS = 2 * TAP_RUN };

/* filter_round. The bits that the first shift drops cannot reach the rounding of the second. */
ALWAYS_INLINE uint8x16_t pack_pixels(const int32x4_t sums[PACKED_SUMS])
{
    uint16x8_t low = vqshrun_high_n_s32(vqshrun_n_s32(sums[0], 16), sums[1], 16);
    uint16x8_t high = vqshrun_high_n_s32(vqshrun_n_s32(sums[2], 16), sums[3], 16);
    return vqrshrn_high_n_u16(vqrshrn_n_u16(low, WEIGHT_BITS - 16), high, WEIGHT_BITS - 16);
}

/* One vector of outputs, down all rows, so that its weights stay in registers. */
struct column_group {
    int x, taps;
    int32_t start[VEC_LANES], lowest_start;
    const int32_t *weights;
    ptrdiff_t weights_stride;
    int32x4_t held[MAX_HELD_TAPS];
    /* For each tap of a run, the look-up that widens each output's pixel to 32 bits. */
    uint8x16_t order[TAP_RUN];
};

/* Loads a run of input pixels for each output. One load covers them all unless they are far
 * `apart`; then each is loaded into a lane. */
ALWAYS_INLINE uint8x16_t load_runs(const uint8_t *row, const struct column_group *group, bool apart)
{
    if (!apart)
        return vld1q_u8(row + group->lowest_start);
    uint32_t runs[VEC_LANES];
    UNROLL
    for (int i = 0; i < VEC_LANES; i++)
        memcpy(&runs[i], row + group->start[i], TAP_RUN);
    return vreinterpretq_u8_u32((uint32x4_t){runs[0], runs[1], runs[2], runs[3]});
}

/* Adds `count` taps from `first` on, at most a run, to the sum of each row. */
ALWAYS_INLINE void across_run(int32x4_t sums[PACKED_SUMS], const uint8_t *const rows[PACKED_SUMS],
                              const struct column_group *group, int first, int count, bool held,
                              bool apart)
{
    uint8x16_t runs[PACKED_SUMS];
    UNROLL
    for (int r = 0; r < PACKED_SUMS; r++)
        runs[r] = load_runs(rows[r] + first, group, apart);
    UNROLL
    for (int t = 0; t < count; t++) {
        int32x4_t weights = held ? group->held[first + t]
                                 : vld1q_s32(group->weights + (first + t) * group->weights_stride);
        UNROLL
        for (int r = 0; r < PACKED_SUMS; r++)
            sums[r] = vmlaq_s32(sums[r], vreinterpretq_s32_u8(vqtbl1q_u8(runs[r], group->order[t])),
                                weights);
    }
}

/* `count` is 1 to PACKED_SUMS rows, and the missing ones repeat the last. `held_taps` is a
 * constant: the number of taps, or 0 for any number, with weights from memory. */
ALWAYS_INLINE void across_rows(uint8_t *out, ptrdiff_t out_stride, const uint8_t *in,
                               ptrdiff_t in_stride, int count, const struct column_group *group,
                               int held_taps, bool apart)
{
    int32x4_t sums[PACKED_SUMS] = {0};
    const uint8_t *rows[PACKED_SUMS];
    UNROLL
    for (int r = 0; r < PACKED_SUMS; r++)
        rows[r] = in + MIN(r, count - 1) * in_stride;
    UNROLL
    for (int t = 0; t < held_taps; t += TAP_RUN)
        across_run(sums, rows, group, t, MIN(held_taps - t, TAP_RUN), true, apart);
    for (int t = 0; !held_taps && t < group->taps; t += TAP_RUN)
        across_run(sums, rows, group, t, TAP_RUN, false, apart);
    uint32x4_t pixels = vreinterpretq_u32_u8(pack_pixels(sums));
    UNROLL
    for (int r = 0; r < PACKED_SUMS; r++) {
        uint32_t row = pixels[r];
        memcpy(out + MIN(r, count - 1) * out_stride, &row, sizeof row);
    }
}

ALWAYS_INLINE void across_group(const struct planes *out, const struct planes *in,
                                struct column_group *group, int held_taps, bool apart)
{
    UNROLL
    for (int t = 0; t < held_taps; t++)
        group->held[t] = vld1q_s32(group->weights + t * group->weights_stride);
    ptrdiff_t in_stride = in->stride, out_stride = out->stride;
    for (int c = 0; c < in->channels; c++) {
        const uint8_t *from = in->plane[c];
        uint8_t *to = out->plane[c] + group->x;
        int left = in->height;
        for (; left >= PACKED_SUMS; left -= PACKED_SUMS) {
            across_rows(to, out_stride, from, in_stride, PACKED_SUMS, group, held_taps, apart);
            from += PACKED_SUMS * in_stride;
            to += PACKED_SUMS * out_stride;
        }
        if (left)
            across_rows(to, out_stride, from, in_stride, left, group, held_taps, apart);
    }
}

static void resize_across(const struct planes *out, const struct planes *in,
                          const struct tap_table *table)
{
    for (int x = 0; x < table->outputs; x += VEC_LANES) {
        int32x4_t start = vld1q_s32(table->start + x);
        struct column_group group;
        group.x = x;
        group.weights = table->weights + x;
        group.weights_stride = table->stride;
        group.lowest_start = vminvq_s32(start);
        memcpy(group.start, table->start + x, sizeof group.start);

        /* Each tap costs a product of its own, so the table's padding is left out. */
        group.taps = table->taps;
        while (group.taps > 1 && !vmaxvq_u32(vreinterpretq_u32_s32(vld1q_s32(
                                     group.weights + (group.taps - 1) * group.weights_stride))))
            group.taps--;

        int32x4_t within = vsubq_s32(start, vdupq_n_s32(group.lowest_start));
        bool apart = vmaxvq_s32(within) > VEC_BYTES - TAP_RUN;
        if (apart)
            within = (int32x4_t){0, TAP_RUN, 2 * TAP_RUN, 3 * TAP_RUN};
        /* An index past the table gives zero, which fills the three high bytes. */
        UNROLL
        for (int t = 0; t < TAP_RUN; t++)
            group.order[t] = vreinterpretq_u8_s32(vaddq_s32(within, vdupq_n_s32(t - 256)));

        if (apart)
            across_group(out, in, &group, 0, true);
        else if (group.taps <= 2)
            across_group(out, in, &group, 2, false);
        else if (group.taps == 3)
            across_group(out, in, &group, 3, false);
        else if (group.taps == 4)
            across_group(out, in, &group, 4, false);
        else if (group.taps <= 6)
            across_group(out, in, &group, 6, false);
        else if (group.taps <= MAX_HELD_TAPS)
            across_group(out, in, &group, MAX_HELD_TAPS, false);
        else
            across_group(out, in, &group, 0, false);
    }
}

/* The weights of one row of outputs. */
struct row_taps {
    const int32_t *weights;
    ptrdiff_t weights_stride;
    int count;
};

ALWAYS_INLINE uint8x16_t down_vector(const uint8_t *in, ptrdiff_t stride, struct row_taps taps)
{
    int32x4_t sums[PACKED_SUMS] = {0};
    for (int t = 0; t < taps.count; t++, in += stride) {
        int32x4_t weight = vld1q_dup_s32(taps.weights + t * taps.weights_stride);
        uint8x16_t bytes = vld1q_u8(in);
        uint16x8_t halves[2] = {vmovl_u8(vget_low_u8(bytes)), vmovl_high_u8(bytes)};
        UNROLL
        for (int i = 0; i < PACKED_SUMS; i++) {
            uint32x4_t pixels =
                i % 2 ? vmovl_high_u16(halves[i / 2]) : vmovl_u16(vget_low_u16(halves[i / 2]));
            sums[i] = vmlaq_s32(sums[i], vreinterpretq_s32_u32(pixels), weight);
        }
    }
    return pack_pixels(sums);
}

static void resize_down(const struct planes *out, const struct planes *in,
                        const struct tap_table *table)
{
    int width = in->width;
    ptrdiff_t stride = in->stride;
    for (int y = 0; y < table->outputs; y++) {
        struct row_taps taps = {
            .weights = table->weights + y, .weights_stride = table->stride, .count = table->taps};
        while (taps.count > 1 && taps.weights[(taps.count - 1) * taps.weights_stride] == 0)
            taps.count--;
        for (int c = 0; c < in->channels; c++) {
            const uint8_t *from = in->plane[c] + table->start[y] * stride;
            uint8_t *to = out->plane[c] + y * out->stride;
            if (width < VEC_BYTES) {
                uint8x16_t pixels = down_vector(from, stride, taps);
                memcpy(to, &pixels, (size_t)width);
                continue;
            }
            /* The last vector overlaps the one before it, so that nothing is written outside. */
            for (int next = 0; next < width; next += VEC_BYTES) {
                int x = MIN(next, width - VEC_BYTES);
                vst1q_u8(to + x, down_vector(from + x, stride, taps));
            }
        }
    }
}

#endif
