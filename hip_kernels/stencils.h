/* The kernels for the stages that read a pixel's neighbours. */
#ifndef PRONG_HIP_KERNELS_STENCILS_H
#define PRONG_HIP_KERNELS_STENCILS_H

#include "hip_kernels/pixels.h"

/* The input's column under a pixel of a quad. Those that only fill the quad repeat the last. */
DEVICE int kept_column(const struct gpu_stencil_task *task, struct quad_position position,
                       int index)
{
    return task->keep.left + MIN((int)position.x + index, task->keep.width - 1);
}

DEVICE int32_t sharpen_pixel(const struct gpu_stencil_task *task, const uint8_t *pixel, int stride)
{
    int32_t smooth = smooth_at(pixel, stride);
    return task->is_of_tensor ? tensor_sharpen(smooth, *pixel, task->blend)
                              : blend_values(smooth, *pixel, task->blend.factor);
}

KERNEL sharpen(struct grid grid)
{
    uint32_t thread;
    const struct gpu_task *found = find_task(grid, &thread);
    if (!found)
        return;
    const struct gpu_stencil_task task = found->stencil;
    struct quad_position position = locate_quad(thread, task.out.stride);
    int y = task.keep.top + (int)position.y, stride = (int)task.in.planes.stride;
    for (uint32_t c = 0; c < task.out.channels; c++) {
        const uint8_t *row = plane_of(grid, &task.in.planes, c) + y * stride;
        uint32_t quad = 0;
        UNROLL
        for (int i = 0; i < GPU_QUAD; i++) {
            int x = kept_column(&task, position, i);
            bool is_border =
                x == 0 || y == 0 || x == (int)task.in.width - 1 || y == (int)task.in.height - 1;
            quad |= (uint32_t)(is_border ? row[x] : sharpen_pixel(&task, row + x, stride)) << 8 * i;
        }
        store_intermediate(grid, &task.out, c, position, quad);
    }
}

/* One of the six box passes of Pillow's Gaussian blur. */
KERNEL blur_box(struct grid grid)
{
    uint32_t thread;
    const struct gpu_task *found = find_task(grid, &thread);
    if (!found)
        return;
    const struct gpu_stencil_task task = found->stencil;
    struct quad_position position = locate_quad(thread, task.out.stride);
    int y = task.keep.top + (int)position.y, stride = (int)task.in.planes.stride;
    for (uint32_t c = 0; c < task.out.channels; c++) {
        const uint8_t *plane = plane_of(grid, &task.in.planes, c);
        uint32_t quad = 0;
        ROLLED
        for (int i = 0; i < GPU_QUAD; i++) {
            int x = kept_column(&task, position, i);
            uint32_t value = task.is_vertical
                                 ? box_at(task.box, plane + x, stride, y, (int)task.in.height)
                                 : box_at(task.box, plane + y * stride, 1, x, (int)task.in.width);
            quad |= value << 8 * i;
        }
        store_intermediate(grid, &task.out, c, position, quad);
    }
}

/* A tile and its margins are blurred vertically into shared memory, and horizontally from there. */
BLOCK_KERNEL blur_gaussian(struct grid grid)
{
    enum { WIDTH = GPU_GAUSSIAN_TILE_WIDTH, HEIGHT = GPU_GAUSSIAN_TILE_HEIGHT };
    uint32_t block;
    const struct gpu_task *found = find_block_task(grid, &block);
    if (!found)
        return;
    const struct gpu_stencil_task task = found->stencil;
    const struct gaussian *gaussian = DEVICE_ARRAY(const struct gaussian, grid, task.gaussian);
    uint32_t channel = block % task.out.channels;
    int tile = (int)(block / task.out.channels), tiles_across = DIVIDE_UP(task.keep.width, WIDTH);
    int left = tile % tiles_across * WIDTH, top = tile / tiles_across * HEIGHT;
    int width = MIN(task.keep.width - left, WIDTH), height = MIN(task.keep.height - top, HEIGHT);
    int margin = gaussian->x.radius, length = width + 2 * margin;
    const uint8_t *plane = plane_of(grid, &task.in.planes, channel);

    SHARED(uint16_t, lines, [HEIGHT][WIDTH + 2 * MAX_GAUSSIAN_RADIUS]);
    EACH_THREAD
    {
        for (int i = (int)threadIdx.x; i < height * length; i += GPU_BLOCK_THREADS) {
            int x = reflect_within(task.keep.left + left - margin + i % length, (int)task.in.width);
            lines[i / length][i % length] =
                gaussian_down_at(&gaussian->y, plane + x, task.in.planes.stride,
                                 task.keep.top + top + i / length, (int)task.in.height);
        }
    }
    EACH_THREAD
    {
        for (int index = (int)threadIdx.x; index < height * DIVIDE_UP(width, GPU_QUAD);
             index += GPU_BLOCK_THREADS) {
            struct quad_position position = locate_quad((uint32_t)index, (uint32_t)width);
            uint32_t quad = 0;
            UNROLL
            for (int i = 0; i < GPU_QUAD; i++) {
                int x = margin + MIN((int)position.x + i, width - 1);
                quad |= (uint32_t)gaussian_across_at(&gaussian->x, lines[position.y], x, length)
                        << 8 * i;
            }
            position.x += (uint32_t)left;
            position.y += (uint32_t)top;
            store_intermediate(grid, &task.out, channel, position, quad);
        }
    }
}

#endif
