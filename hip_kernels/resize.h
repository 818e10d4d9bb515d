/* The kernels for a pass (STAGE_PASS), which can also do the store. Crops, flips, padding and
 * nearest-neighbour resizing only change which inputs the taps read, so they need no kernel of
 * their own. */
#ifndef PRONG_HIP_KERNELS_RESIZE_H
#define PRONG_HIP_KERNELS_RESIZE_H

#include "hip_kernels/pixels.h"

DEVICE int nearest_input(const struct pass_axis *axis, int position)
{
    double scale = axis_scale(axis), input = scale * 0.5;
    for (int i = 0; i < position; i++)
        input += scale;
    return MIN((int)input, axis->source_length - 1);
}

DEVICE struct tap_window fill_weights(int32_t *weights, const struct gpu_taps_task *task,
                                      int position)
{
    double scale = axis_scale(&task->axis), center = (position + 0.5) * scale;
    double squeeze = 1.0 / MAX(scale, 1.0), sum = 0;
    struct tap_window window =
        filter_window(center, filter_support(task->filter, scale), task->axis.source_length);
    for (int input = window.start; input < window.end; input++)
        sum += filter_weight(task->filter, input, center, squeeze);
    for (int input = window.start; input < window.end; input++, weights += task->axis.length)
        *weights = filter_fixed_weight(filter_weight(task->filter, input, center, squeeze), sum);
    return window;
}

KERNEL build_taps(struct grid grid)
{
    uint32_t output;
    const struct gpu_task *found = find_task(grid, &output);
    if (!found)
        return;
    const struct gpu_taps_task task = found->taps;
    int32_t *weights = DEVICE_ARRAY(int32_t, grid, task.taps.weights) + output;
    int position = axis_position(&task.axis, task.padding_mode, (int)output);
    struct tap_window inputs;
    if (axis_resizes(&task.axis) && task.filter != FILTER_NEAREST) {
        inputs = fill_weights(weights, &task, position);
    } else {
        inputs.start = axis_resizes(&task.axis) ? nearest_input(&task.axis, position) : position;
        inputs.end = inputs.start + 1;
        *weights = 1 << WEIGHT_BITS;
    }
    struct gpu_window window = {.start = task.axis.source_start + inputs.start,
                                .count = inputs.end - inputs.start};
    DEVICE_ARRAY(struct gpu_window, grid, task.taps.windows)[output] = window;
}

/* Neighbouring threads take neighbouring columns, and each uses a weight for four rows. Columns and
 * rows that only fill a quad repeat the last real one. */
KERNEL resize_across(struct grid grid)
{
    uint32_t thread;
    const struct gpu_task *found = find_task(grid, &thread);
    if (!found)
        return;
    const struct gpu_across_task task = found->across;
    uint32_t column = thread % task.out.stride, top = thread / task.out.stride * GPU_QUAD;
    uint32_t x = MIN(column, task.width - 1);
    struct gpu_window window = DEVICE_ARRAY(const struct gpu_window, grid, task.taps.windows)[x];
    const int32_t *weights = DEVICE_ARRAY(const int32_t, grid, task.taps.weights) + x;

    uint32_t channels = task.in.plane_bytes ? RGB_CHANNELS : 1;
    for (uint32_t c = 0; c < channels; c++) {
        const uint8_t *in = grid.memory + task.in.first + c * task.in.plane_bytes + window.start;
        int32_t sums[GPU_QUAD] = {0};
        for (int t = 0; t < window.count; t++) {
            int32_t weight = weights[t * task.width];
            UNROLL
            for (int i = 0; i < GPU_QUAD; i++)
                sums[i] += in[MIN(top + i, task.rows - 1) * task.in.stride + t] * weight;
        }
        uint8_t *out = grid.memory + task.out.first + c * task.out.plane_bytes + column;
        UNROLL
        for (int i = 0; i < GPU_QUAD; i++)
            out[(top + i) * task.out.stride] = filter_round(sums[i]);
    }
}

/* Also paints constant padding. */
KERNEL resize_down(struct grid grid)
{
    uint32_t thread;
    const struct gpu_task *found = find_task(grid, &thread);
    if (!found)
        return;
    const struct gpu_down_task task = found->down;
    uint32_t quads_across = task.in.stride / GPU_QUAD;
    uint32_t x = thread % quads_across * GPU_QUAD, y = thread / quads_across;
    struct gpu_window window = DEVICE_ARRAY(const struct gpu_window, grid, task.taps.windows)[y];
    const int32_t *weights = DEVICE_ARRAY(const int32_t, grid, task.taps.weights) + y;

    int32_t sums[RGB_CHANNELS][GPU_QUAD] = {{0}};
    for (int t = 0; t < window.count; t++) {
        int32_t weight = weights[t * task.out.height];
        uint32_t offset = task.in.first + (window.start + t) * task.in.stride + x;
        UNROLL
        for (int c = 0; c < RGB_CHANNELS; c++) {
            uint32_t quad = *DEVICE_ARRAY(const uint32_t, grid, offset + c * task.in.plane_bytes);
            UNROLL
            for (int i = 0; i < GPU_QUAD; i++)
                sums[c][i] += quad_pixel(quad, i) * weight;
        }
    }

    uint32_t quads[RGB_CHANNELS] = {0};
    UNROLL
    for (int i = 0; i < GPU_QUAD; i++) {
        bool is_kept = x + i - task.kept.left < (uint32_t)task.kept.width &&
                       y - task.kept.top < (uint32_t)task.kept.height;
        UNROLL
        for (int c = 0; c < RGB_CHANNELS; c++)
            quads[c] |= (uint32_t)(is_kept ? filter_round(sums[c][i]) : task.fill[c]) << 8 * i;
    }
    store_quads(grid, &task.out, x, y, quads);
}

#endif
