/* Lays out the input of a band of output rows as im2col does, so that one term of neighbouring
 * pixels is one vector. For the band's vector v it is at `words + offsets[term] + v *
 * vector_stride`. The copy does all rounding, padding and striding, which leaves a plain matrix
 * product.
 *
 * Each kernel column has planes of its own. Kernel rows that read the same input rows share one.
 * Where none do, as in a patch embedding, all terms of a vector lie together instead
 * (`is_by_vector`), which the processor prefetches better. */
#ifndef PRONG_PIXEL_CONVOLVE_BAND_H
#define PRONG_PIXEL_CONVOLVE_BAND_H

#include "src/pixel/convolve/convolution.h"
#include "src/pixel/convolve/lanes.h"

/* A band stays in the second-level cache. It is larger where the weights are many, since each band
 * reads them all. */
enum { MIN_BAND_BYTES = 192 << 10, MAX_BAND_BYTES = 768 << 10, WORDS_IN_CACHE_LINE = 16 };

struct band {
    const struct convolution_shape *shape;
    struct extent in, out;
    int channels;              /* of a group */
    int taps_in_word, columns; /* a kernel row is `columns` words */
    int terms;                 /* in words */
    int max_rows;
    /* Kernel row i + period reads the planes of row i, `shift` rows further down. */
    int period, shift;
    bool is_by_vector;
    ptrdiff_t plane_words, vector_stride, line_words;
    ptrdiff_t *offsets;
    uint32_t *line, *packed_line, *words;
};

static int gcd(int a, int b)
{
    return b ? gcd(b, a % b) : a;
}

static int plane_rows(const struct band *band, int plane, int output_rows)
{
    return output_rows + (band->shape->y.kernel - 1 - plane) / band->period * band->shift;
}

static void choose_rows(struct band *band)
{
    const struct convolution_shape *shape = band->shape;
    int divisor = gcd(shape->y.stride, shape->y.dilation);
    band->period = MIN(shape->y.stride / divisor, shape->y.kernel);
    band->shift = shape->y.dilation / divisor;
    int64_t weight_bytes = 4LL * band->terms * (shape->out_channels / shape->groups);
    int64_t row_bytes = 4LL * band->channels * band->period * band->columns * band->out.width;
    int rows = (int)MAX(CLAMP(weight_bytes, MIN_BAND_BYTES, MAX_BAND_BYTES) / row_bytes, 1);
    band->max_rows = DIVIDE_UP(band->out.height, DIVIDE_UP(band->out.height, rows));
    if (band->shift > band->max_rows) /* shared planes would hold rows that nothing reads */
        band->period = shape->y.kernel;
}

static ptrdiff_t plane_start(const struct band *band, int channel, int plane, int column)
{
    return (((ptrdiff_t)channel * band->period + plane) * band->columns + column) *
           band->plane_words;
}

static int band_open(struct band *band, const struct convolution_shape *shape, struct extent in,
                     struct buffer *scratch, struct prong_error *err)
{
    const struct convolution_axis *x = &shape->x, *y = &shape->y;
    *band =
        (struct band){.shape = shape,
                      .in = in,
                      .out = {convolution_length(x, in.width), convolution_length(y, in.height)},
                      .channels = shape->in_channels / shape->groups,
                      .taps_in_word = shape->precision == PRECISION_INT8 ? TAPS_IN_WORD : 1};
    band->columns = DIVIDE_UP(x->kernel, band->taps_in_word);
    band->terms = band->channels * y->kernel * band->columns;
    choose_rows(band);

    /* Rows are copied and read in whole vectors. An odd number of cache lines spreads the planes
     * over the cache's sets. */
    ptrdiff_t used = (ptrdiff_t)plane_rows(band, 0, band->max_rows) * band->out.width + LANES;
    band->plane_words = (DIVIDE_UP(used, WORDS_IN_CACHE_LINE) | 1) * WORDS_IN_CACHE_LINE;
    band->vector_stride = LANES;
    size_t band_words = (size_t)plane_start(band, band->channels, 0, 0);
    /* Shorter strides are copied with vectors, into planes. */
    band->is_by_vector = band->period == y->kernel && x->stride > 2;
    if (band->is_by_vector) {
        band->plane_words = LANES;
        band->vector_stride = (ptrdiff_t)band->terms * LANES + WORDS_IN_CACHE_LINE;
        band_words = band->vector_stride * DIVIDE_UP(band->max_rows * band->out.width, LANES);
    }
    band->line_words = ROUND_UP(x->before + in.width + x->after +
                                    (band->taps_in_word - 1) * x->dilation + 2 * LANES,
                                WORDS_IN_CACHE_LINE);
    size_t offset_bytes = ROUND_UP(band->terms * sizeof(ptrdiff_t), BUFFER_ALIGNMENT);
    size_t word_count = 2 * band->line_words + band_words;
    if (buffer_reserve(scratch, offset_bytes + 4 * word_count, err) < 0)
        return -1;
    band->offsets = (ptrdiff_t *)scratch->data;
    band->line = (uint32_t *)(scratch->data + offset_bytes);
    band->packed_line = band->line + band->line_words;
    band->words = band->packed_line + band->line_words;
    memset(band->line, 0, 8 * band->line_words);

    ptrdiff_t *offset = band->offsets;
    for (int c = 0; c < band->channels; c++)
        for (int i = 0; i < y->kernel; i++)
            for (int j = 0; j < band->columns; j++)
                *offset++ = plane_start(band, c, i % band->period, j) +
                            (ptrdiff_t)(i / band->period) * band->shift * band->out.width;
    return 0;
}

static void round_line(uint32_t *restrict to, const float *restrict from, int count,
                       const struct convolution_shape *shape)
{
    float int8_per_unit = shape->int8_per_unit;
    if (shape->precision == PRECISION_FP16)
        for (int i = 0; i < count; i++)
            to[i] = bits_of_float(round_to_fp16(from[i]));
    else if (shape->precision == PRECISION_BF16)
        for (int i = 0; i < count; i++)
            to[i] = bits_of_float(round_to_bf16(from[i]));
    else if (shape->precision == PRECISION_INT8)
        for (int i = 0; i < count; i++)
            to[i] = (uint32_t)int8_value(from[i], int8_per_unit);
    else
        memcpy(to, from, count * sizeof *to);
}

static void pack_int8(uint32_t *restrict to, const uint32_t *restrict values, int count,
                      int dilation)
{
    enum { BITS = 32 / TAPS_IN_WORD };
    for (int i = 0; i < count; i++) {
        uint32_t word = 0;
        UNROLL
        for (int t = 0; t < TAPS_IN_WORD; t++)
            word |= ((values[i + t * dilation] + INT8_INPUT_OFFSET) & ((1U << BITS) - 1))
                    << t * BITS;
        to[i] = word;
    }
}

/* Returns a row of `plane` with its padding, as words. */
static const uint32_t *make_line(const struct band *band, const float *plane, int row)
{
    const struct convolution_axis *x = &band->shape->x;
    int width = band->in.width;
    if (row >= 0 && row < band->in.height)
        round_line(band->line + x->before, plane + (ptrdiff_t)row * width, width, band->shape);
    else
        memset(band->line + x->before, 0, width * sizeof *band->line);
    if (band->taps_in_word == 1)
        return band->line;
    pack_int8(band->packed_line, band->line, x->before + width + x->after, x->dilation);
    return band->packed_line;
}

/* Writes whole vectors. */
static void copy_strided(uint32_t *to, const uint32_t *from, int count, int stride)
{
    if (stride == 1)
        for (int i = 0; i < count; i += LANES)
            store(to + i, load(from + i));
    else if (stride == 2)
        for (int i = 0; i < count; i += LANES)
            store(to + i, even_lanes(load(from + 2 * i), load(from + 2 * i + LANES)));
    else
#pragma GCC unroll 4
        for (int i = 0; i < count; i++)
            to[i] = from[(ptrdiff_t)i * stride];
}

/* Copies each kernel column's words of `line` to those of output row `row`. */
static void copy_line(const struct band *band, uint32_t *restrict planes, int row,
                      const uint32_t *restrict line)
{
    const struct convolution_axis *x = &band->shape->x;
    ptrdiff_t column_stride = band->taps_in_word * x->dilation, columns = band->columns;
    int width = band->out.width;
    size_t first = (size_t)row * width;
    if (!band->is_by_vector) {
        for (int j = 0; j < columns; j++)
            copy_strided(planes + j * band->plane_words + first, line + j * column_stride, width,
                         x->stride);
        return;
    }
    for (size_t pixel = first; pixel < first + width; pixel++, line += x->stride) {
        uint32_t *to = planes + pixel / LANES * band->vector_stride + pixel % LANES;
#pragma GCC unroll 4
        for (ptrdiff_t j = 0; j < columns; j++)
            to[j * LANES] = line[j * column_stride];
    }
}

/* The lanes after the last pixel are multiplied too, and stale words there could be subnormal,
 * which is slow. */
static void clear_last_lanes(const struct band *band, uint32_t *planes, ptrdiff_t pixels)
{
    planes += band->is_by_vector ? (pixels - 1) / LANES * band->vector_stride : pixels;
    for (int j = 0; j < band->columns; j++)
        store(planes + j * band->plane_words, (floats){0});
}

/* `in` is the first plane of a group. */
static void band_fill(const struct band *band, const float *in, int first_row, int rows)
{
    const struct convolution_axis *y = &band->shape->y;
    for (int c = 0; c < band->channels; c++, in += (ptrdiff_t)band->in.width * band->in.height)
        for (int plane = 0; plane < band->period; plane++) {
            uint32_t *planes = band->words + plane_start(band, c, plane, 0);
            int count = plane_rows(band, plane, rows);
            clear_last_lanes(band, planes, (ptrdiff_t)count * band->out.width);
            for (int r = 0; r < count; r++)
                copy_line(band, planes, r,
                          make_line(band, in, convolution_source(y, first_row + r, plane)));
        }
}

#endif
