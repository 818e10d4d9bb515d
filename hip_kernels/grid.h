/* What all kernels share. No kernel uses shared memory, a barrier or a cross-lane operation, so
 * none depends on the wavefront's width or on the order in which threads run. */
#ifndef PRONG_HIP_KERNELS_GRID_H
#define PRONG_HIP_KERNELS_GRID_H

#include "hip_kernels/jobs.h"

/* The one argument of every kernel. */
struct grid {
    uint8_t *memory;
    uint32_t jobs, job_count;
};

#if defined(__HIPCC__)
#include <hip/hip_runtime.h>
#define RUNTIME_NAME "HIP"
#elif defined(__CUDACC__)
#include "hip_kernels/hip_on_cuda.h"
#else
#include "hip_kernels/hip_on_host.h"
#endif

#define KERNEL static __global__ __launch_bounds__(GPU_BLOCK_THREADS) void
#define DEVICE static __device__ __forceinline__
#define DEVICE_ARRAY(type, grid, offset) ((type *)((grid).memory + (offset)))

/* Arrays stay in registers only if every index is a constant. */
#if defined(__CUDACC__) || defined(__clang__)
#define UNROLL _Pragma("unroll")
#else
#define UNROLL _Pragma("GCC unroll 8")
#endif

/* Aligned, so that each moves in one instruction. */
struct __attribute__((aligned(8))) two_words {
    uint32_t word[2];
};

struct __attribute__((aligned(16))) four_words {
    uint32_t word[4];
};

/* Finds this thread's job, and its number within it. Returns NULL for the spare threads of a job's
 * last block. A block has one job, so the search never diverges. */
DEVICE const struct gpu_job *find_job(struct grid grid, uint32_t *thread)
{
    const struct gpu_job *job = DEVICE_ARRAY(const struct gpu_job, grid, grid.jobs);
    for (uint32_t count = grid.job_count; count > 1; count -= count / 2)
        if (job[count / 2].first_block <= blockIdx.x)
            job += count / 2;
    *thread = (blockIdx.x - job->first_block) * GPU_BLOCK_THREADS + threadIdx.x;
    return *thread < job->threads ? job : NULL;
}

DEVICE int quad_pixel(uint32_t quad, int index)
{
    return (int)(quad >> 8 * index & 0xFF);
}

#endif
