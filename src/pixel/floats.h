/* Casts from float32, for every device. Both round to nearest, ties to even. */
#ifndef PRONG_PIXEL_FLOATS_H
#define PRONG_PIXEL_FLOATS_H

#include "src/base/numbers.h"

#include <stdint.h>

ANY_DEVICE uint32_t float32_bits(float value)
{
    uint32_t bits;
    __builtin_memcpy(&bits, &value, sizeof bits);
    return bits;
}

/* For any value but a NaN. */
ANY_DEVICE uint16_t float16_bits(float value)
{
    const uint32_t infinite = 0x7C00, min_normal = 0x38800000, exponent_change = 0x38000000;
    uint32_t bits = float32_bits(value), size = bits & 0x7FFFFFFF;
    /* Adding a half leaves the last bit at 2^-24, so the addition does the rounding. */
    uint32_t subnormal = float32_bits(__builtin_fabsf(value) + 0.5f) - float32_bits(0.5f);
    uint32_t normal = (size - exponent_change + 0xFFF + (size >> 13 & 1)) >> 13;
    return (uint16_t)((bits >> 16 & 0x8000) |
                      (size < min_normal ? subnormal : MIN(normal, infinite)));
}

ANY_DEVICE uint16_t bfloat16_bits(float value)
{
    uint32_t bits = float32_bits(value);
    return (uint16_t)((bits + 0x7FFF + (bits >> 16 & 1)) >> 16);
}

#endif
