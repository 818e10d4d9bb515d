/* One spelling for AVX2 and AVX-512, so that each kernel is written once. The compiler's flags
 * choose the width. ICELAKE adds VBMI, VBMI2 and VNNI, which Zen 4 has too. */
#ifndef PRONG_PIXEL_X86_VECTOR_H
#define PRONG_PIXEL_X86_VECTOR_H

#include "src/pixel/portable.h"

#include <immintrin.h>

/* With a sanitizer's checks in them, unrolled loops take minutes to compile. */
#ifdef PRONG_SANITIZED
#define UNROLL _Pragma("GCC unroll 1")
#else
#define UNROLL _Pragma("GCC unroll 16")
#endif

#ifdef __AVX512BW__
typedef __m512i vec;
#define V(name) _mm512_##name
#define V_BITS(name) _mm512_##name##_si512
#else
typedef __m256i vec;
#define V(name) _mm256_##name
#define V_BITS(name) _mm256_##name##_si256
#endif

#ifdef __AVX512VNNI__
#define ICELAKE 1
#endif

enum { VEC_BYTES = sizeof(vec), VEC_LANES = sizeof(vec) / sizeof(int32_t) };

ALWAYS_INLINE vec load(const void *from)
{
    return V_BITS(loadu)((const vec *)from);
}

ALWAYS_INLINE void store(void *to, vec value)
{
    V_BITS(storeu)((vec *)to, value);
}

/* For output that is often a segment's, and so in no cache. The processor's own prefetcher stops at
 * the end of each page. */
ALWAYS_INLINE void store_and_prefetch(uint8_t *to, vec value)
{
    enum { BYTES_AHEAD = 4096, TO_LEVEL_2 = 2 };
    /* NOLINTNEXTLINE(performance-no-int-to-ptr): it may lie past the output */
    __builtin_prefetch((const void *)((uintptr_t)to + BYTES_AHEAD), 0, TO_LEVEL_2);
    store(to, value);
}

ALWAYS_INLINE vec splat_pair(int low, int high)
{
    return V(set1_epi32)((int32_t)((uint32_t)high << 16 | (uint16_t)low));
}

/* sum + a.low * b.low + a.high * b.high in each 32-bit lane. */
ALWAYS_INLINE vec add_products(vec sum, vec a, vec b)
{
#ifdef ICELAKE
    return _mm512_dpwssd_epi32(sum, a, b);
#else
    return V(add_epi32)(sum, V(madd_epi16)(a, b));
#endif
}

#ifdef __AVX512BW__

ALWAYS_INLINE vec load_bytes_as_16(const uint8_t *from)
{
    return _mm512_cvtepu8_epi16(_mm256_loadu_si256((const __m256i *)from));
}

ALWAYS_INLINE vec load_bytes_as_32(const uint8_t *from)
{
    return _mm512_cvtepu8_epi32(_mm_loadu_si128((const __m128i *)from));
}

/* In each 32-bit lane, the low half of `low` and the high half of `high`. */
ALWAYS_INLINE vec blend_halves(vec low, vec high)
{
    return _mm512_mask_blend_epi16(0xAAAAAAAA, low, high);
}

/* In each 32-bit lane, the high half of `low` and the high half of `high`. */
ALWAYS_INLINE vec join_high_halves(vec low, vec high)
{
    const vec high_bytes = _mm512_set4_epi32(0x0F0E, 0x0B0A, 0x0706, 0x0302);
    return _mm512_mask_shuffle_epi8(high, 0x3333333333333333, low, high_bytes);
}

ALWAYS_INLINE vec running_sum(vec v)
{
    const vec zero = _mm512_setzero_si512();
    v = _mm512_add_epi32(v, _mm512_alignr_epi32(v, zero, 15));
    v = _mm512_add_epi32(v, _mm512_alignr_epi32(v, zero, 14));
    v = _mm512_add_epi32(v, _mm512_alignr_epi32(v, zero, 12));
    return _mm512_add_epi32(v, _mm512_alignr_epi32(v, zero, 8));
}

ALWAYS_INLINE vec splat_last(vec v)
{
    return _mm512_permutexvar_epi32(_mm512_set1_epi32(VEC_LANES - 1), v);
}

ALWAYS_INLINE bool any_greater(vec a, vec b)
{
    return _mm512_cmpgt_epi32_mask(a, b) != 0;
}

/* Loads each 128 bits separately: from + offsets[0], from + offsets[stride], and so on. */
ALWAYS_INLINE vec load_apart(const uint8_t *from, const int32_t *offsets, ptrdiff_t stride)
{
    vec v = _mm512_castsi128_si512(_mm_loadu_si128((const __m128i *)(from + offsets[0])));
    v = _mm512_inserti32x4(v, _mm_loadu_si128((const __m128i *)(from + offsets[stride])), 1);
    v = _mm512_inserti32x4(v, _mm_loadu_si128((const __m128i *)(from + offsets[2 * stride])), 2);
    return _mm512_inserti32x4(v, _mm_loadu_si128((const __m128i *)(from + offsets[3 * stride])), 3);
}

#else

ALWAYS_INLINE vec load_bytes_as_16(const uint8_t *from)
{
    return _mm256_cvtepu8_epi16(_mm_loadu_si128((const __m128i *)from));
}

ALWAYS_INLINE vec load_bytes_as_32(const uint8_t *from)
{
    return _mm256_cvtepu8_epi32(_mm_loadl_epi64((const __m128i *)from));
}

ALWAYS_INLINE vec blend_halves(vec low, vec high)
{
    return _mm256_blend_epi16(low, high, 0xAA);
}

ALWAYS_INLINE vec join_high_halves(vec low, vec high)
{
    return blend_halves(_mm256_srli_epi32(low, 16), high);
}

ALWAYS_INLINE vec running_sum(vec v)
{
    v = _mm256_add_epi32(v, _mm256_slli_si256(v, 4));
    v = _mm256_add_epi32(v, _mm256_slli_si256(v, 8));
    return _mm256_add_epi32(v, _mm256_shuffle_epi32(_mm256_permute2x128_si256(v, v, 0x08), 0xFF));
}

ALWAYS_INLINE vec splat_last(vec v)
{
    return _mm256_permutevar8x32_epi32(v, _mm256_set1_epi32(VEC_LANES - 1));
}

ALWAYS_INLINE bool any_greater(vec a, vec b)
{
    return _mm256_movemask_epi8(_mm256_cmpgt_epi32(a, b)) != 0;
}

ALWAYS_INLINE vec load_apart(const uint8_t *from, const int32_t *offsets, ptrdiff_t stride)
{
    return _mm256_loadu2_m128i((const __m128i *)(from + offsets[stride]),
                               (const __m128i *)(from + offsets[0]));
}

#endif

#endif
