/* Makes a pack. Ranks claim its parts from the queue, and each rank's threads share a part. */
#ifndef PRONG_PACKING_PACKER_H
#define PRONG_PACKING_PACKER_H

#include "io/packer/attempt.h"
#include "mpi/rank.h"

/* These are collective over `comm`, whose ranks must share `folder`. They pack a dataset,
 * resuming an earlier attempt if there is one, and return 1 if the pack was already complete, 0, or
 * -1. The lease and the stamps are needed on rank 0 of `comm`, and the stamps are those that rank 0
 * of the job took. */
int packer_run(const struct rank *rank, MPI_Comm comm, const char *folder,
               const struct lease *lease, struct dataset_stamps stamps, bool may_drop_images,
               struct prong_error *err);

/* For a cache. It only reads a complete pack. Otherwise it takes the lease itself, waits for
 * another run that has it, and rebuilds a damaged index. */
int packer_run_cached(const struct rank *rank, const struct dataset *dataset, MPI_Comm comm,
                      const char *folder, struct dataset_stamps stamps,
                      const struct earlier_pack *earlier, struct prong_error *err);

#endif
