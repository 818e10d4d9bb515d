#include "src/pixel/array/arithmetic.h"

#include <arm_neon.h>

#define BLOCK_ROWS 4
#define BLOCK_COLUMNS 4
#define HAS_FLOAT16_CAST

enum { CAST_LANES = 4 };

static inline void transpose_block(float *out, size_t out_stride, const float *in, size_t in_stride)
{
    float32x4x2_t even = vzipq_f32(vld1q_f32(in), vld1q_f32(in + 2 * in_stride));
    float32x4x2_t odd = vzipq_f32(vld1q_f32(in + in_stride), vld1q_f32(in + 3 * in_stride));
    for (size_t half = 0; half < 2; half++) {
        vst1q_f32(out + 2 * half * out_stride, vzip1q_f32(even.val[half], odd.val[half]));
        vst1q_f32(out + (2 * half + 1) * out_stride, vzip2q_f32(even.val[half], odd.val[half]));
    }
}

/* Returns the end of what it wrote. */
static inline void *store_whole_vectors_as_float16(uint16_t *out, const float *in, size_t count)
{
    float32x4_t nan = vreinterpretq_f32_u32(vdupq_n_u32(STORED_NAN));
    for (size_t i = 0; i + CAST_LANES <= count; i += CAST_LANES, out += CAST_LANES) {
        float32x4_t values = vld1q_f32(in + i);
        values = vbslq_f32(vceqq_f32(values, values), values, nan);
        vst1_u16(out, vreinterpret_u16_f16(vcvt_f16_f32(values)));
    }
    return out;
}

#include "src/pixel/array/loops.h"

const struct array_kernels array_kernels_neon = {LOOP_KERNELS};
