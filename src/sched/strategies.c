#include "src/sched/strategies.h"

#include <math.h>

/* A CSD that has rested for this many of its shard times is timed afresh. Otherwise one slow spell
 * would put it out of work for good. */
static const double shards_until_retimed = 10, min_rest_seconds = 1;

/* The queue range after the last that the CSD may claim from. */
static int64_t horizon(const struct dispatch *dispatch, const struct scheduler_inputs *inputs,
                       int64_t ahead)
{
    const struct work_plan *work_plan = dispatch->work_plan;
    int64_t with_free_words = work_plan->pending_segment[inputs->settled].range + QUEUE_RING_SIZE;
    return MIN(MIN(dispatch->head + 1 + ahead, with_free_words), work_plan->range_count);
}

/* The nearest queue range that the host will not run out of before the CSD has made one more shard.
 */
static int64_t choose_meet(struct dispatch *dispatch, const struct scheduler_inputs *inputs)
{
    double shard = (double)dispatch->work_plan->schedule.batch_size;
    double rested = inputs->now - dispatch->csd_busy_time;
    if (rested > min_rest_seconds &&
        rested * rate_estimate_get(&dispatch->csd_rate) > shards_until_retimed * shard)
        dispatch->csd_rate = (struct rate_estimate){0};
    double host_rate = rate_estimate_get(&dispatch->host_rate),
           csd_rate = rate_estimate_get(&dispatch->csd_rate);
    /* Trying one shard blind is safe, since the host keeps whatever part of it gets done. */
    bool is_blind = host_rate == 0 || csd_rate == 0;
    if (is_blind && inputs->csd_backlog)
        return -1;

    double unclaimed = -shard;
    for (int64_t range = dispatch->head; range < horizon(dispatch, inputs, MEET_SEGMENTS_AHEAD);
         range++) {
        int64_t left = dispatch_snapshot(dispatch, range).left;
        if (left == 0)
            continue;
        if (is_blind)
            return range;
        unclaimed += (double)left * shard;
        double made = inputs->now + ((double)inputs->csd_backlog + shard) / csd_rate;
        /* The host has its last claim to make, and then its share of the rest. While it waits for
         * a trainer, all that moves on with the clock. */
        double due = MAX(dispatch->head_claim_time + shard / host_rate, inputs->now) +
                     unclaimed / (host_rate + inputs->others_rate);
        if (made <= due)
            return range;
    }
    return -1;
}

/* The first of this epoch and the next in which the CSD has had less than its share. */
static int64_t choose_epoch(const struct dispatch *dispatch, const struct scheduler_inputs *inputs,
                            double share, int64_t max_shards)
{
    for (int64_t range = dispatch->head; range < horizon(dispatch, inputs, 1); range++) {
        struct queue_snapshot seen = dispatch_snapshot(dispatch, range);
        double length = (double)work_plan_range_length(dispatch->work_plan, range);
        if (seen.left > 0 && seen.csd_shards < MIN(llround(share * length), max_shards))
            return range;
    }
    return -1;
}

/* The shards on which the CSD is timed count towards its share of the first epoch. */
static int64_t choose_mte(struct dispatch *dispatch, const struct scheduler_inputs *inputs)
{
    int64_t shard = dispatch->work_plan->schedule.batch_size;
    if (dispatch->mte_share == 0 && dispatch->host_rate.all_samples >= TIMED_SHARDS * shard &&
        dispatch->csd_rate.all_samples >= TIMED_SHARDS * shard)
        dispatch->mte_share = rate_estimate_get(&dispatch->csd_rate) /
                              (dispatch_rate(dispatch) + inputs->others_rate);
    return choose_epoch(dispatch, inputs, dispatch->mte_share > 0 ? dispatch->mte_share : 1,
                        dispatch->spool_shards);
}

int64_t strategy_choose(struct dispatch *dispatch, const struct scheduler_inputs *inputs)
{
    switch (dispatch->work_plan->strategy) {
    case STRATEGY_MEET:
        return choose_meet(dispatch, inputs);
    case STRATEGY_MTE:
        return choose_mte(dispatch, inputs);
    case STRATEGY_WRR:
        return choose_epoch(dispatch, inputs, 1, INT64_MAX);
    case STRATEGY_CSD_ONLY: /* it takes the host's part, at the head */
        break;
    }
    return -1;
}

/* Near the end of a run no whole shard is in time, which would leave the CSD idle for up to one. */
bool strategy_shares(const struct dispatch *dispatch, const struct scheduler_inputs *inputs)
{
    const struct work_plan *work_plan = dispatch->work_plan;
    double host_rate = rate_estimate_get(&dispatch->host_rate),
           csd_rate = rate_estimate_get(&dispatch->csd_rate);
    double part = (double)work_plan->schedule.batch_size * csd_rate;
    return work_plan->strategy == STRATEGY_MEET && host_rate > 0 &&
           horizon(dispatch, inputs, MEET_SEGMENTS_AHEAD) == work_plan->range_count &&
           part >= (double)dispatch->csd_appetite * (host_rate + csd_rate);
}
