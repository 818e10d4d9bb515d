/* The few vector operations of a convolution, for the instruction set that the including file is
 * compiled for. A lane is one pixel, and its word holds one float or TAPS_IN_WORD int8 values. */
#ifndef PRONG_PIXEL_CONVOLVE_LANES_H
#define PRONG_PIXEL_CONVOLVE_LANES_H

#include <stdint.h>
#include <string.h>

#ifdef ROLLED_TILES
#define ALWAYS_INLINE static inline
#define UNROLL
#else
#define ALWAYS_INLINE static inline __attribute__((always_inline))
#define UNROLL _Pragma("GCC unroll 16")
#endif

#ifdef __aarch64__
#include <arm_neon.h>
enum { LANES = 4, REGISTERS = 32 };
#elif defined(__AVX512BW__)
#include <immintrin.h>
enum { LANES = 16, REGISTERS = 32 };
#define X86(name) _mm512_##name
typedef __m512i x86_integers;
#else
#include <immintrin.h>
enum { LANES = 8, REGISTERS = 16 };
#define X86(name) _mm256_##name
typedef __m256i x86_integers;
#endif

#ifdef __AVX512VNNI__
/* VNNI's dot product takes unsigned inputs, so an offset is added to them. */
enum { TAPS_IN_WORD = 4, INT8_INPUT_OFFSET = 128 };
#else
enum { TAPS_IN_WORD = 2, INT8_INPUT_OFFSET = 0 };
#endif

/* A cast between the two keeps the bits. */
typedef float floats __attribute__((vector_size(4 * LANES)));
typedef int32_t integers __attribute__((vector_size(4 * LANES)));

ALWAYS_INLINE floats load(const void *from)
{
    floats value;
    memcpy(&value, from, sizeof value);
    return value;
}

ALWAYS_INLINE void store(void *to, floats value)
{
    memcpy(to, &value, sizeof value);
}

ALWAYS_INLINE void store_part(float *to, floats value, int count)
{
#ifdef __AVX512BW__
    _mm512_mask_storeu_ps(to, (__mmask16)((1U << count) - 1), value);
#else
    float lanes[LANES];
    store(lanes, value);
    for (int i = 0; i < LANES; i++)
        if (i < count)
            to[i] = lanes[i];
#endif
}

ALWAYS_INLINE floats splat(const void *from)
{
    int32_t word;
    memcpy(&word, from, sizeof word);
    return (floats)((integers){0} + word);
}

#ifdef __aarch64__

ALWAYS_INLINE floats add_product(floats sum, floats a, floats b)
{
    return vfmaq_f32(sum, a, b);
}

ALWAYS_INLINE integers add_int8_products(integers sum, floats inputs, floats weights)
{
    return vpadalq_s16(sum, vmulq_s16((int16x8_t)inputs, (int16x8_t)weights));
}

ALWAYS_INLINE floats integers_to_floats(integers values)
{
    return vcvtq_f32_s32(values);
}

ALWAYS_INLINE floats even_lanes(floats low, floats high)
{
    return vuzp1q_f32(low, high);
}

#else

ALWAYS_INLINE floats add_product(floats sum, floats a, floats b)
{
    return X86(fmadd_ps)(a, b, sum);
}

ALWAYS_INLINE integers add_int8_products(integers sum, floats inputs, floats weights)
{
#ifdef __AVX512VNNI__
    return (integers)_mm512_dpbusd_epi32((__m512i)sum, (__m512i)inputs, (__m512i)weights);
#else
    x86_integers products = X86(madd_epi16)((x86_integers)inputs, (x86_integers)weights);
    return sum + (integers)products;
#endif
}

ALWAYS_INLINE floats integers_to_floats(integers values)
{
    return X86(cvtepi32_ps)((x86_integers)values);
}

ALWAYS_INLINE floats even_lanes(floats low, floats high)
{
#ifdef __AVX512BW__
    const integers even = {0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30};
    return _mm512_permutex2var_ps(low, (__m512i)even, high);
#else
    return (floats)_mm256_permute4x64_pd((__m256d)_mm256_shuffle_ps(low, high, 0x88), 0xD8);
#endif
}

#endif

#endif
