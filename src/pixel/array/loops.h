/* The kernels, as loops that compilers vectorise. Each isa's source defines its `transpose_block`,
 * includes this file, and so compiles them with its own flags. */
#ifndef PRONG_PIXEL_ARRAY_LOOPS_H
#define PRONG_PIXEL_ARRAY_LOOPS_H

#include "src/pixel/array/arithmetic.h"
#include "src/pixel/array/kernels.h"

#include <string.h>

#define ALWAYS_INLINE static inline __attribute__((always_inline))

/* out[i] = expression, in which `value` is element i of the input. */
#define EACH_ELEMENT(in_type, out_type, expression)                        \
    for (size_t i = 0; i < count; i++) {                                   \
        in_type value;                                                     \
        memcpy(&value, (const char *)in + i * sizeof value, sizeof value); \
        ((out_type *)out)[i] = (out_type)(expression);                     \
    }

static void swap_bytes(void *restrict out, const void *restrict in, size_t count, int bytes)
{
    if (bytes == 2) {
        EACH_ELEMENT(uint16_t, uint16_t, __builtin_bswap16(value))
    } else if (bytes == 4) {
        EACH_ELEMENT(uint32_t, uint32_t, __builtin_bswap32(value))
    } else {
        EACH_ELEMENT(uint64_t, uint64_t, __builtin_bswap64(value))
    }
}

/* Few processors convert 64-bit integers in vectors, and masks, which often have that type, hold
 * small numbers. */
static void convert_int64(float *restrict out, const void *restrict in, size_t count,
                          bool is_signed)
{
    uint64_t all = 0;
    EACH_ELEMENT(uint64_t, float, (all |= value, (int32_t)value))
    if (all > INT32_MAX && is_signed) {
        EACH_ELEMENT(int64_t, float, value)
    } else if (all > INT32_MAX) {
        EACH_ELEMENT(uint64_t, float, value)
    }
}

static void convert(float *restrict out, const void *restrict in, size_t count,
                    enum element_type type)
{
#define CONVERT(element, in_type, expression)    \
    case element:                                \
        EACH_ELEMENT(in_type, float, expression) \
        break;
    switch (type) {
        CONVERT(ELEMENT_UINT8, uint8_t, value)
        CONVERT(ELEMENT_INT8, int8_t, value)
        CONVERT(ELEMENT_UINT16, uint16_t, value)
        CONVERT(ELEMENT_INT16, int16_t, value)
        CONVERT(ELEMENT_UINT32, uint32_t, value)
        CONVERT(ELEMENT_INT32, int32_t, value)
        CONVERT(ELEMENT_FLOAT16, uint16_t, float_of_float16(value))
        CONVERT(ELEMENT_FLOAT64, double, value)
    case ELEMENT_FLOAT32:
        memcpy(out, in, count * sizeof *out);
        break;
    default:
        convert_int64(out, in, count, type == ELEMENT_INT64);
    }
#undef CONVERT
}

/* The input may come from memory, whose prefetching needs it read forwards. */
static void reverse(float *restrict out, const float *restrict in, size_t count)
{
    for (size_t i = 0; i < count; i++)
        out[count - 1 - i] = in[i];
}

ALWAYS_INLINE void transpose_each(float *restrict out, size_t out_stride, const float *restrict in,
                                  size_t in_stride, size_t rows, size_t columns)
{
    for (size_t row = 0; row < rows; row++)
        for (size_t column = 0; column < columns; column++)
            out[column * out_stride + row] = in[row * in_stride + column];
}

/* The last block of a side overlaps the one before. */
static void transpose(float *restrict out, size_t out_stride, const float *restrict in,
                      size_t in_stride, size_t rows, size_t columns)
{
#ifdef BLOCK_ROWS
    if (rows >= BLOCK_ROWS && columns >= BLOCK_COLUMNS) {
        for (size_t r = 0; r < rows; r += BLOCK_ROWS) {
            size_t row = MIN(r, rows - BLOCK_ROWS);
            for (size_t c = 0; c < columns; c += BLOCK_COLUMNS) {
                size_t column = MIN(c, columns - BLOCK_COLUMNS);
                transpose_block(out + column * out_stride + row, out_stride,
                                in + row * in_stride + column, in_stride);
            }
        }
        return;
    }
    /* Few channels, to or from channels last. */
    for (size_t column = 0; column < columns && (in_stride == 2 || in_stride == 3); column++)
        if (in_stride == 2)
            transpose_each(out + column * out_stride, 0, in + column, 2, rows, 1);
        else
            transpose_each(out + column * out_stride, 0, in + column, 3, rows, 1);
    if (in_stride == 2 || in_stride == 3)
        return;
    if (rows == 4 && out_stride == 4) {
        for (size_t column = 0; column < columns; column++)
            transpose_each(out + 4 * column, 0, in + column, in_stride, 4, 1);
        return;
    }
#endif
    transpose_each(out, out_stride, in, in_stride, rows, columns);
}

/* In one loop, the chain of dependent operations is so long that few values are in flight. Returns
 * false if some result is not finite, and so wrong. */
static bool try_log1p(float *restrict out, const float *restrict in, size_t count)
{
    enum { AT_ONCE = 256 };
    float k_log2[AT_ONCE], f[AT_ONCE], s[AT_ONCE];
    int are_finite = 1;
    for (size_t at = 0; at < count; at += AT_ONCE) {
        size_t length = MIN(count - at, AT_ONCE);
        for (size_t i = 0; i < length; i++) {
            struct log1p_terms terms = log1p_reduce(in[at + i]);
            k_log2[i] = terms.k_log2;
            f[i] = terms.f;
            s[i] = terms.s;
            are_finite &= log1p_is_finite(in[at + i]);
        }
        for (size_t i = 0; i < length; i++)
            out[at + i] = log1p_sum((struct log1p_terms){k_log2[i], f[i], s[i]});
    }
    return are_finite;
}

static void apply(float *restrict out, const float *restrict in, size_t count,
                  const struct value_op *op, const union array_word *parameters,
                  uint32_t noise_index)
{
    float a = parameters[0].value, b = parameters[1].value;
    uint32_t seed = op->seed;
    if (op->kind == VALUE_LOG1P && try_log1p(out, in, count))
        return;
#define APPLY(kind)                                                          \
    case kind:                                                               \
        for (size_t i = 0; i < count; i++)                                   \
            out[i] = apply_value_op(kind, in[i], a, b, seed, noise_index++); \
        break;
    switch (op->kind) {
        APPLY(VALUE_CLIP)
        APPLY(VALUE_LOG1P)
        APPLY(VALUE_GAIN)
        APPLY(VALUE_NOISE)
        APPLY(VALUE_REPLACE)
        APPLY(VALUE_REPLACE_NAN)
        APPLY(VALUE_NORMALIZE)
    }
#undef APPLY
}

static void weigh(float *restrict out, const float *restrict in, size_t count, size_t stride,
                  const union array_word *weights, int taps)
{
    float weight = weights[0].value;
    for (size_t i = 0; i < count; i++)
        out[i] = in[i] * weight;
    for (int t = 1; t < taps; t++) {
        in += stride;
        weight = weights[t].value;
        for (size_t i = 0; i < count; i++)
            out[i] += in[i] * weight;
    }
}

static bool store(void *restrict out, const float *restrict in, size_t count, enum stored_type type)
{
    int differs = 0;
    switch (type) {
    case STORED_FLOAT32:
        EACH_ELEMENT(float, uint32_t, stored_float32(value))
        break;
    case STORED_FLOAT16:
#ifdef HAS_FLOAT16_CAST
        out = store_whole_vectors_as_float16(out, in, count);
        in += count - count % CAST_LANES;
        count %= CAST_LANES;
#endif
        EACH_ELEMENT(float, uint16_t, stored_float16(value))
        break;
    case STORED_BFLOAT16:
        EACH_ELEMENT(float, uint16_t, stored_bfloat16(value))
        break;
    case STORED_UINT8:
        EACH_ELEMENT(float, uint8_t, stored_whole(value))
        break;
    case STORED_UINT16:
        EACH_ELEMENT(float, uint16_t,
                     (differs |= (float)stored_whole(value) != value, stored_whole(value)))
        break;
    }
    return !differs;
}

#define LOOP_KERNELS                                                                          \
    .swap_bytes = swap_bytes, .convert = convert, .reverse = reverse, .transpose = transpose, \
    .apply = apply, .weigh = weigh, .store = store

#endif
