#include "src/render/taps.h"

#include <string.h>

/* Replaces each scaled position by the input that nearest takes for it. The running sum cannot go
 * backwards, so it fills a map of the positions in use first. */
static void pick_nearest(struct tap_table *table, const struct pass_axis *axis, int32_t *map)
{
    int first = table->start[0], last = first;
    for (int i = 0; i < table->stride; i++) {
        first = MIN(first, table->start[i]);
        last = MAX(last, table->start[i]);
    }
    double scale = axis_scale(axis), input = scale * 0.5;
    for (int position = 0; position <= last; position++) {
        if (position >= first)
            map[position - first] = MIN((int)input, axis->source_length - 1);
        input += scale;
    }
    for (int i = 0; i < table->stride; i++)
        table->start[i] = map[table->start[i] - first];
}

int taps_build(struct tap_table *table, struct buffer *memory, const struct kernels *kernels,
               const struct pass *pass, const struct pass_axis *axis, struct prong_error *err)
{
    bool filters = axis_resizes(axis) && pass->filter != FILTER_NEAREST;
    int max_taps = filters ? 2 * (int)filter_support(pass->filter, axis_scale(axis)) + 3 : 1;
    size_t stride = ROUND_UP((size_t)axis->length, TAP_GROUP);
    size_t rows = 1 + ROUND_UP((size_t)max_taps, TAP_RUN);
    size_t bytes = rows * stride * sizeof(int32_t);
    if (buffer_reserve(memory, bytes + stride * PREPARED_BYTES_PER_OUTPUT, err) < 0)
        return -1;
    int32_t *start = (int32_t *)memory->data;
    *table = (struct tap_table){.outputs = axis->length,
                                .stride = (int)stride,
                                .taps = TAP_RUN,
                                .start = start,
                                .weights = start + stride};

    const struct pass_axis copy = *axis;
    for (int i = 0; i < (int)stride; i++)
        start[i] = axis_position(&copy, pass->padding_mode, MIN(i, copy.length - 1));
    if (filters) {
        kernels->fill_taps(table, axis, pass->filter);
    } else {
        if (axis_resizes(axis))
            pick_nearest(table, axis, table->weights);
        memset(table->weights, 0, TAP_RUN * stride * sizeof(int32_t));
        for (size_t i = 0; i < stride; i++)
            table->weights[i] = 1 << WEIGHT_BITS;
    }
    for (size_t i = 0; i < stride; i++)
        start[i] += copy.source_start;
    if (kernels->prepare_taps)
        kernels->prepare_taps(table, memory->data + bytes);
    return 0;
}
