/* The order of a batch's launches. Each task has a launch index, and the tasks of a launch index
 * are one launch. Launch indices run from LAUNCH_DECODE upwards, and then from 0: those at the end
 * have the first numbers, as there is no last round.
 *
 * The stages of a batch's views differ in kind and order. So the launch indices between decode and
 * store repeat one round of kernels, and each task takes the first that has its kernel and follows
 * the task that it reads from. A launch costs nothing where no task takes its launch index. */
#ifndef PRONG_GPU_LAUNCH_ORDER_H
#define PRONG_GPU_LAUNCH_ORDER_H

#include "hip_kernels/tasks.h"
#include "src/recipe/op.h"

enum {
    CONVOLVING_KERNELS = GPU_KERNEL_COUNT - GPU_WIDE_FLOATS,

    LAUNCH_STORE = 0,
    LAUNCH_COPY,
    LAUNCH_ERASE, /* one for each erasure, as their boxes may overlap */
    LAUNCH_CONVOLVE = LAUNCH_ERASE + MAX_ERASURES,
    LAUNCH_DECODE = LAUNCH_CONVOLVE + MAX_CONVOLUTIONS * CONVOLVING_KERNELS,
    LAUNCH_COLOR,
    LAUNCH_TAPS,
    FIRST_ROUND_LAUNCH,
};

/* `launch_index` is LAUNCH_TAPS or one of a round, and the kernel that of a stage. */
int launch_index_after(int launch_index, enum gpu_kernel kernel);

int launch_index_of_convolution(int index, enum gpu_kernel kernel);

enum gpu_kernel launch_kernel(int launch_index);

#endif
