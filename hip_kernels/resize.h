/* A pass, which can also be the store. Crops, flips, padding and nearest are all a choice of
 * inputs in the tap tables, so they cost no kernel of their own. */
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

DEVICE struct tap_window fill_weights(int32_t *weights, const struct gpu_taps_job *job,
                                      int position)
{
    double scale = axis_scale(&job->axis), center = (position + 0.5) * scale;
    double squeeze = 1.0 / MAX(scale, 1.0), sum = 0;
    struct tap_window window =
        filter_window(center, filter_support(job->filter, scale), job->axis.source_length);
    for (int input = window.start; input < window.end; input++)
        sum += filter_weight(job->filter, input, center, squeeze);
    for (int input = window.start; input < window.end; input++, weights += job->axis.length)
        *weights = filter_fixed_weight(filter_weight(job->filter, input, center, squeeze), sum);
    return window;
}

KERNEL build_taps(struct grid grid)
{
    uint32_t output;
    const struct gpu_job *found = find_job(grid, &output);
    if (!found)
        return;
    const struct gpu_taps_job job = found->taps;
    int32_t *weights = DEVICE_ARRAY(int32_t, grid, job.taps.weights) + output;
    int position = axis_position(&job.axis, job.padding_mode, (int)output);
    struct tap_window inputs;
    if (axis_resizes(&job.axis) && job.filter != FILTER_NEAREST) {
        inputs = fill_weights(weights, &job, position);
    } else {
        inputs.start = axis_resizes(&job.axis) ? nearest_input(&job.axis, position) : position;
        inputs.end = inputs.start + 1;
        *weights = 1 << WEIGHT_BITS;
    }
    struct gpu_window window = {job.axis.source_start + inputs.start, inputs.end - inputs.start};
    DEVICE_ARRAY(struct gpu_window, grid, job.taps.windows)[output] = window;
}

/* Neighbouring threads take neighbouring columns, and each uses a weight for four rows. Columns and
 * rows that only fill a quad repeat the last real one. */
KERNEL resize_across(struct grid grid)
{
    uint32_t thread;
    const struct gpu_job *found = find_job(grid, &thread);
    if (!found)
        return;
    const struct gpu_across_job job = found->across;
    uint32_t column = thread % job.out.stride, top = thread / job.out.stride * GPU_QUAD;
    uint32_t x = MIN(column, job.width - 1);
    struct gpu_window window = DEVICE_ARRAY(const struct gpu_window, grid, job.taps.windows)[x];
    const int32_t *weights = DEVICE_ARRAY(const int32_t, grid, job.taps.weights) + x;

    uint32_t channels = job.in.plane_bytes ? RGB_CHANNELS : 1;
    for (uint32_t c = 0; c < channels; c++) {
        const uint8_t *in = grid.memory + job.in.first + c * job.in.plane_bytes + window.start;
        int32_t sums[GPU_QUAD] = {0};
        for (int t = 0; t < window.count; t++) {
            int32_t weight = weights[t * job.width];
            UNROLL
            for (int i = 0; i < GPU_QUAD; i++)
                sums[i] += in[MIN(top + i, job.rows - 1) * job.in.stride + t] * weight;
        }
        uint8_t *out = grid.memory + job.out.first + c * job.out.plane_bytes + column;
        UNROLL
        for (int i = 0; i < GPU_QUAD; i++)
            out[(top + i) * job.out.stride] = filter_round(sums[i]);
    }
}

/* Also paints constant padding. */
KERNEL resize_down(struct grid grid)
{
    uint32_t thread;
    const struct gpu_job *found = find_job(grid, &thread);
    if (!found)
        return;
    const struct gpu_down_job job = found->down;
    uint32_t quads_across = job.in.stride / GPU_QUAD;
    uint32_t x = thread % quads_across * GPU_QUAD, y = thread / quads_across;
    struct gpu_window window = DEVICE_ARRAY(const struct gpu_window, grid, job.taps.windows)[y];
    const int32_t *weights = DEVICE_ARRAY(const int32_t, grid, job.taps.weights) + y;

    int32_t sums[RGB_CHANNELS][GPU_QUAD] = {{0}};
    for (int t = 0; t < window.count; t++) {
        int32_t weight = weights[t * job.out.height];
        uint32_t place = job.in.first + (window.start + t) * job.in.stride + x;
        UNROLL
        for (int c = 0; c < RGB_CHANNELS; c++) {
            uint32_t quad = *DEVICE_ARRAY(const uint32_t, grid, place + c * job.in.plane_bytes);
            UNROLL
            for (int i = 0; i < GPU_QUAD; i++)
                sums[c][i] += quad_pixel(quad, i) * weight;
        }
    }

    uint32_t quads[RGB_CHANNELS] = {0};
    UNROLL
    for (int i = 0; i < GPU_QUAD; i++) {
        bool is_kept = x + i - job.kept.left < (uint32_t)job.kept.width &&
                       y - job.kept.top < (uint32_t)job.kept.height;
        UNROLL
        for (int c = 0; c < RGB_CHANNELS; c++)
            quads[c] |= (uint32_t)(is_kept ? filter_round(sums[c][i]) : job.fill[c]) << 8 * i;
    }
    store_quads(grid, &job.out, x, y, quads);
}

#endif
