#include "src/pixel/array/x86.h"

const struct array_kernels array_kernels_avx2 = {X86_KERNELS};
