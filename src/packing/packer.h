/* Makes a pack. Ranks claim its parts from the queue, and each rank's threads share a part. */
#ifndef PRONG_PACKING_PACKER_H
#define PRONG_PACKING_PACKER_H

#include "mpi/rank.h"

/* Collective over `comm`, whose ranks must share `folder`. Packs `rank->dataset`, whose stamp is
 * `stamp` on rank 0, resuming an earlier attempt if there is one. If `is_cached`, it rebuilds a
 * damaged index, and waits for another process that is making the pack. Returns 1 if the pack was
 * already complete, 0, or -1. */
int packer_run(const struct rank *rank, MPI_Comm comm, const char *folder, uint64_t stamp,
               bool is_cached, struct prong_error *err);

#endif
