/* The part of gpu_check that is about the float path. */
#ifndef PRONG_TESTS_GPU_CHECK_ARRAYS_H
#define PRONG_TESTS_GPU_CHECK_ARRAYS_H

#include "src/gpu/discover.h"

/* Compares batches of random array recipes with plain C. Returns how many samples, or -1. */
long check_arrays(const struct gpu_device_list *found, int batches, struct prong_error *err);

#endif
