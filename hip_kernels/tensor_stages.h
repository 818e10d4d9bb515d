/* The kernels for sampling grids, and for the sums of AugMix. */
#ifndef PRONG_HIP_KERNELS_TENSOR_STAGES_H
#define PRONG_HIP_KERNELS_TENSOR_STAGES_H

#include "hip_kernels/pixels.h"

KERNEL blur_field(struct grid grid)
{
    uint32_t thread;
    const struct gpu_task *found = find_task(grid, &thread);
    if (!found)
        return;
    const struct gpu_grid_task task = found->grid;
    const struct sampling_grid *points = DEVICE_ARRAY(const struct sampling_grid, grid, task.grid);
    const struct field_blur *blur = DEVICE_ARRAY(const struct field_blur, grid, task.blur);
    int row = (int)thread / points->size.width, axis = row / points->size.height;
    DEVICE_ARRAY(float, grid, task.field)
    [thread] = field_across_at(points, blur + axis, axis, (int)thread % points->size.width,
                               row % points->size.height);
}

DEVICE struct grid_taps locate_taps(struct grid grid, const struct gpu_grid_task *task, int axis,
                                    int x, int y)
{
    const struct sampling_grid *points = DEVICE_ARRAY(const struct sampling_grid, grid, task->grid);
    if (!task->is_elastic)
        return grid_taps_at(points, axis, grid_affine_at(points, axis, x, y));
    const struct field_blur *blur = DEVICE_ARRAY(const struct field_blur, grid, task->blur) + axis;
    const float *column = DEVICE_ARRAY(const float, grid, task->field) +
                          (axis * points->size.width * points->size.height + x);
    return grid_taps_at(points, axis,
                        grid_identity_at(axis ? y : x, grid_side(points, axis)) +
                            field_down_at(points, blur, axis, column, y));
}

LARGE_KERNEL sample_grid(struct grid grid)
{
    uint32_t thread;
    const struct gpu_task *found = find_task(grid, &thread);
    if (!found)
        return;
    const struct gpu_grid_task task = found->grid;
    const struct sampling_grid *points = DEVICE_ARRAY(const struct sampling_grid, grid, task.grid);
    struct quad_position position = locate_quad(thread, task.out.stride);
    uint32_t quads[RGB_CHANNELS] = {0};
    ROLLED
    for (int i = 0; i < GPU_QUAD; i++) {
        int x = task.keep.left + MIN((int)position.x + i, task.keep.width - 1);
        int y = task.keep.top + (int)position.y;
        struct grid_taps across = locate_taps(grid, &task, 0, x, y);
        struct grid_taps down = locate_taps(grid, &task, 1, x, y);
        float coverage = grid_coverage(across, down);
        UNROLL
        for (uint32_t c = 0; c < RGB_CHANNELS; c++)
            quads[c] |= (uint32_t)grid_value(points, (int)c, plane_of(grid, &task.in, c),
                                             task.in.stride, across, down, coverage)
                        << 8 * i;
    }
    UNROLL
    for (uint32_t c = 0; c < RGB_CHANNELS; c++)
        if (c < task.out.channels)
            store_intermediate(grid, &task.out, c, position, quads[c]);
}

KERNEL add_branch(struct grid grid)
{
    uint32_t thread;
    const struct gpu_task *found = find_task(grid, &thread);
    if (!found)
        return;
    const struct gpu_branch_task task = found->branch;
    struct quad_position position = locate_quad(thread, task.out.stride);
    for (uint32_t c = 0; c < RGB_CHANNELS; c++) {
        uint32_t in = load_quad(grid, &task.in, c, (int)position.x, (int)position.y, 1), mixed = 0;
        float *sums = DEVICE_ARRAY(float, grid, task.sums) +
                      ((c * task.out.height + position.y) * task.out.stride + position.x);
        UNROLL
        for (int i = 0; i < GPU_QUAD; i++) {
            sums[i] = branch_sum(task.branch, sums[i], quad_pixel(in, i));
            mixed |= (uint32_t)truncate_value(sums[i]) << 8 * i;
        }
        if (task.branch.is_first || task.branch.is_last)
            store_intermediate(grid, &task.out, c, position, task.branch.is_first ? in : mixed);
    }
}

#endif
