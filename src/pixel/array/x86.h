/* What compilers do not find for themselves on x86. Every processor with AVX2 has F16C. */
#ifndef PRONG_PIXEL_ARRAY_X86_H
#define PRONG_PIXEL_ARRAY_X86_H

#include "src/pixel/array/arithmetic.h"

#include <immintrin.h>
#include <string.h>

#define BLOCK_ROWS 8
#define BLOCK_COLUMNS 4
#define HAS_FLOAT16_CAST

enum { CAST_LANES = 8, CACHE_LINE = 64 };

/* The loads put rows 4 to 7 in the upper halves, so no shuffle crosses a half. */
static inline void transpose_block(float *out, size_t out_stride, const float *in, size_t in_stride)
{
    __m256 row[4];
    for (size_t i = 0; i < 4; i++)
        row[i] = _mm256_insertf128_ps(_mm256_castps128_ps256(_mm_loadu_ps(in + i * in_stride)),
                                      _mm_loadu_ps(in + (i + 4) * in_stride), 1);
    __m256 low[2] = {_mm256_unpacklo_ps(row[0], row[1]), _mm256_unpacklo_ps(row[2], row[3])};
    __m256 high[2] = {_mm256_unpackhi_ps(row[0], row[1]), _mm256_unpackhi_ps(row[2], row[3])};
    _mm256_storeu_ps(out, _mm256_shuffle_ps(low[0], low[1], 0x44));
    _mm256_storeu_ps(out + out_stride, _mm256_shuffle_ps(low[0], low[1], 0xEE));
    _mm256_storeu_ps(out + 2 * out_stride, _mm256_shuffle_ps(high[0], high[1], 0x44));
    _mm256_storeu_ps(out + 3 * out_stride, _mm256_shuffle_ps(high[0], high[1], 0xEE));
}

static inline __m256 with_stored_nan(__m256 values)
{
    return _mm256_blendv_ps(values, _mm256_castsi256_ps(_mm256_set1_epi32(STORED_NAN)),
                            _mm256_cmp_ps(values, values, _CMP_UNORD_Q));
}

/* Returns the end of what it wrote. */
static inline void *store_whole_vectors_as_float16(uint16_t *out, const float *in, size_t count)
{
    for (size_t i = 0; i + CAST_LANES <= count; i += CAST_LANES, out += CAST_LANES) {
        __m256 values = with_stored_nan(_mm256_loadu_ps(in + i));
        _mm_storeu_si128((__m128i *)out, _mm256_cvtps_ph(values, _MM_FROUND_TO_NEAREST_INT));
    }
    return out;
}

#include "src/pixel/array/loops.h"

/* Only whole cache lines bypass the cache, since a part of one would cost a read of the rest. */
static void stream(void *out, const void *in, size_t bytes)
{
    char *to = out;
    const char *from = in;
    size_t at = MIN(-(uintptr_t)to % CACHE_LINE, bytes);
    if (at)
        memcpy(to, from, at);
    for (; at + CACHE_LINE <= bytes; at += CACHE_LINE)
        for (size_t half = at; half < at + CACHE_LINE; half += sizeof(__m256i))
            _mm256_stream_si256((__m256i *)(to + half),
                                _mm256_loadu_si256((const __m256i *)(from + half)));
    if (at < bytes)
        memcpy(to + at, from + at, bytes - at);
}

/* For less than a cache line. */
static void store_few_floats(float *out, const float *in, size_t count,
                             const union array_word *normalize)
{
    static const struct value_op op = {VALUE_NORMALIZE};
    float normalized[CACHE_LINE / sizeof(float)];
    if (normalize)
        apply(normalized, in, count, &op, normalize, 0);
    store(out, normalize ? normalized : in, count, STORED_FLOAT32);
}

static void stream_floats(float *out, const float *in, size_t count,
                          const union array_word *normalize)
{
    enum { LINE = CACHE_LINE / sizeof(float), LANES = sizeof(__m256) / sizeof(float) };
    __m256 mean = _mm256_set1_ps(normalize ? normalize[0].value : 0);
    __m256 std = _mm256_set1_ps(normalize ? normalize[1].value : 1);
    size_t at = MIN(-(uintptr_t)out % CACHE_LINE / sizeof *out, count);
    if (at)
        store_few_floats(out, in, at, normalize);
    for (; at + LINE <= count; at += LINE)
        for (size_t half = 0; half < LINE; half += LANES) {
            __m256 values = _mm256_loadu_ps(in + at + half);
            if (normalize)
                values = _mm256_div_ps(_mm256_sub_ps(values, mean), std);
            _mm256_stream_ps(out + at + half, with_stored_nan(values));
        }
    if (at < count)
        store_few_floats(out + at, in + at, count - at, normalize);
}

static void end_streaming(void)
{
    _mm_sfence();
}

#define X86_KERNELS \
    LOOP_KERNELS, .stream = stream, .stream_floats = stream_floats, .end_streaming = end_streaming

#endif
