/* Arithmetic macros. They may evaluate an argument more than once. */
#ifndef PRONG_BASE_NUMBERS_H
#define PRONG_BASE_NUMBERS_H

#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))
#define CLAMP(value, low, high) MIN(MAX(value, low), high)
#define DIVIDE_UP(value, unit) (((value) + (unit)-1) / (unit))
#define ROUND_UP(value, unit) (DIVIDE_UP(value, unit) * (unit))
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* Marks inline functions that the GPU kernels share with the host. */
#if defined(__CUDACC__) || defined(__HIPCC__)
#define ANY_DEVICE static inline __attribute__((host)) __attribute__((device))
#else
#define ANY_DEVICE static inline
#endif

#endif
