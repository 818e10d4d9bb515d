/* What the float path does to one value, for every device. It uses only operations whose rounding
 * IEEE 754 defines exactly. */
#ifndef PRONG_PIXEL_ARRAY_ARITHMETIC_H
#define PRONG_PIXEL_ARRAY_ARITHMETIC_H

#include "src/pixel/array/pass.h"
#include "src/pixel/floats.h"
#include "src/pixel/noise.h"

/* Processors disagree on the bits of a NaN that they compute, so every NaN is stored as this. */
enum { STORED_NAN = 0x7FC00000, STORED_FLOAT16_NAN = 0x7E00 };

ANY_DEVICE float float_of_float16(uint16_t bits)
{
    uint32_t magnitude = bits & 0x7FFFu, shifted = magnitude << 13;
    uint32_t subnormal = bits_of_float((float)(int32_t)magnitude * (1.0f / 16777216));
    uint32_t normal = shifted + (magnitude >= 0x7C00 ? 0x70000000 : 0x38000000);
    return float_of_bits((uint32_t)(bits & 0x8000) << 16 |
                         (magnitude < 0x400 ? subnormal : normal));
}

/* log1p writes 1 + x as 2^k (1 + f), without ever rounding 1 + x into f. Then log(1 + f) is twice
 * the inverse tanh of s = f / (2 + f), whose series is arranged so that f itself leads it. */
struct log1p_terms {
    float k_log2, f, s;
};

ANY_DEVICE struct log1p_terms log1p_reduce(float x)
{
    uint32_t exponent = (bits_of_float(x + 1.0f) - 0x3F3504F3u) & 0xFF800000u;
    /* 2^-k itself would not be a normal number for the largest x. */
    float four_times_scale = float_of_bits(bits_of_float(4.0f) - exponent);
    float f = float_of_bits(bits_of_float(x) - exponent) + (four_times_scale * 0.25f - 1.0f);
    struct log1p_terms terms = {(float)(int32_t)exponent * (0.69314718f / 8388608), f,
                                f / (2.0f + f)};
    return terms;
}

ANY_DEVICE float log1p_sum(struct log1p_terms terms)
{
    float ss = terms.s * terms.s;
    float series = ss * (0.66666776f + ss * (0.39977542f + ss * 0.29871727f));
    return (terms.f - terms.s * (terms.f - series)) + terms.k_log2;
}

ANY_DEVICE int log1p_is_finite(float x)
{
    return (x > -1.0f) & (x < INFINITY);
}

ANY_DEVICE float log1p_of_float(float x)
{
    float special = x == -1.0f ? -INFINITY : x > 0 ? x : float_of_bits(STORED_NAN);
    return log1p_is_finite(x) ? log1p_sum(log1p_reduce(x)) : special;
}

ANY_DEVICE float apply_value_op(enum value_op_kind kind, float value, float a, float b,
                                uint32_t seed, uint32_t noise_index)
{
    switch (kind) {
    case VALUE_CLIP:
        value = value < a ? a : value;
        return value > b ? b : value;
    case VALUE_LOG1P:
        return log1p_of_float(value);
    case VALUE_GAIN:
        return value * a;
    case VALUE_NOISE:
        return value + (a + noise_at(seed, noise_index) * b);
    case VALUE_REPLACE:
        return value == a ? b : value;
    case VALUE_REPLACE_NAN:
        return __builtin_isnan(value) ? b : value;
    default:
        return (value - a) / b;
    }
}

ANY_DEVICE uint32_t stored_float32(float value)
{
    return __builtin_isnan(value) ? (uint32_t)STORED_NAN : bits_of_float(value);
}

ANY_DEVICE uint16_t stored_float16(float value)
{
    return __builtin_isnan(value) ? (uint16_t)STORED_FLOAT16_NAN : float16_bits(value);
}

ANY_DEVICE uint16_t stored_bfloat16(float value)
{
    return bfloat16_bits(float_of_bits(stored_float32(value)));
}

/* The nearest below, from 0 to 65535. A NaN gives 0. */
ANY_DEVICE int32_t stored_whole(float value)
{
    value = value > 0.0f ? value : 0.0f;
    return (int32_t)(value < 65535.0f ? value : 65535.0f);
}

#endif
