/* Completes a job for its open dataset. Only the dataset tells whether samples have masks or
 * objects, how large they can be, and whether they take the float path. So the store, and the
 * defaults of `dtype` and `batch_size`, are not final before this. */
#ifndef PRONG_ENGINE_BIND_H
#define PRONG_ENGINE_BIND_H

#include "io/dataset/dataset.h"
#include "src/engine/phases.h"

/* Whether binding needs the size of every image: for buckets, or for a recipe that does not bound
 * the size by itself. Opening a cache first then saves opening every image. */
bool phases_need_image_sizes(const struct phases *phases, const struct dataset *dataset);

/* Every host calls one of these before it makes or stores a sample. Each gives the same result on
 * all ranks, with no collective call. Neither keeps a pointer to the dataset. `sizes` are the
 * images', by id. If they are needed and NULL, the call reads them. */
int phases_bind(struct phases *phases, const struct dataset *dataset, const struct extent *sizes,
                struct prong_error *err);
int job_bind(struct job *job, const struct dataset *dataset, struct prong_error *err);

#endif
