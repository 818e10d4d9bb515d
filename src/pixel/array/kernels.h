/* The CPU kernels of the float path. Each works on one line of values, which is short enough to
 * stay in the first cache. None reads or writes past its count, and inputs never overlap outputs.
 * Every instruction set (isa) gives the same bytes. */
#ifndef PRONG_PIXEL_ARRAY_KERNELS_H
#define PRONG_PIXEL_ARRAY_KERNELS_H

#include "src/pixel/array/pass.h"

struct kernels;

struct array_kernels {
    /* These two accept an input with no alignment. */
    void (*swap_bytes)(void *out, const void *in, size_t count, int bytes);
    void (*convert)(float *out, const void *in, size_t count, enum element_type type);

    void (*reverse)(float *out, const float *in, size_t count);
    /* out[column * out_stride + row] = in[row * in_stride + column]. */
    void (*transpose)(float *out, size_t out_stride, const float *in, size_t in_stride, size_t rows,
                      size_t columns);
    /* `parameters` are the channel's two, and `noise_index` is that of the first value. */
    void (*apply)(float *out, const float *in, size_t count, const struct value_op *op,
                  const union array_word *parameters, uint32_t noise_index);
    /* out[i] is the sum, in order, of in[t * stride + i] * weights[t]. */
    void (*weigh)(float *out, const float *in, size_t count, size_t stride,
                  const union array_word *weights, int taps);
    /* Returns false if the type is uint16, and a value does not fit it. */
    bool (*store)(void *out, const float *in, size_t count, enum stored_type type);

    /* memcpy past the caches, or NULL. Other threads may read the copy after `end_streaming`. */
    void (*stream)(void *out, const void *in, size_t bytes);
    /* The same with a store as float32 and, unless they are NULL, the parameters of a
     * VALUE_NORMALIZE before it. The divisions then take no time beside the writes. */
    void (*stream_floats)(float *out, const float *in, size_t count,
                          const union array_word *normalize);
    void (*end_streaming)(void);
};

extern const struct array_kernels array_kernels_plain, array_kernels_avx2, array_kernels_avx512,
    array_kernels_neon;

/* Those of the same isa. */
const struct array_kernels *array_kernels_for(const struct kernels *kernels);

#endif
