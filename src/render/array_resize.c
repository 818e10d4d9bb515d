/* A resize along one axis. Every output is a weighted sum of whole lines, so the width is resized
 * in bands of rows that are first transposed. */
#include "src/pixel/array/kernels.h"
#include "src/render/array_parts.h"

enum { BAND_ROWS = 32, MAX_LINE = 2048 };

/* `in` and `out` hold lines of `count` values, one for each position along the axis. */
static void resize_lines(const struct array_renderer *renderer, const struct array_pass *pass,
                         const float *in, float *out, size_t count)
{
    const struct array_kernels *kernels = array_kernels_for(renderer->kernels);
    int axis = pass->resized_axis;
    size_t stride = 2 + (size_t)pass->max_taps;
    const union array_word *taps =
        array_plan_words(&renderer->plan) + pass->taps + (size_t)pass->out.start[axis] * stride;
    for (int i = 0; i < pass->out.size[axis]; i++, taps += stride, out += count) {
        const float *first = in + (size_t)(taps[0].index - pass->in.start[axis]) * count;
        for (size_t at = 0; at < count; at += MAX_LINE)
            kernels->weigh(out + at, first + at, MIN(count - at, MAX_LINE), count, taps + 2,
                           taps[1].index);
    }
}

int array_resize(struct array_renderer *renderer, const struct array_pass *pass, const float *in,
                 float *out, struct prong_error *err)
{
    int resized = pass->resized_axis;
    size_t inputs = (size_t)pass->in.size[resized], outputs = (size_t)pass->out.size[resized];
    size_t before = 1, after = 1;
    for (int axis = 0; axis < ARRAY_AXES; axis++)
        if (axis != resized)
            *(axis < resized ? &before : &after) *= (size_t)pass->out.size[axis];
    if (resized != AXIS_WIDTH) {
        for (size_t i = 0; i < before; i++)
            resize_lines(renderer, pass, in + i * inputs * after, out + i * outputs * after, after);
        return 0;
    }
    const struct array_kernels *kernels = array_kernels_for(renderer->kernels);
    size_t band = MIN(before, BAND_ROWS);
    if (buffer_reserve(&renderer->tiles, (inputs + outputs) * band * sizeof(float), err) < 0)
        return -1;
    float *columns = (float *)renderer->tiles.data, *resized_columns = columns + inputs * band;
    for (size_t row = 0; row < before; row += band) {
        size_t count = MIN(before - row, band);
        kernels->transpose(columns, count, in + row * inputs, inputs, count, inputs);
        resize_lines(renderer, pass, columns, resized_columns, count);
        kernels->transpose(out + row * outputs, outputs, resized_columns, count, outputs, count);
    }
    return 0;
}
