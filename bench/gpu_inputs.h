/* The files that gpu_bench writes for its jobs to read. */
#ifndef PRONG_BENCH_GPU_INPUTS_H
#define PRONG_BENCH_GPU_INPUTS_H

#include "src/base/error.h"

struct repeated_pack {
    int64_t distinct_images;
    size_t bytes;
};

/* Writes a pack into `folder`, with the tiled records of the pack `source`, repeated or cut off at
 * about `bytes`. The other records are left out, since the CPU would decode them. */
int write_repeated_pack(const char *source, const char *folder, size_t bytes,
                        struct repeated_pack *written, struct prong_error *err);

/* Writes a .npy file of seeded float32 values from -0.1 to 0.1. */
int write_random_array(const char *path, const int *shape, int dimensions, struct prong_error *err);

#endif
