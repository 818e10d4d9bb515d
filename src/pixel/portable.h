/* Kernels that compilers vectorise well. Each isa's source includes this file, and so compiles them
 * with its own flags. */
#ifndef PRONG_PIXEL_PORTABLE_H
#define PRONG_PIXEL_PORTABLE_H

#include "src/pixel/floats.h"
#include "src/pixel/kernels.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#define ALWAYS_INLINE static inline __attribute__((always_inline))

ALWAYS_INLINE void fill_taps_for(struct tap_table *table, const struct pass_axis *axis,
                                 enum filter filter)
{
    double scale = axis_scale(axis), support = filter_support(filter, scale);
    double inverse_scale = 1.0 / MAX(scale, 1.0);
    int source_length = axis->source_length, stride = table->stride, longest = 0;
    for (int i = 0; i < stride; i++) {
        struct tap_window window =
            filter_window((table->start[i] + 0.5) * scale, support, source_length);
        longest = MAX(longest, window.end - window.start);
    }
    table->taps = ROUND_UP(longest, TAP_RUN);

    for (int group = 0; group < stride; group += TAP_GROUP) {
        double center[TAP_GROUP], sum[TAP_GROUP] = {0};
        int32_t start[TAP_GROUP], end[TAP_GROUP];
        for (int i = 0; i < TAP_GROUP; i++) {
            center[i] = (table->start[group + i] + 0.5) * scale;
            struct tap_window window = filter_window(center[i], support, source_length);
            table->start[group + i] = start[i] = window.start;
            end[i] = window.end;
        }
        for (int t = 0; t < longest; t++)
#pragma GCC unroll 1 /* unrolled, it is not vectorised */
            for (int i = 0; i < TAP_GROUP; i++) {
                double weight = filter_weight(filter, start[i] + t, center[i], inverse_scale);
                sum[i] += start[i] + t < end[i] ? weight : 0.0;
            }
        for (int t = 0; t < table->taps; t++) {
            int32_t *weights = table->weights + (ptrdiff_t)t * stride + group;
#pragma GCC unroll 1
            for (int i = 0; i < TAP_GROUP; i++) {
                double weight = filter_weight(filter, start[i] + t, center[i], inverse_scale);
                int32_t fixed = filter_fixed_weight(weight, sum[i]);
                weights[i] = fixed & -(start[i] + t < end[i]);
            }
        }
    }
}

static void fill_taps(struct tap_table *table, const struct pass_axis *axis, enum filter filter)
{
    if (filter == FILTER_BILINEAR)
        fill_taps_for(table, axis, FILTER_BILINEAR);
    else if (filter == FILTER_BICUBIC)
        fill_taps_for(table, axis, FILTER_BICUBIC);
    else if (filter == FILTER_LANCZOS)
        fill_taps_for(table, axis, FILTER_LANCZOS);
    else
        fill_taps_for(table, axis, filter == FILTER_BOX ? FILTER_BOX : FILTER_HAMMING);
}

static void split_rgb(uint8_t *restrict red, uint8_t *restrict green, uint8_t *restrict blue,
                      const uint8_t *restrict in, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        red[i] = in[3 * i];
        green[i] = in[3 * i + 1];
        blue[i] = in[3 * i + 2];
    }
}

static void merge_rgb(uint8_t *restrict out, const uint8_t *red, const uint8_t *green,
                      const uint8_t *blue, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        out[3 * i] = red[i];
        out[3 * i + 1] = green[i];
        out[3 * i + 2] = blue[i];
    }
}

static void cast_floats_to_16(uint16_t *restrict out, const float *restrict in, size_t count,
                              bool to_bfloat)
{
    for (size_t i = 0; to_bfloat && i < count; i++)
        out[i] = bfloat16_bits(in[i]);
    for (size_t i = 0; !to_bfloat && i < count; i++)
        out[i] = float16_bits(in[i]);
}

static uint64_t hash(const void *bytes, size_t size)
{
    return XXH3_64bits(bytes, size);
}

#ifdef __AVX512BW__
enum { WIDE_MERGE_IS_SLOWER = 1 }; /* than AVX2's, as measured */
#else
enum { WIDE_MERGE_IS_SLOWER = 0 };
#endif

static void add_portable(struct kernels *kernels)
{
    kernels->fill_taps = fill_taps;
    kernels->split_rgb = split_rgb;
    if (!WIDE_MERGE_IS_SLOWER)
        kernels->merge_rgb = merge_rgb;
    kernels->cast_floats_to_16 = cast_floats_to_16;
    kernels->hash = hash;
}

#endif
