/* What the NEON kernels share. They use only ARMv8.0, and keep several independent sums going,
 * because a small core such as the Cortex-A53 runs in order and waits for each product. */
#ifndef PRONG_PIXEL_ARM_VECTOR_H
#define PRONG_PIXEL_ARM_VECTOR_H

#include "src/pixel/portable.h"

#include <arm_neon.h>

#define UNROLL _Pragma("GCC unroll 16")

enum { VEC_BYTES = 16, VEC_LANES = 4 };

#endif
