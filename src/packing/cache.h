/* Keeps a pack of the job's dataset in a folder, for this job and later ones: in dataset.cache, and
 * on a CSD's partition. */
#ifndef PRONG_PACKING_CACHE_H
#define PRONG_PACKING_CACHE_H

#include "io/packer/cache_folder.h"
#include "mpi/rank.h"

/* Collective. These two take `rank->dataset` as a whole, with its selection applied. */
int cache_name_pack(const struct rank *rank, struct pack_name *name, struct prong_error *err);

/* Collective over `group`, whose ranks must share `folder`. Makes the pack there unless it is
 * complete, and removes older ones of the same source. Close `pack->lock_fd` after a failure too.
 */
int cache_fill(const struct rank *rank, MPI_Comm group, const char *folder,
               const struct pack_name *name, struct cached_pack *pack, struct prong_error *err);

/* Collective. Replaces each source of `rank->dataset` that has a cache folder by its pack there,
 * which it makes in each copy of the folder that lacks it. No other job removes the packs until the
 * dataset is closed. */
int cache_use(struct rank *rank, struct prong_error *err);

#endif
