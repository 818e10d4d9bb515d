#include "src/gpu/launch_order.h"

/* A resize, colour jitter and a blur take one round, and so does any one op of RandAugment. */
static const enum gpu_kernel one_round[] = {
    GPU_ACROSS,   GPU_DOWN, GPU_WARP, GPU_SHARPEN, GPU_POINTS, GPU_COUNT, GPU_TABLES, GPU_POINTS,
    GPU_GAUSSIAN, GPU_BOX,  GPU_BOX,  GPU_BOX,     GPU_BOX,    GPU_BOX,   GPU_BOX};

int slot_after(int slot, enum gpu_kernel kernel)
{
    do
        slot++;
    while (slot_kernel(slot) != kernel);
    return slot;
}

int slot_of_convolution(int index, enum gpu_kernel kernel)
{
    return SLOT_CONVOLVE + index * CONVOLVING_KERNELS + (int)(kernel - GPU_WIDE_FLOATS);
}

enum gpu_kernel slot_kernel(int slot)
{
    static const enum gpu_kernel first[] = {GPU_DECODE, GPU_COLOR, GPU_TAPS};
    if (slot >= FIRST_ROUND_SLOT)
        return one_round[(size_t)(slot - FIRST_ROUND_SLOT) % COUNT_OF(one_round)];
    if (slot >= SLOT_DECODE)
        return first[slot - SLOT_DECODE];
    if (slot >= SLOT_CONVOLVE)
        return (enum gpu_kernel)(GPU_WIDE_FLOATS + (slot - SLOT_CONVOLVE) % CONVOLVING_KERNELS);
    return slot >= SLOT_ERASE ? GPU_ERASE : slot == SLOT_COPY ? GPU_COPY : GPU_POINTS;
}
