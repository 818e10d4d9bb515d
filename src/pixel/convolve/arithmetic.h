/* The parameter record of a convolution, and the arithmetic that every device keeps to.
 *
 * An output is a sum of `convolution_terms` products. Term k is that of input channel c of the
 * output's group, kernel row i and kernel column j, where k = (c * y.kernel + i) * x.kernel + j:
 * torch's order of weights. Inputs outside the image are 0.
 *
 *   fp32, fp16, bf16:  sum = bias
 *                      for k = 0, 1, ...: sum = fmaf(round_to(precision, input), weight, sum)
 *                      output = float_output(sum)
 *   int8:              sum of int8_value(input) * int8 weight, in 32 bits and in any order
 *                      output = int8_output(sum, scale, bias)
 *
 * Every value is finite, so a term with a zero in it can change only the sign of a zero sum, which
 * the outputs drop. A device may therefore skip such terms, or add more to fill a tile. It must
 * not flush subnormal numbers, split a float sum, or use matrix units for floats. */
#ifndef PRONG_PIXEL_CONVOLVE_ARITHMETIC_H
#define PRONG_PIXEL_CONVOLVE_ARITHMETIC_H

#include "src/base/numbers.h"
#include "src/pixel/floats.h"

#include <stdint.h>

enum precision { PRECISION_FP32, PRECISION_FP16, PRECISION_BF16, PRECISION_INT8, PRECISION_COUNT };

enum { INT8_MAX_VALUE = 127 };

struct convolution_axis {
    int32_t kernel, stride, dilation;
    int32_t before, after; /* the padding */
};

struct convolution_shape {
    struct convolution_axis x, y;
    int32_t in_channels, out_channels, groups;
    enum precision precision;
    float int8_per_unit; /* what an input is multiplied by to quantise it */
};

ANY_DEVICE int convolution_terms(const struct convolution_shape *shape)
{
    return shape->in_channels / shape->groups * shape->y.kernel * shape->x.kernel;
}

/* The kernel's length with dilation: from the first input of an output to its last. */
ANY_DEVICE int convolution_dilated_kernel(const struct convolution_axis *axis)
{
    return (axis->kernel - 1) * axis->dilation + 1;
}

/* The length of the output. With its padding, the input must be at least as long as the dilated
 * kernel. */
ANY_DEVICE int convolution_length(const struct convolution_axis *axis, int input_length)
{
    return (input_length + axis->before + axis->after - convolution_dilated_kernel(axis)) /
               axis->stride +
           1;
}

/* The input under a tap of an output. It may lie outside the image. */
ANY_DEVICE int convolution_source(const struct convolution_axis *axis, int output, int tap)
{
    return output * axis->stride + tap * axis->dilation - axis->before;
}

/* The nearest float16, ties to even, of a value within its range. Adding 2^13 times the value's
 * power of two pushes out the bits that float16 lacks. */
ANY_DEVICE float round_to_fp16(float value)
{
    uint32_t bits = bits_of_float(value), sign = bits & 0x80000000U, exponent = bits & 0x7F800000U;
    float shifter = float_of_bits(MAX(exponent, (127U - 14) << 23) + (13U << 23));
    return float_of_bits(bits_of_float((float_of_bits(bits ^ sign) + shifter) - shifter) | sign);
}

ANY_DEVICE float round_to_bf16(float value)
{
    uint32_t bits = bits_of_float(value);
    return float_of_bits((bits + 0x7FFF + (bits >> 16 & 1)) & 0xFFFF0000U);
}

ANY_DEVICE float round_to(enum precision precision, float value)
{
    if (precision == PRECISION_FP16)
        return round_to_fp16(value);
    return precision == PRECISION_BF16 ? round_to_bf16(value) : value;
}

ANY_DEVICE float float_output(float sum)
{
    return sum + 0.0F;
}

/* Quantises to the nearest int8 value, ties to even. The clamp also keeps the product from fusing
 * with the sum. */
ANY_DEVICE int32_t int8_value(float value, float int8_per_unit)
{
    const float max = INT8_MAX_VALUE, shifter = 12582912.0F; /* 1.5 * 2^23 */
    float scaled = value * int8_per_unit;
    scaled = scaled < max ? scaled : max;
    scaled = scaled > -max ? scaled : -max;
    return (int32_t)bits_of_float(scaled + shifter) - (int32_t)bits_of_float(shifter);
}

ANY_DEVICE float int8_output(int32_t sum, float scale, float bias)
{
    return float_output(__builtin_fmaf((float)sum, scale, bias));
}

#endif
