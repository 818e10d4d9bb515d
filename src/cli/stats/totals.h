/* Measures every sample of a dataset once, on all ranks and their threads. */
#ifndef PRONG_CLI_STATS_TOTALS_H
#define PRONG_CLI_STATS_TOTALS_H

#include "mpi/rank.h"
#include "src/cli/stats/measure.h"

struct totals {
    int64_t samples; /* which lacks the bad images */
    struct moments channel[];
};

/* Collective. `totals` starts as zeros, and rank 0's gets the result. Its bits do not depend on the
 * number of ranks or threads. */
int totals_measure(struct totals *totals, const struct rank *rank,
                   const struct fixed_recipe *recipe, struct prong_error *err);

static inline size_t totals_bytes(int channels)
{
    return sizeof(struct totals) + (size_t)channels * sizeof(struct moments);
}

#endif
