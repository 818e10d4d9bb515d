/* The kernels for pointwise stages, which read no neighbours, and for the store. */
#ifndef PRONG_HIP_KERNELS_POINTS_H
#define PRONG_HIP_KERNELS_POINTS_H

#include "hip_kernels/pixels.h"

DEVICE uint32_t map_quad(const uint8_t *table, uint32_t quad)
{
    uint32_t mapped = 0;
    UNROLL
    for (int i = 0; i < GPU_QUAD; i++)
        mapped |= (uint32_t)table[quad_pixel(quad, i)] << 8 * i;
    return mapped;
}

DEVICE struct rgb mix_pixel(const struct gpu_point *point, struct rgb in)
{
    if (point->kind == STAGE_HUE)
        return shift_hue_of(in, point->hue_shift);
    if (point->kind == STAGE_TENSOR_SATURATION)
        return tensor_saturate(in, point->blend);
    int32_t grey = grey_of(in);
    struct rgb out = {.red = grey, .green = grey, .blue = grey};
    if (point->kind == STAGE_SATURATION) {
        out.red = blend_values(grey, in.red, point->blend.factor);
        out.green = blend_values(grey, in.green, point->blend.factor);
        out.blue = blend_values(grey, in.blue, point->blend.factor);
    }
    return out;
}

DEVICE struct rgb paint_pixel(const struct gpu_point *point, struct rgb in, int x, int y)
{
    const struct patch *patch = &point->patch;
    if ((uint32_t)(x - patch->box.left) >= (uint32_t)patch->box.width ||
        (uint32_t)(y - patch->box.top) >= (uint32_t)patch->box.height)
        return in;
    int32_t kept = point->kind == STAGE_NOISE ? 0xFF : 0;
    struct rgb out = {
        .red = add_to_value(in.red & kept, patch_value(patch, 0, x, y), patch->clips),
        .green = add_to_value(in.green & kept, patch_value(patch, 1, x, y), patch->clips),
        .blue = add_to_value(in.blue & kept, patch_value(patch, 2, x, y), patch->clips)};
    return out;
}

/* The whole block runs the same stage, so threads diverge only at the edges of a patch. */
DEVICE void apply_point(struct grid grid, const struct gpu_point *point,
                        uint32_t quads[RGB_CHANNELS], int x, int y, int direction)
{
    if (point->kind == STAGE_TABLE) {
        UNROLL
        for (int c = 0; c < RGB_CHANNELS; c++)
            quads[c] = map_quad(grid.memory + (point->table + c * point->table_stride), quads[c]);
        return;
    }
    if (point->kind == STAGE_PERMUTE) {
        const uint32_t red = quads[0], green = quads[1], blue = quads[2];
        UNROLL
        for (int c = 0; c < RGB_CHANNELS; c++)
            quads[c] = point->permutation[c] == 0 ? red : point->permutation[c] == 1 ? green : blue;
        return;
    }
    bool paints = point->kind == STAGE_NOISE || point->kind == STAGE_ERASE;
    ROLLED
    for (int i = 0; i < GPU_QUAD; i++) {
        struct rgb pixel = rgb_of_quads(quads, 0);
        pixel = paints ? paint_pixel(point, pixel, x + direction * i, y) : mix_pixel(point, pixel);
        quads[0] = quads[0] >> 8 | (uint32_t)pixel.red << 24;
        quads[1] = quads[1] >> 8 | (uint32_t)pixel.green << 24;
        quads[2] = quads[2] >> 8 | (uint32_t)pixel.blue << 24;
    }
}

/* A quad stays in registers through a whole sequence of pointwise stages, which may be empty. */
LARGE_KERNEL map_points(struct grid grid)
{
    uint32_t thread;
    const struct gpu_task *found = find_task(grid, &thread);
    if (!found)
        return;
    const struct gpu_points_task task = found->points;
    struct quad_position position = locate_quad(thread, task.in.width);
    int direction = task.flips_x ? -1 : 1;
    int x = (int)(task.flips_x ? task.in.width - 1 - position.x : position.x);
    int y = (int)(task.flips_y ? task.in.height - 1 - position.y : position.y);
    uint32_t quads[RGB_CHANNELS];
    UNROLL
    for (int c = 0; c < RGB_CHANNELS; c++)
        quads[c] = load_quad(grid, &task.in, c, x, y, direction);
    const struct gpu_point *points = DEVICE_ARRAY(const struct gpu_point, grid, task.points);
    for (uint32_t i = 0; i < task.point_count; i++)
        apply_point(grid, &points[i], quads, x, y, direction);
    store_quads(grid, &task.out, position.x, position.y, quads);
}

KERNEL erase_values(struct grid grid)
{
    uint32_t thread;
    const struct gpu_task *found = find_task(grid, &thread);
    if (!found)
        return;
    const struct gpu_erase_task *task = &found->erase;
    const struct gpu_target out = task->out;
    struct region box = task->patch.box;
    int x = box.left + (int)thread % box.width, y = box.top + (int)thread / box.width;
    for (uint32_t c = 0; c < out.channels; c++)
        store_float(grid, &out, c, y * out.stride + x, patch_value(&task->patch, (int)c, x, y));
}

KERNEL copy_bytes(struct grid grid)
{
    uint32_t thread;
    const struct gpu_task *found = find_task(grid, &thread);
    if (found)
        grid.samples[found->copy.to + thread] = grid.memory[found->copy.from + thread];
}

#endif
