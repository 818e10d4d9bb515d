/* Copies the input of a band of output rows so that each term is one run of words: that of the
 * band's pixel p is at `words + offsets[term] + p`. The copy does all rounding, padding and
 * striding, which leaves a plain matrix product.
 *
 * Each kernel column has planes of its own. Kernel rows that read the same input rows share one. */
#ifndef PRONG_KERNELS_CONVOLVE_STAGE_H
#define PRONG_KERNELS_CONVOLVE_STAGE_H

#include "src/convolve/convolution.h"
#include "src/kernels/convolve/lanes.h"

/* A band stays in the second-level cache. It is larger where the weights are many, since each band
 * reads them all. */
enum { LEAST_BAND_BYTES = 192 << 10, MOST_BAND_BYTES = 768 << 10, WORDS_IN_CACHE_LINE = 16 };

struct stage {
    const struct convolution_shape *shape;
    struct extent in, out;
    int channels;              /* of a group */
    int taps_in_word, columns; /* a kernel row is `columns` words */
    int terms;                 /* in words */
    int band_rows;
    /* Kernel row i + period reads the planes of row i, `shift` rows further down. */
    int period, shift;
    ptrdiff_t plane_words, line_words;
    ptrdiff_t *offsets;
    uint32_t *line, *joined_line, *words;
};

static int common_divisor(int a, int b)
{
    return b ? common_divisor(b, a % b) : a;
}

static int plane_rows(const struct stage *stage, int plane, int output_rows)
{
    return output_rows + (stage->shape->y.kernel - 1 - plane) / stage->period * stage->shift;
}

static void choose_band(struct stage *stage)
{
    const struct convolution_shape *shape = stage->shape;
    int divisor = common_divisor(shape->y.stride, shape->y.dilation);
    stage->period = MIN(shape->y.stride / divisor, shape->y.kernel);
    stage->shift = shape->y.dilation / divisor;
    int64_t weight_bytes = 4LL * stage->terms * (shape->out_channels / shape->groups);
    int64_t row_bytes = 4LL * stage->channels * stage->period * stage->columns * stage->out.width;
    int rows = (int)MAX(CLAMP(weight_bytes, LEAST_BAND_BYTES, MOST_BAND_BYTES) / row_bytes, 1);
    stage->band_rows = DIVIDE_UP(stage->out.height, DIVIDE_UP(stage->out.height, rows));
    if (stage->shift > stage->band_rows) /* shared planes would hold rows that nothing reads */
        stage->period = shape->y.kernel;
}

static ptrdiff_t plane_start(const struct stage *stage, int channel, int plane, int column)
{
    return (((ptrdiff_t)channel * stage->period + plane) * stage->columns + column) *
           stage->plane_words;
}

static int stage_open(struct stage *stage, const struct convolution_shape *shape, struct extent in,
                      struct buffer *scratch, struct prong_error *err)
{
    const struct convolution_axis *x = &shape->x, *y = &shape->y;
    *stage = (struct stage){shape,
                            in,
                            {convolution_length(x, in.width), convolution_length(y, in.height)},
                            shape->in_channels / shape->groups,
                            shape->precision == PRECISION_INT8 ? TAPS_IN_WORD : 1};
    stage->columns = DIVIDE_UP(x->kernel, stage->taps_in_word);
    stage->terms = stage->channels * y->kernel * stage->columns;
    choose_band(stage);

    /* Rows are copied and read in whole vectors. An odd number of cache lines spreads the planes
     * over the cache's sets. */
    ptrdiff_t used = (ptrdiff_t)(plane_rows(stage, 0, stage->band_rows) - 1) * stage->out.width +
                     ROUND_UP(stage->out.width, LANES);
    stage->plane_words = (DIVIDE_UP(used, WORDS_IN_CACHE_LINE) | 1) * WORDS_IN_CACHE_LINE;
    stage->line_words = ROUND_UP(x->before + in.width + x->after +
                                     (stage->taps_in_word - 1) * x->dilation + 2 * LANES,
                                 WORDS_IN_CACHE_LINE);
    size_t offset_bytes = ROUND_UP(stage->terms * sizeof(ptrdiff_t), BUFFER_ALIGNMENT);
    size_t word_count = 2 * stage->line_words + plane_start(stage, stage->channels, 0, 0);
    if (buffer_reserve(scratch, offset_bytes + 4 * word_count, err) < 0)
        return -1;
    stage->offsets = (ptrdiff_t *)scratch->data;
    stage->line = (uint32_t *)(scratch->data + offset_bytes);
    stage->joined_line = stage->line + stage->line_words;
    stage->words = stage->joined_line + stage->line_words;
    memset(stage->line, 0, 8 * stage->line_words);

    ptrdiff_t *offset = stage->offsets;
    for (int c = 0; c < stage->channels; c++)
        for (int i = 0; i < y->kernel; i++)
            for (int j = 0; j < stage->columns; j++)
                *offset++ = plane_start(stage, c, i % stage->period, j) +
                            (ptrdiff_t)(i / stage->period) * stage->shift * stage->out.width;
    return 0;
}

static void round_line(uint32_t *restrict to, const float *restrict from, int count,
                       const struct convolution_shape *shape)
{
    float levels_per_unit = shape->levels_per_unit;
    if (shape->precision == PRECISION_FP16)
        for (int i = 0; i < count; i++)
            to[i] = bits_of_float(round_to_fp16(from[i]));
    else if (shape->precision == PRECISION_BF16)
        for (int i = 0; i < count; i++)
            to[i] = bits_of_float(round_to_bf16(from[i]));
    else if (shape->precision == PRECISION_INT8)
        for (int i = 0; i < count; i++)
            to[i] = (uint32_t)int8_level(from[i], levels_per_unit);
    else
        memcpy(to, from, count * sizeof *to);
}

static void join_levels(uint32_t *restrict to, const uint32_t *restrict levels, int count,
                        int dilation)
{
    enum { BITS = 32 / TAPS_IN_WORD };
    for (int i = 0; i < count; i++) {
        uint32_t word = 0;
        UNROLL
        for (int t = 0; t < TAPS_IN_WORD; t++)
            word |= ((levels[i + t * dilation] + LEVEL_OFFSET) & ((1U << BITS) - 1)) << t * BITS;
        to[i] = word;
    }
}

/* Returns a row of `plane` with its padding, as words. */
static const uint32_t *make_line(const struct stage *stage, const float *plane, int row)
{
    const struct convolution_axis *x = &stage->shape->x;
    int width = stage->in.width;
    if (row >= 0 && row < stage->in.height)
        round_line(stage->line + x->before, plane + (ptrdiff_t)row * width, width, stage->shape);
    else
        memset(stage->line + x->before, 0, width * sizeof *stage->line);
    if (stage->taps_in_word == 1)
        return stage->line;
    join_levels(stage->joined_line, stage->line, x->before + width + x->after, x->dilation);
    return stage->joined_line;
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

/* `in` is the first plane of a group. */
static void stage_band(const struct stage *stage, const float *in, int first_row, int rows)
{
    const struct convolution_axis *x = &stage->shape->x, *y = &stage->shape->y;
    int width = stage->out.width, column_step = stage->taps_in_word * x->dilation;
    for (int c = 0; c < stage->channels; c++, in += (ptrdiff_t)stage->in.width * stage->in.height)
        for (int plane = 0; plane < stage->period; plane++)
            for (int r = 0; r < plane_rows(stage, plane, rows); r++) {
                const uint32_t *line =
                    make_line(stage, in, convolution_source(y, first_row + r, plane));
                uint32_t *to =
                    stage->words + plane_start(stage, c, plane, 0) + (ptrdiff_t)r * width;
                for (int j = 0; j < stage->columns; j++)
                    copy_strided(to + j * stage->plane_words, line + j * column_step, width,
                                 x->stride);
            }
}

#endif
