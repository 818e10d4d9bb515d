/* The kernel for rotations, other affine warps and perspectives. */
#ifndef PRONG_HIP_KERNELS_WARP_H
#define PRONG_HIP_KERNELS_WARP_H

#include "hip_kernels/pixels.h"

/* `before` is the point of the pixel to the left, unless this one starts a quad. */
DEVICE struct warp_point next_point(const struct warp *warp, struct warp_point before,
                                    bool is_first, int x, int y)
{
    if (warp->mode == WARP_FILTERED)
        return warp_point(warp, x, y);
    if (warp->mode == WARP_PERSPECTIVE)
        return warp_projected_point(warp, x, y);
    if (warp->mode == WARP_FIXED) {
        struct warp_point point = {.x = (double)warp_fixed_point(warp, 0, x, y),
                                   .y = (double)warp_fixed_point(warp, 1, x, y)};
        return point;
    }
    if (is_first)
        return warp_summed_point(warp, x, y);
    struct warp_point point = {.x = before.x + warp->matrix[0], .y = before.y + warp->matrix[3]};
    return point;
}

LARGE_KERNEL warp_image(struct grid grid)
{
    uint32_t thread;
    const struct gpu_task *found = find_task(grid, &thread);
    if (!found)
        return;
    const struct gpu_warp_task task = found->warp;
    const struct warp *warp = DEVICE_ARRAY(const struct warp, grid, task.warp);
    struct quad_position position = locate_quad(thread, task.out.stride);
    struct warp_point point = {0, 0};
    uint32_t quads[RGB_CHANNELS] = {0};
    ROLLED
    for (int i = 0; i < GPU_QUAD; i++) {
        point = next_point(warp, point, i == 0, warp->out.left + (int)position.x + i,
                           warp->out.top + (int)position.y);
        UNROLL
        for (uint32_t c = 0; c < RGB_CHANNELS; c++) {
            const uint8_t *plane = plane_of(grid, &task.in, c);
            uint32_t value = warp->fill[c];
            if (c < task.out.channels && warp_covers(warp, point))
                value = warp->filter != FILTER_NEAREST
                            ? warp_filter_at(warp, plane, task.in.stride, point)
                            : warp_nearest_at(warp, plane, task.in.stride, point);
            quads[c] |= value << 8 * i;
        }
    }
    UNROLL
    for (uint32_t c = 0; c < RGB_CHANNELS; c++)
        if (c < task.out.channels)
            store_intermediate(grid, &task.out, c, position, quads[c]);
}

#endif
