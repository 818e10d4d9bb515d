#include "src/gpu/launch_order.h"

/* A resize, colour jitter and a blur fit in one cycle, and so does any one op of RandAugment. */
static const enum gpu_kernel kernel_cycle[] = {
    GPU_ACROSS, GPU_DOWN,   GPU_WARP,   GPU_FIELD,  GPU_GRID,     GPU_SHARPEN, GPU_POINTS,
    GPU_COUNT,  GPU_TABLES, GPU_POINTS, GPU_BRANCH, GPU_GAUSSIAN, GPU_BOX,     GPU_BOX,
    GPU_BOX,    GPU_BOX,    GPU_BOX,    GPU_BOX,    GPU_ARRAY};

int launch_index_after(int launch_index, enum gpu_kernel kernel)
{
    do
        launch_index++;
    while (launch_index_kernel(launch_index) != kernel);
    return launch_index;
}

int launch_index_of_convolution(int index, enum gpu_kernel kernel)
{
    return LAUNCH_CONVOLVE + index * CONVOLUTION_KERNELS + (int)(kernel - GPU_WIDE_FLOATS);
}

enum gpu_kernel launch_index_kernel(int launch_index)
{
    static const enum gpu_kernel first[] = {GPU_FETCH,  GPU_CHECK, GPU_RECORDS,
                                            GPU_DECODE, GPU_COLOR, GPU_TAPS};
    if (launch_index >= LAUNCH_FIRST_STAGE)
        return kernel_cycle[(size_t)(launch_index - LAUNCH_FIRST_STAGE) % COUNT_OF(kernel_cycle)];
    if (launch_index >= LAUNCH_FETCH)
        return first[launch_index - LAUNCH_FETCH];
    if (launch_index >= LAUNCH_CONVOLVE)
        return (enum gpu_kernel)(GPU_WIDE_FLOATS +
                                 (launch_index - LAUNCH_CONVOLVE) % CONVOLUTION_KERNELS);
    return launch_index >= LAUNCH_ERASE  ? GPU_ERASE
           : launch_index == LAUNCH_COPY ? GPU_COPY
                                         : GPU_POINTS;
}
