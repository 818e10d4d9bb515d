/* Where the strategies differ: from which queue range's tail a CSD gets its next shard. */
#ifndef PRONG_SCHED_STRATEGIES_H
#define PRONG_SCHED_STRATEGIES_H

#include "src/sched/dispatch.h"

/* Under meet, a CSD works at most this many segments ahead of its host. */
enum { MEET_SEGMENTS_AHEAD = 8 };

/* Returns -1 if the CSD should rest for now. */
int64_t strategy_choose(struct dispatch *dispatch, const struct scheduler_inputs *inputs);

/* Whether a CSD that can have no shard of its own should help with the end of the host's. */
bool strategy_shares(const struct dispatch *dispatch, const struct scheduler_inputs *inputs);

#endif
