/* From an image to the tables of contrast, autocontrast or equalize, through its histogram. Each
 * part of the image has its own, so no global memory needs clearing or an atomic operation. */
#ifndef PRONG_HIP_KERNELS_STATISTICS_H
#define PRONG_HIP_KERNELS_STATISTICS_H

#include "hip_kernels/pixels.h"

#include <assert.h>

static_assert((int)LEVELS == (int)GPU_BLOCK_THREADS, "a thread takes a level");

DEVICE void count_quad(struct grid grid, const struct gpu_statistic_job *job, uint32_t index,
                       uint32_t counts[RGB_CHANNELS][LEVELS])
{
    struct quad_place place = place_quad(index, job->in.width);
    uint32_t quads[RGB_CHANNELS];
    UNROLL
    for (int c = 0; c < RGB_CHANNELS; c++)
        quads[c] = load_quad(grid, &job->in, c, (int)place.x, (int)place.y, 1);
    UNROLL
    for (int i = 0; i < GPU_QUAD; i++) {
        if (place.x + i >= job->in.width)
            continue;
        struct rgb pixel = rgb_of_quads(quads, i);
        atomicAdd(&counts[0][job->kind == STAGE_CONTRAST ? grey_of(pixel) : pixel.red], 1u);
        if (job->channels == RGB_CHANNELS) {
            atomicAdd(&counts[1][pixel.green], 1u);
            atomicAdd(&counts[2][pixel.blue], 1u);
        }
    }
}

BLOCK_KERNEL count_levels(struct grid grid)
{
    uint32_t part;
    const struct gpu_job *found = find_block_job(grid, &part);
    if (!found)
        return;
    const struct gpu_statistic_job job = found->statistic;
    uint32_t quads = DIVIDE_UP(job.in.width, GPU_QUAD) * job.in.height;
    uint32_t *out = DEVICE_ARRAY(uint32_t, grid, job.counts) + part * job.channels * LEVELS;
    SHARED(uint32_t, counts, [RGB_CHANNELS][LEVELS]);
    EACH_THREAD
    {
        for (uint32_t c = 0; c < job.channels; c++)
            counts[c][threadIdx.x] = 0;
    }
    EACH_THREAD
    {
        for (uint32_t index = part * GPU_BLOCK_THREADS + threadIdx.x; index < quads;
             index += job.parts * GPU_BLOCK_THREADS)
            count_quad(grid, &job, index, counts);
    }
    EACH_THREAD
    {
        for (uint32_t c = 0; c < job.channels; c++)
            out[c * LEVELS + threadIdx.x] = counts[c][threadIdx.x];
    }
}

/* What 16 levels in a row come to. Two steps of 16 take the place of one of 256. */
enum { LEVEL_RUN = 16 };

struct level_summary {
    uint64_t sum;
    uint32_t pixels;
    int32_t least, most;
};

DEVICE void merge_summary(struct level_summary *into, struct level_summary other)
{
    into->sum += other.sum;
    into->pixels += other.pixels;
    into->least = other.pixels ? MIN(into->least, other.least) : into->least;
    into->most = other.pixels ? MAX(into->most, other.most) : into->most;
}

DEVICE struct level_summary summarize_run(const uint32_t counts[LEVELS], int first)
{
    struct level_summary run = {0, 0, LEVELS, 0};
    for (int level = first; level < first + LEVEL_RUN; level++) {
        struct level_summary own = {(uint64_t)counts[level] * (uint32_t)level, counts[level], level,
                                    level};
        merge_summary(&run, own);
    }
    return run;
}

DEVICE int32_t measured_level(const struct gpu_statistic_job *job, const uint32_t counts[LEVELS],
                              const struct level_summary runs[LEVELS / LEVEL_RUN], int level)
{
    struct level_summary all = {0, 0, LEVELS, 0};
    uint32_t below = 0;
    for (int run = 0; run < LEVELS / LEVEL_RUN; run++) {
        below = run == level / LEVEL_RUN ? all.pixels : below;
        merge_summary(&all, runs[run]);
    }
    if (job->kind == STAGE_CONTRAST)
        return blend_levels(mean_level(all.sum, all.pixels), level, job->factor);
    if (job->kind == STAGE_AUTOCONTRAST)
        return autocontrast_level(level, all.least, all.most);
    for (int darker = level - level % LEVEL_RUN; darker < level; darker++)
        below += counts[darker];
    return equalize_level(level, below, counts[all.most], all.pixels);
}

/* A block for each channel. */
BLOCK_KERNEL build_tables(struct grid grid)
{
    uint32_t channel;
    const struct gpu_job *found = find_block_job(grid, &channel);
    if (!found)
        return;
    const struct gpu_statistic_job job = found->statistic;
    const uint32_t *parts = DEVICE_ARRAY(const uint32_t, grid, job.counts) + channel * LEVELS;
    SHARED(uint32_t, counts, [LEVELS]);
    SHARED(struct level_summary, runs, [LEVELS / LEVEL_RUN]);
    EACH_THREAD
    {
        uint32_t count = 0;
        for (uint32_t part = 0; part < job.parts; part++)
            count += parts[part * job.channels * LEVELS + threadIdx.x];
        counts[threadIdx.x] = count;
    }
    EACH_THREAD
    {
        if (threadIdx.x < LEVELS / LEVEL_RUN)
            runs[threadIdx.x] = summarize_run(counts, (int)threadIdx.x * LEVEL_RUN);
    }
    EACH_THREAD
    {
        int32_t level = measured_level(&job, counts, runs, (int)threadIdx.x);
        grid.memory[job.tables + channel * LEVELS + threadIdx.x] = grid.memory[job.after + level];
    }
}

#endif
