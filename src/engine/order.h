/* Which image each position of an epoch shows, and at which size. All of it is a pure function of
 * the position. Only a sampler and buckets need tables, which `order_bind` makes. */
#ifndef PRONG_ENGINE_ORDER_H
#define PRONG_ENGINE_ORDER_H

#include "io/dataset/dataset.h"
#include "src/engine/pipeline.h"

/* The positions in an epoch. */
static inline int64_t order_samples(const struct pipeline *pipeline, const struct dataset *dataset)
{
    return pipeline->sampling.samples ? pipeline->sampling.samples : dataset->catalog.count;
}

/* Makes the tables. `sizes` are the images', and are needed only with buckets. */
int order_bind(struct pipeline *pipeline, const struct dataset *dataset, const struct extent *sizes,
               struct attachments *files, struct prong_error *err);

/* For another phase of the same job, in place of `order_bind`. */
void order_share(struct pipeline *pipeline, const struct pipeline *bound);

/* Accepts NULL. */
void order_release(struct order *order);

/* The id at an index of the order, which `repeats` consecutive positions share. An index past the
 * epoch's end is valid too, for replacing a bad image. */
int64_t order_id_at(const struct pipeline *pipeline, const struct dataset *dataset, int64_t epoch,
                    int64_t index);

/* The recipe to draw from: the pipeline's own, or that of the position's bucket. */
const struct recipe *order_recipe_at(const struct pipeline *pipeline, int64_t epoch,
                                     int64_t position);

/* The size to which a batch pads the sample, or zeros without buckets. */
struct extent order_shape_at(const struct pipeline *pipeline, int64_t epoch, int64_t position);

/* Bounds the samples of all buckets. */
struct size_bound order_bound(const struct pipeline *pipeline);

/* Hashes of all that decides the order besides the seed and the dataset. 0 without the key. */
struct order_identity {
    uint64_t sampler, buckets;
};

struct order_identity order_identity(const struct pipeline *pipeline);

#endif
