/* sampler.weights: how likely each image is to be drawn. */
#ifndef PRONG_ENGINE_WEIGHTS_H
#define PRONG_ENGINE_WEIGHTS_H

#include "io/pack/catalog.h"
#include "src/engine/order_settings.h"

/* Sets a whole number for each id, so that sums and draws are exact on every machine. Their sum is
 * above 0 and below 2^63, and only a weight of 0 becomes 0. */
int weights_read(const struct sampling *sampling, const struct catalog *catalog,
                 struct attachments *files, uint64_t *weights, struct prong_error *err);

#endif
