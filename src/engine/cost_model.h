/* What a sample costs on one core of this node. A short measurement gives the seconds for a unit of
 * each kind of work, and many more plans, which are cheap to draw, give the units in a sample. */
#ifndef PRONG_ENGINE_COST_MODEL_H
#define PRONG_ENGINE_COST_MODEL_H

#include "src/engine/sampler.h"

struct cost_model {
    double objects_bytes;              /* of the average sample */
    double seconds[WORK_COUNT], total; /* for a sample, on average */
    double bytes_read;                 /* likewise; 0 if the system does not say */
    int measured;                      /* samples */
};

/* Renders samples for about `seconds`. With `as_packed`, it first packs each in memory, to learn
 * what a pack of a dataset that has none would give. */
int cost_model_fit(struct cost_model *model, const struct pipeline *pipeline,
                   const struct dataset *dataset, const struct kernels *kernels, bool as_packed,
                   double seconds, struct prong_error *err);

#endif
