/* The kernels that make the lookup tables of contrast, autocontrast and equalize from an image's
 * histogram. Each part of the image has a histogram of its own, so global memory needs no clearing
 * and no atomic operation. */
#ifndef PRONG_HIP_KERNELS_STATISTICS_H
#define PRONG_HIP_KERNELS_STATISTICS_H

#include "hip_kernels/pixels.h"

#include <assert.h>

static_assert((int)PIXEL_VALUES == (int)GPU_BLOCK_THREADS,
              "a block has a thread for each pixel value");

DEVICE int32_t first_counted(const struct gpu_statistic_task *task, struct rgb pixel)
{
    if (task->kind == STAGE_TENSOR_CONTRAST && !task->has_one_channel)
        return tensor_grey_of(pixel);
    return task->kind == STAGE_CONTRAST ? grey_of(pixel) : pixel.red;
}

DEVICE void count_quad(struct grid grid, const struct gpu_statistic_task *task, uint32_t index,
                       uint32_t counts[RGB_CHANNELS][PIXEL_VALUES])
{
    struct quad_position position = locate_quad(index, task->in.width);
    uint32_t quads[RGB_CHANNELS];
    UNROLL
    for (int c = 0; c < RGB_CHANNELS; c++)
        quads[c] = load_quad(grid, &task->in, c, (int)position.x, (int)position.y, 1);
    UNROLL
    for (int i = 0; i < GPU_QUAD; i++) {
        if (position.x + i >= task->in.width)
            continue;
        struct rgb pixel = rgb_of_quads(quads, i);
        atomicAdd(&counts[0][first_counted(task, pixel)], 1u);
        if (task->channels == RGB_CHANNELS) {
            atomicAdd(&counts[1][pixel.green], 1u);
            atomicAdd(&counts[2][pixel.blue], 1u);
        }
    }
}

BLOCK_KERNEL count_values(struct grid grid)
{
    uint32_t part;
    const struct gpu_task *found = find_block_task(grid, &part);
    if (!found)
        return;
    const struct gpu_statistic_task task = found->statistic;
    uint32_t quads = DIVIDE_UP(task.in.width, GPU_QUAD) * task.in.height;
    uint32_t *out = DEVICE_ARRAY(uint32_t, grid, task.counts) + part * task.channels * PIXEL_VALUES;
    SHARED(uint32_t, counts, [RGB_CHANNELS][PIXEL_VALUES]);
    EACH_THREAD
    {
        for (uint32_t c = 0; c < task.channels; c++)
            counts[c][threadIdx.x] = 0;
    }
    EACH_THREAD
    {
        for (uint32_t index = part * GPU_BLOCK_THREADS + threadIdx.x; index < quads;
             index += task.parts * GPU_BLOCK_THREADS)
            count_quad(grid, &task, index, counts);
    }
    EACH_THREAD
    {
        for (uint32_t c = 0; c < task.channels; c++)
            out[c * PIXEL_VALUES + threadIdx.x] = counts[c][threadIdx.x];
    }
}

/* The histogram is summarised in runs of 16 values, so that two loops of 16 replace one of 256. */
enum { RUN_VALUES = 16 };

struct value_summary {
    uint64_t sum;
    uint32_t pixels;
    int32_t min, max;
};

DEVICE void merge_summary(struct value_summary *into, struct value_summary other)
{
    into->sum += other.sum;
    into->pixels += other.pixels;
    into->min = other.pixels ? MIN(into->min, other.min) : into->min;
    into->max = other.pixels ? MAX(into->max, other.max) : into->max;
}

DEVICE struct value_summary summarize_run(const uint32_t counts[PIXEL_VALUES], int first)
{
    struct value_summary run = {.sum = 0, .pixels = 0, .min = PIXEL_VALUES, .max = 0};
    for (int value = first; value < first + RUN_VALUES; value++) {
        struct value_summary bin = {.sum = (uint64_t)counts[value] * (uint32_t)value,
                                    .pixels = counts[value],
                                    .min = value,
                                    .max = value};
        merge_summary(&run, bin);
    }
    return run;
}

DEVICE int32_t table_entry(const struct gpu_statistic_task *task,
                           const uint32_t counts[PIXEL_VALUES],
                           const struct value_summary runs[PIXEL_VALUES / RUN_VALUES], int value)
{
    struct value_summary all = {.sum = 0, .pixels = 0, .min = PIXEL_VALUES, .max = 0};
    uint32_t below = 0;
    for (int run = 0; run < PIXEL_VALUES / RUN_VALUES; run++) {
        below = run == value / RUN_VALUES ? all.pixels : below;
        merge_summary(&all, runs[run]);
    }
    if (task->kind == STAGE_CONTRAST)
        return blend_values(mean_value(all.sum, all.pixels), value, task->blend.factor);
    if (task->kind == STAGE_TENSOR_CONTRAST)
        return tensor_contrast_value(value, all.sum, all.pixels, task->blend);
    if (task->kind == STAGE_TENSOR_AUTOCONTRAST)
        return tensor_autocontrast_value(value, all.min, all.max);
    if (task->kind == STAGE_AUTOCONTRAST)
        return autocontrast_value(value, all.min, all.max);
    for (int darker = value - value % RUN_VALUES; darker < value; darker++)
        below += counts[darker];
    return equalize_value(value, below, counts[all.max], all.pixels);
}

/* A block for each channel. */
BLOCK_KERNEL build_tables(struct grid grid)
{
    uint32_t channel;
    const struct gpu_task *found = find_block_task(grid, &channel);
    if (!found)
        return;
    const struct gpu_statistic_task task = found->statistic;
    const uint32_t *parts =
        DEVICE_ARRAY(const uint32_t, grid, task.counts) + channel * PIXEL_VALUES;
    SHARED(uint32_t, counts, [PIXEL_VALUES]);
    SHARED(struct value_summary, runs, [PIXEL_VALUES / RUN_VALUES]);
    EACH_THREAD
    {
        uint32_t count = 0;
        for (uint32_t part = 0; part < task.parts; part++)
            count += parts[part * task.channels * PIXEL_VALUES + threadIdx.x];
        counts[threadIdx.x] = count;
    }
    EACH_THREAD
    {
        if (threadIdx.x < PIXEL_VALUES / RUN_VALUES)
            runs[threadIdx.x] = summarize_run(counts, (int)threadIdx.x * RUN_VALUES);
    }
    EACH_THREAD
    {
        int32_t value = table_entry(&task, counts, runs, (int)threadIdx.x);
        grid.memory[task.tables + channel * PIXEL_VALUES + threadIdx.x] =
            grid.memory[task.after + value];
    }
}

#endif
