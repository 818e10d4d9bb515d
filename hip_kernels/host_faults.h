/* How the emulated device misbehaves, for tests. PRONG_TEST_GPU_FAULT names one of these:
 *   crash:N      it dies instead of making its Nth download, and every later call fails
 *   hang         it never makes a download
 *   wrong        it downloads wrong bytes, and reports nothing
 *   kernels      its kernels spoil the first bytes of each batch, wherever that is stored
 *   kernel:NAME  the kernel of that name, such as warp_image, spoils all that it makes
 *   late:N       after N good batches, one byte of one sample in each batch is wrong
 *   foreign      the caller's memory is another device's
 *   full         it has no memory left
 *   main         it cannot be made the current device of the process's first thread
 *
 * With PRONG_TEST_GPU_REFUSE set to `writable`, `read_only` or `all`, it refuses to register such
 * host memory. */
#ifndef PRONG_HIP_KERNELS_HOST_FAULTS_H
#define PRONG_HIP_KERNELS_HOST_FAULTS_H

#include <stdlib.h>
#include <string.h>

/* Returns what follows `name` in the fault's text, or NULL if it is not that fault. */
static const char *host_fault(const char *name)
{
    const char *fault = getenv("PRONG_TEST_GPU_FAULT");
    return fault && strncmp(fault, name, strlen(name)) == 0 ? fault + strlen(name) : NULL;
}

static bool host_refuses_to_register(bool is_read_only)
{
    const char *refused = getenv("PRONG_TEST_GPU_REFUSE");
    return refused && (strcmp(refused, "all") == 0 ||
                       strcmp(refused, is_read_only ? "read_only" : "writable") == 0);
}

/* NULL for a kernel whose results are not an image's values. */
static const struct gpu_target *host_target_of(enum gpu_kernel kernel, const struct gpu_task *task)
{
    switch (kernel) {
    case GPU_DOWN:
        return &task->down.out;
    case GPU_WARP:
        return &task->warp.out;
    case GPU_POINTS:
        return &task->points.out;
    case GPU_SHARPEN:
    case GPU_GAUSSIAN:
    case GPU_BOX:
        return &task->stencil.out;
    case GPU_ERASE:
        return &task->erase.out;
    case GPU_ARRAY:
        return &task->array.out;
    default:
        return kernel >= GPU_WIDE_FLOATS ? &task->convolve.out : NULL;
    }
}

static size_t host_plane_bytes(const struct gpu_target *target)
{
    return (size_t)target->stride * target->height * target->value_bytes;
}

static void host_spoil(uint8_t *bytes, size_t count)
{
    for (size_t i = 0; i < count; i++)
        bytes[i] = (uint8_t)(bytes[i] + 16);
}

/* Changes no offset or count that a later kernel trusts, so those stay in their buffers. */
static void host_spoil_task(struct grid grid, enum gpu_kernel kernel, const struct gpu_task *task)
{
    const struct gpu_target *target = host_target_of(kernel, task);
    if (target) {
        host_spoil((target->is_sample ? grid.samples : grid.memory) + target->first,
                   host_plane_bytes(target));
    } else if (kernel == GPU_DECODE) {
        host_spoil(grid.memory + task->decode.out, (size_t)task->threads * BLOCK_COEFFICIENTS);
    } else if (kernel == GPU_FETCH) {
        host_spoil(grid.memory + task->fetch.to, (size_t)task->threads * GPU_FETCH_BYTES);
    } else if (kernel == GPU_CHECK) {
        grid.memory[GPU_DAMAGE_FLAG] = 1;
    } else if (kernel == GPU_RECORDS) {
        host_spoil(grid.memory + task->record.out, (size_t)task->threads * BLOCK_COEFFICIENTS);
    } else if (kernel == GPU_COLOR) {
        const struct gpu_color_task *color = &task->color;
        for (size_t y = 0; y < task->threads / color->quads_across; y++)
            host_spoil(grid.memory + color->image.first + y * color->image.stride,
                       (size_t)color->quads_across * GPU_QUAD);
    } else if (kernel == GPU_TAPS) {
        for (uint32_t i = 0; i < task->threads; i++)
            ((int32_t *)(grid.memory + task->taps.taps.weights))[i] /= 2;
    } else if (kernel == GPU_ACROSS) {
        host_spoil(grid.memory + task->across.out.first, (size_t)task->threads * GPU_QUAD);
    } else if (kernel == GPU_COUNT) {
        uint32_t *counts = (uint32_t *)(grid.memory + task->statistic.counts);
        for (uint32_t i = 0; i < task->statistic.parts * task->statistic.channels * PIXEL_VALUES;
             i++) {
            uint32_t count = counts[i];
            counts[i] = 0;
            counts[i - i % PIXEL_VALUES / 2] += count;
        }
    } else if (kernel == GPU_TABLES) {
        host_spoil(grid.memory + task->statistic.tables, PIXEL_VALUES);
    } else if (kernel == GPU_COPY) {
        host_spoil(grid.samples + task->copy.to, task->threads);
    }
}

/* Returns false if the launch stores no sample. `batch` picks the sample. */
static bool host_spoil_one_sample(struct grid grid, enum gpu_kernel kernel, long batch)
{
    const struct gpu_task *tasks = (const struct gpu_task *)(grid.memory + grid.tasks);
    for (long i = 0; i < (long)grid.task_count; i++) {
        const struct gpu_target *target =
            host_target_of(kernel, &tasks[(7 * batch + i) % (long)grid.task_count]);
        if (target && target->is_sample) {
            host_spoil(grid.samples + target->first + host_plane_bytes(target) / 2, 1);
            return true;
        }
    }
    return false;
}

/* After a launch of batch number `batch`, counted from 1. `is_spoiled` starts as false for each. */
static void host_spoil_launch(struct grid grid, enum gpu_kernel kernel, long batch,
                              bool *is_spoiled)
{
    const char *name = host_fault("kernel:"), *good_batches = host_fault("late:");
    const struct gpu_task *tasks = (const struct gpu_task *)(grid.memory + grid.tasks);
    if (host_fault("kernels"))
        memset(grid.samples, 0xDB, sizeof(uint32_t));
    if (name && strcmp(name, gpu_kernel_name(kernel)) == 0)
        for (uint32_t i = 0; i < grid.task_count; i++)
            host_spoil_task(grid, kernel, &tasks[i]);
    if (good_batches && batch > strtol(good_batches, NULL, 10) && !*is_spoiled)
        *is_spoiled = host_spoil_one_sample(grid, kernel, batch);
}

#endif
