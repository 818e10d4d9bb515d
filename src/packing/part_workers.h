/* The threads of a rank that fill one part of a pack, while the caller polls MPI. */
#ifndef PRONG_PACKING_PART_WORKERS_H
#define PRONG_PACKING_PART_WORKERS_H

#include "mpi/rank.h"

struct part_workers;

/* The images come from `rank->dataset`. The arguments must outlive the workers. */
struct part_workers *part_workers_start(const struct rank *rank, const char *folder,
                                        const struct pack_index *index, int64_t part,
                                        struct prong_error *err);

int64_t part_workers_packed(const struct part_workers *workers);
bool part_workers_is_done(const struct part_workers *workers);

/* Stops the threads, publishes the part if it is complete, and frees the workers. */
int part_workers_finish(struct part_workers *workers, struct prong_error *err);

#endif
