/* The threads that fill one part of a pack, while the caller polls for other events. */
#ifndef PRONG_IO_PACKER_PART_WORKERS_H
#define PRONG_IO_PACKER_PART_WORKERS_H

#include "io/packer/reuse.h"

#include <stdatomic.h>

struct part_workers;

struct part_workers_config {
    const struct dataset *dataset;
    const struct reuse *reuse;
    atomic_int_least64_t *reused; /* counts the records that are taken from the earlier pack */
    const struct kernels *kernels;
    int threads;
    const struct logger *bad_image_log; /* may be NULL */
    /* May be NULL. Each thread calls it before it allocates. */
    void (*bind)(const void *context, int worker);
    const void *context;
};

/* The config is copied. What it and the other arguments point to must outlive the workers.
 * `folder` is that of the parts. */
struct part_workers *part_workers_start(const struct part_workers_config *config,
                                        const char *folder, const struct pack_index *index,
                                        int64_t part, struct prong_error *err);

int64_t part_workers_packed(const struct part_workers *workers);
bool part_workers_is_done(const struct part_workers *workers);

/* Stops the threads, publishes the part if it is complete, and frees the workers. */
int part_workers_finish(struct part_workers *workers, struct prong_error *err);

#endif
