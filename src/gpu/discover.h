/* Finds a back end and its devices. The HIP and CUDA ones are libraries that are loaded only here,
 * so the same program starts on a node that has no GPU runtime. */
#ifndef PRONG_GPU_DISCOVER_H
#define PRONG_GPU_DISCOVER_H

#include "hip_kernels/backend.h"

#include <limits.h>

struct gpu_device_list {
    const struct gpu_backend *backend;
    int count;
    struct gpu_device devices[GPU_MAX_DEVICES];
};

struct gpu_search {
    char folders[3][PATH_MAX]; /* that may hold the back ends; "" for none */
    /* `unsetenv`, for a program that owns its environment. Otherwise NULL. */
    int (*remove_variable)(const char *name);
};

/* Tries the library that PRONG_GPU_LIBRARY names, or else those in the search's folders whose
 * driver the node has. The message of a failure is a clause that says what is missing. */
int gpu_discover(struct gpu_device_list *found, const struct gpu_search *search,
                 struct prong_error *err);

int gpu_discover_emulated(struct gpu_device_list *found, struct prong_error *err);

#endif
