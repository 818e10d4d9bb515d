/* The IDCT of eight blocks at once, one in each 16-bit lane, so that nothing is transposed until
 * the pixels are stored. */
#ifndef PRONG_PIXEL_ARM_IDCT_H
#define PRONG_PIXEL_ARM_IDCT_H

#include "src/pixel/arm/vector.h"

enum { IDCT_BLOCKS = 8 };

/* Sums for eight lanes. They are unsigned because they wrap. */
struct wide_sums {
    uint32x4_t low, high;
};

ALWAYS_INLINE struct wide_sums add_product(struct wide_sums sums, int16x8_t in, int16_t factor)
{
    int32x4_t low = vmlal_n_s16(vreinterpretq_s32_u32(sums.low), vget_low_s16(in), factor);
    int32x4_t high = vmlal_high_n_s16(vreinterpretq_s32_u32(sums.high), in, factor);
    return (struct wide_sums){.low = vreinterpretq_u32_s32(low),
                              .high = vreinterpretq_u32_s32(high)};
}

ALWAYS_INLINE struct wide_sums product(int16x8_t in, int16_t factor)
{
    return (struct wide_sums){.low = vreinterpretq_u32_s32(vmull_n_s16(vget_low_s16(in), factor)),
                              .high = vreinterpretq_u32_s32(vmull_high_n_s16(in, factor))};
}

/* a + b, or a - b. */
ALWAYS_INLINE struct wide_sums combine(struct wide_sums a, struct wide_sums b, bool subtract)
{
    return subtract ? (struct wide_sums){.low = vsubq_u32(a.low, b.low),
                                         .high = vsubq_u32(a.high, b.high)}
                    : (struct wide_sums){.low = vaddq_u32(a.low, b.low),
                                         .high = vaddq_u32(a.high, b.high)};
}

/* Adds or subtracts, and narrows to 16 bits: to the descaled value in the column pass, and to the
 * sum's high half in the row pass. */
ALWAYS_INLINE int16x8_t narrow(struct wide_sums even, struct wide_sums odd, bool subtract,
                               bool rows)
{
    if (rows)
        return vreinterpretq_s16_u16(
            subtract ? vsubhn_high_u32(vsubhn_u32(even.low, odd.low), even.high, odd.high)
                     : vaddhn_high_u32(vaddhn_u32(even.low, odd.low), even.high, odd.high));
    struct wide_sums sums = combine(even, odd, subtract);
    return vreinterpretq_s16_u16(
        vshrn_high_n_u32(vshrn_n_u32(sums.low, IDCT_COLUMN_SHIFT), sums.high, IDCT_COLUMN_SHIFT));
}

/* idct_line and `narrow`. If `smooth`, inputs 4 to 7 count as zero and are not read. */
ALWAYS_INLINE void idct_lanes(const int16x8_t in[BLOCK_SIDE], bool rows, bool smooth,
                              int16x8_t out[BLOCK_SIDE])
{
    const int even_factors[2][2] = IDCT_EVEN_FACTORS, odd_factors[4][4] = IDCT_ODD_FACTORS;
    int odd_inputs = smooth ? 2 : 4;
    uint32x4_t bias = vdupq_n_u32(rows ? IDCT_ROW_BIAS : IDCT_COLUMN_BIAS);
    struct wide_sums dc =
        add_product((struct wide_sums){.low = bias, .high = bias}, in[0], IDCT_ONE);
    UNROLL
    for (int inner = 0; inner < 2; inner++) {
        struct wide_sums even_0_4 = dc, even_2_6 = product(in[2], (int16_t)even_factors[inner][0]);
        if (!smooth) {
            even_0_4 = add_product(even_0_4, in[4], inner ? -IDCT_ONE : IDCT_ONE);
            even_2_6 = add_product(even_2_6, in[6], (int16_t)even_factors[inner][1]);
        }
        UNROLL
        for (int side = 0; side < 2; side++) {
            int i = side ? 3 - inner : inner;
            struct wide_sums even = combine(even_0_4, even_2_6, side);
            struct wide_sums odd = product(in[1], (int16_t)odd_factors[i][0]);
            UNROLL
            for (int k = 1; k < odd_inputs; k++)
                odd = add_product(odd, in[2 * k + 1], (int16_t)odd_factors[i][k]);
            out[i] = narrow(even, odd, false, rows);
            out[7 - i] = narrow(even, odd, true, rows);
        }
    }
}

/* Turns one row of each block, after the column transform, into pixels. `pixels[i]` holds those of
 * lanes 2 * i and 2 * i + 1. */
ALWAYS_INLINE void idct_row_pixels(const int16x8_t row[BLOCK_SIDE], bool smooth,
                                   uint8x16_t pixels[IDCT_BLOCKS / 2])
{
    enum { SHIFT = IDCT_ROW_SHIFT - 16 };
    int16x8_t columns[BLOCK_SIDE];
    idct_lanes(row, true, smooth, columns);
    uint16x8_t pairs[BLOCK_SIDE / 2];
    UNROLL
    for (ptrdiff_t i = 0; i < BLOCK_SIDE / 2; i++) {
        uint8x8_t left = vqshrun_n_s16(columns[2 * i], SHIFT);
        uint8x8_t right = vqshrun_n_s16(columns[2 * i + 1], SHIFT);
        pairs[i] = vreinterpretq_u16_u8(
            vzip1q_u8(vcombine_u8(left, vdup_n_u8(0)), vcombine_u8(right, vdup_n_u8(0))));
    }
    uint16x8x2_t lefts = vzipq_u16(pairs[0], pairs[1]), rights = vzipq_u16(pairs[2], pairs[3]);
    UNROLL
    for (ptrdiff_t i = 0; i < 2; i++) {
        uint32x4x2_t blocks =
            vzipq_u32(vreinterpretq_u32_u16(lefts.val[i]), vreinterpretq_u32_u16(rights.val[i]));
        pixels[2 * i] = vreinterpretq_u8_u32(blocks.val[0]);
        pixels[2 * i + 1] = vreinterpretq_u8_u32(blocks.val[1]);
    }
}

#endif
