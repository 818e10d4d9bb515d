/* The bits of a float32, and casts to float16 and bfloat16, for every device. The casts round to
 * nearest, ties to even. */
#ifndef PRONG_PIXEL_FLOATS_H
#define PRONG_PIXEL_FLOATS_H

#include "src/base/numbers.h"

#include <stdint.h>

ANY_DEVICE uint32_t bits_of_float(float value)
{
    uint32_t bits;
    __builtin_memcpy(&bits, &value, sizeof bits);
    return bits;
}

ANY_DEVICE float float_of_bits(uint32_t bits)
{
    float value;
    __builtin_memcpy(&value, &bits, sizeof value);
    return value;
}

/* For any value but a NaN. */
ANY_DEVICE uint16_t float16_bits(float value)
{
    const uint32_t infinite = 0x7C00, min_normal = 0x38800000, exponent_change = 0x38000000;
    uint32_t bits = bits_of_float(value), magnitude = bits & 0x7FFFFFFF;
    /* Adding a half leaves the last bit at 2^-24, so the addition does the rounding. */
    uint32_t subnormal = bits_of_float(__builtin_fabsf(value) + 0.5f) - bits_of_float(0.5f);
    uint32_t normal = (magnitude - exponent_change + 0xFFF + (magnitude >> 13 & 1)) >> 13;
    return (uint16_t)((bits >> 16 & 0x8000) |
                      (magnitude < min_normal ? subnormal : MIN(normal, infinite)));
}

ANY_DEVICE uint16_t bfloat16_bits(float value)
{
    uint32_t bits = bits_of_float(value);
    return (uint16_t)((bits + 0x7FFF + (bits >> 16 & 1)) >> 16);
}

#endif
