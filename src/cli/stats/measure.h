/* Reads samples for prong stats, and adds up their values. */
#ifndef PRONG_CLI_STATS_MEASURE_H
#define PRONG_CLI_STATS_MEASURE_H

#include "src/cli/stats/fixed_recipe.h"
#include "src/cli/stats/moments.h"

/* One thread's state. */
struct measurer;

/* The arguments must outlive it. Returns NULL if memory runs out. */
struct measurer *measurer_create(const struct fixed_recipe *recipe, const struct dataset *dataset,
                                 const struct kernels *kernels);
void measurer_destroy(struct measurer *measurer);

/* Adds a sample to the moments of each channel, and returns 1. Returns 0, with the reason in `err`,
 * for a bad image that the job would replace. */
int measure_sample(struct measurer *measurer, int64_t id, struct moments *channels,
                   struct prong_error *err);

#endif
