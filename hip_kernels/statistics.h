/* From an image to the tables of contrast, autocontrast or equalize, through its histogram. Each
 * part of the image has its own, so no global memory needs clearing or an atomic operation. */
#ifndef PRONG_HIP_KERNELS_STATISTICS_H
#define PRONG_HIP_KERNELS_STATISTICS_H

#include "hip_kernels/pixels.h"

#include <assert.h>

static_assert((int)PIXEL_VALUES == (int)GPU_BLOCK_THREADS, "a thread takes a level");

DEVICE void count_quad(struct grid grid, const struct gpu_statistic_task *task, uint32_t index,
                       uint32_t counts[RGB_CHANNELS][PIXEL_VALUES])
{
    struct quad_place place = place_quad(index, task->in.width);
    uint32_t quads[RGB_CHANNELS];
    UNROLL
    for (int c = 0; c < RGB_CHANNELS; c++)
        quads[c] = load_quad(grid, &task->in, c, (int)place.x, (int)place.y, 1);
    UNROLL
    for (int i = 0; i < GPU_QUAD; i++) {
        if (place.x + i >= task->in.width)
            continue;
        struct rgb pixel = rgb_of_quads(quads, i);
        atomicAdd(&counts[0][task->kind == STAGE_CONTRAST ? grey_of(pixel) : pixel.red], 1u);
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

/* What 16 levels in a row come to. Two steps of 16 take the place of one of 256. */
enum { LEVEL_RUN = 16 };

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
    struct value_summary run = {0, 0, PIXEL_VALUES, 0};
    for (int level = first; level < first + LEVEL_RUN; level++) {
        struct value_summary own = {(uint64_t)counts[level] * (uint32_t)level, counts[level], level,
                                    level};
        merge_summary(&run, own);
    }
    return run;
}

DEVICE int32_t measured_level(const struct gpu_statistic_task *task,
                              const uint32_t counts[PIXEL_VALUES],
                              const struct value_summary runs[PIXEL_VALUES / LEVEL_RUN], int level)
{
    struct value_summary all = {0, 0, PIXEL_VALUES, 0};
    uint32_t below = 0;
    for (int run = 0; run < PIXEL_VALUES / LEVEL_RUN; run++) {
        below = run == level / LEVEL_RUN ? all.pixels : below;
        merge_summary(&all, runs[run]);
    }
    if (task->kind == STAGE_CONTRAST)
        return blend_values(mean_value(all.sum, all.pixels), level, task->factor);
    if (task->kind == STAGE_AUTOCONTRAST)
        return autocontrast_value(level, all.min, all.max);
    for (int darker = level - level % LEVEL_RUN; darker < level; darker++)
        below += counts[darker];
    return equalize_value(level, below, counts[all.max], all.pixels);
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
    SHARED(struct value_summary, runs, [PIXEL_VALUES / LEVEL_RUN]);
    EACH_THREAD
    {
        uint32_t count = 0;
        for (uint32_t part = 0; part < task.parts; part++)
            count += parts[part * task.channels * PIXEL_VALUES + threadIdx.x];
        counts[threadIdx.x] = count;
    }
    EACH_THREAD
    {
        if (threadIdx.x < PIXEL_VALUES / LEVEL_RUN)
            runs[threadIdx.x] = summarize_run(counts, (int)threadIdx.x * LEVEL_RUN);
    }
    EACH_THREAD
    {
        int32_t level = measured_level(&task, counts, runs, (int)threadIdx.x);
        grid.memory[task.tables + channel * PIXEL_VALUES + threadIdx.x] =
            grid.memory[task.after + level];
    }
}

#endif
