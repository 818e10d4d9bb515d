/* dataset.cache: keeps a pack of the job's dataset in a folder, for this job and later ones. */
#ifndef PRONG_PACKING_CACHE_H
#define PRONG_PACKING_CACHE_H

#include "src/run/rank.h"

/* Collective. Makes the pack in each copy of the folder that lacks it, and replaces
 * `rank->dataset` by it. While `*hold` is open (it may be -1), no other job removes the pack. */
int cache_use(struct rank *rank, int *hold, struct prong_error *err);

#endif
