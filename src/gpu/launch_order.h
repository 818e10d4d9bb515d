/* The order of a batch's launches. Each job has a slot, and the jobs of a slot are one launch.
 * Slots run from SLOT_DECODE upwards, and then from 0: those at the end have the first numbers, as
 * there is no last round.
 *
 * The stages of a batch's views differ in kind and order. So the slots between decode and store
 * repeat one round of kernels, and each job takes the first that has its kernel and follows the
 * job that it reads from. A launch costs nothing where no job takes its slot. */
#ifndef PRONG_GPU_LAUNCH_ORDER_H
#define PRONG_GPU_LAUNCH_ORDER_H

#include "hip_kernels/tasks.h"
#include "src/recipe/op.h"

enum {
    CONVOLVING_KERNELS = GPU_KERNEL_COUNT - GPU_WIDE_FLOATS,

    SLOT_STORE = 0,
    SLOT_COPY,
    SLOT_ERASE, /* one for each erasure, as their boxes may overlap */
    SLOT_CONVOLVE = SLOT_ERASE + MOST_ERASURES,
    SLOT_DECODE = SLOT_CONVOLVE + MOST_CONVOLUTIONS * CONVOLVING_KERNELS,
    SLOT_COLOR,
    SLOT_TAPS,
    FIRST_ROUND_SLOT,
};

/* `slot` is SLOT_TAPS or one of a round, and the kernel that of a stage. */
int slot_after(int slot, enum gpu_kernel kernel);

int slot_of_convolution(int index, enum gpu_kernel kernel);

enum gpu_kernel slot_kernel(int slot);

#endif
