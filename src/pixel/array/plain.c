#include "src/pixel/array/loops.h"
#include "src/pixel/kernels.h"

const struct array_kernels array_kernels_plain = {LOOP_KERNELS};

const struct array_kernels *array_kernels_for(const struct kernels *kernels)
{
    if (strcmp(kernels->isa, "c") == 0)
        return &array_kernels_plain;
#ifdef __x86_64__
    return strcmp(kernels->isa, "avx2") == 0 ? &array_kernels_avx2 : &array_kernels_avx512;
#elif defined(__aarch64__)
    return &array_kernels_neon;
#else
    return &array_kernels_plain;
#endif
}
