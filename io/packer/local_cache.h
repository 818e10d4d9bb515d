/* Fills and uses dataset.cache with the threads of one process. src/packing does so with ranks. */
#ifndef PRONG_IO_PACKER_LOCAL_CACHE_H
#define PRONG_IO_PACKER_LOCAL_CACHE_H

#include "io/dataset/dataset.h"

/* Replaces each of the dataset's sources that has a cache folder by its pack there, which it makes,
 * or waits for. `has_own_names` is as in cache_folder.h. Close the dataset after a failure too. */
int local_cache_use(struct dataset *dataset, bool has_own_names, const struct kernels *kernels,
                    const struct logger *log, struct prong_error *err);

#endif
