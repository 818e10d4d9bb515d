/* Makes a pack. Ranks claim its parts from the queue, and each rank's threads share a part. */
#ifndef PRONG_PACKING_PACKER_H
#define PRONG_PACKING_PACKER_H

#include "mpi/rank.h"

/* Collective over `comm`, whose ranks must share `folder`. Packs `rank->dataset`, whose stamp is
 * `stamp` on rank 0, going on from whatever an earlier try left. A pack that `is_cached` is ours to
 * mend, and another process that is making it is waited for. Returns 1 if the pack was already
 * whole. */
int packer_run(const struct rank *rank, MPI_Comm comm, const char *folder, uint64_t stamp,
               bool is_cached, struct prong_error *err);

#endif
