/* Looks bytes up in a table of 256, in NEON. One instruction covers a quarter of the table. */
#ifndef PRONG_PIXEL_ARM_MAP_VALUES_H
#define PRONG_PIXEL_ARM_MAP_VALUES_H

#include "src/pixel/arm/vector.h"

static void map_values(uint8_t *out, const uint8_t *in, size_t count, const uint8_t *table)
{
    const uint8x16x4_t first = vld1q_u8_x4(table), second = vld1q_u8_x4(table + 64),
                       third = vld1q_u8_x4(table + 128), fourth = vld1q_u8_x4(table + 192);
    size_t i = 0;
    for (; i + VEC_BYTES <= count; i += VEC_BYTES) {
        uint8x16_t values = vld1q_u8(in + i), mapped = vqtbl4q_u8(first, values);
        mapped = vqtbx4q_u8(mapped, second, veorq_u8(values, vdupq_n_u8(64)));
        mapped = vqtbx4q_u8(mapped, third, veorq_u8(values, vdupq_n_u8(128)));
        vst1q_u8(out + i, vqtbx4q_u8(mapped, fourth, veorq_u8(values, vdupq_n_u8(192))));
    }
    for (; i < count; i++)
        out[i] = table[in[i]];
}

#endif
