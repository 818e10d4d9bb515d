#include "src/pixel/x86/isa.h"

void kernels_add_avx2(struct kernels *kernels)
{
    add_x86(kernels);
}
