/* The macros and helpers that all kernels share. No kernel uses a cross-lane operation, so none
 * depends on the width of a warp or wavefront.
 *
 * A KERNEL is the work of one thread, which waits for no other. A BLOCK_KERNEL is that of a block
 * whose threads work together through SHARED memory, in phases:
 *
 *     SHARED(uint32_t, counts, [PIXEL_VALUES]);
 *     PER_THREAD(uint32_t, sum, );
 *     EACH_THREAD { counts[threadIdx.x] = ...; }
 *     EACH_THREAD { THIS_THREAD(sum) = counts[...]; }
 *
 * A barrier ends each phase, so none may be left by `break` or `return`. What is outside the phases
 * is the same for all threads, and writes no memory. */
#ifndef PRONG_HIP_KERNELS_GRID_H
#define PRONG_HIP_KERNELS_GRID_H

#include "hip_kernels/tasks.h"

/* The one argument of every kernel. */
struct grid {
    uint8_t *memory, *samples;
    const uint8_t *constants;
    uint32_t tasks, task_count;
};

#if defined(__HIPCC__)
#include <hip/hip_runtime.h>
#define RUNTIME_NAME "HIP"
/* Older runtimes have no such flag, and may refuse a read-only mapping. */
#ifndef hipHostRegisterReadOnly
#define hipHostRegisterReadOnly 0
#endif
#elif defined(__CUDACC__)
#include "hip_kernels/hip_on_cuda.h"
#else
#include "hip_kernels/hip_on_host.h"
#endif

#define KERNEL static __global__ __launch_bounds__(GPU_BLOCK_THREADS) void
#ifdef __CUDACC__
/* Without the second bound, nvcc spills registers to fit more blocks on a multiprocessor. A
 * LARGE_KERNEL is a KERNEL that needs it too. */
#define BLOCK_KERNEL static __global__ __launch_bounds__(GPU_BLOCK_THREADS, 2) void
#define LARGE_KERNEL static __global__ __launch_bounds__(GPU_BLOCK_THREADS, 3) void
#else
#define BLOCK_KERNEL KERNEL
#define LARGE_KERNEL KERNEL
#endif
#define DEVICE static __device__ __forceinline__
#define DEVICE_ARRAY(type, grid, offset) ((type *)((grid).memory + (offset)))
#define CONSTANT_ARRAY(type, grid, offset) ((const type *)((grid).constants + (offset)))

/* hip_on_host.h has its own versions of these. */
#ifndef EACH_THREAD
#define BEGIN_BLOCK()
#define EACH_THREAD \
    for (bool is_first_pass = true; is_first_pass; is_first_pass = false, __syncthreads())
#define SHARED(type, name, sizes) __shared__ type name sizes
#define PER_THREAD(type, name, sizes) type name sizes
#define THIS_THREAD(name) name
#endif

/* Arrays stay in registers only if every index is a constant. */
#if defined(__CUDACC__) || defined(__HIPCC__)
#define UNROLL _Pragma("unroll")
#define UNROLL_TWICE _Pragma("unroll 2")
#define ROLLED _Pragma("unroll 1")
#else
#define UNROLL
#define UNROLL_TWICE
#define ROLLED
#endif

/* Aligned, so that each moves in one instruction. */
struct __attribute__((aligned(8))) two_words {
    uint32_t word[2];
};

struct __attribute__((aligned(16))) four_words {
    uint32_t word[4];
};

/* Binary search for the block's task. All its threads have the same one, so it never diverges. */
DEVICE const struct gpu_task *search_tasks(struct grid grid)
{
    const struct gpu_task *task = DEVICE_ARRAY(const struct gpu_task, grid, grid.tasks);
    for (uint32_t count = grid.task_count; count > 1; count -= count / 2)
        if (task[count / 2].first_block <= blockIdx.x)
            task += count / 2;
    return task;
}

/* Finds this thread's task, and its number within it. Returns NULL for the spare threads of a
 * task's last block. */
DEVICE const struct gpu_task *find_task(struct grid grid, uint32_t *thread)
{
    const struct gpu_task *task = search_tasks(grid);
    *thread = (blockIdx.x - task->first_block) * GPU_BLOCK_THREADS + threadIdx.x;
    return *thread < task->threads ? task : NULL;
}

/* The same for a block, as the first call of a BLOCK_KERNEL. */
DEVICE const struct gpu_task *find_block_task(struct grid grid, uint32_t *block)
{
    BEGIN_BLOCK();
    const struct gpu_task *task = search_tasks(grid);
    *block = blockIdx.x - task->first_block;
    return task->threads ? task : NULL;
}

DEVICE int quad_pixel(uint32_t quad, int index)
{
    return (int)(quad >> 8 * index & 0xFF);
}

#endif
