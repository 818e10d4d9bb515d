#include "src/kernels/x86/level.h"

void kernels_add_avx512icl(struct kernels *kernels)
{
    add_x86(kernels);
}
