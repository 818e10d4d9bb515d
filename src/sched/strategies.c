#include "src/sched/strategies.h"

#include <math.h>

/* A CSD that has rested for this many of its shard times is timed afresh. Otherwise one slow spell
 * would put it out of work for good. */
static const double shards_until_retimed = 10, least_rest_seconds = 1;

/* The stretch after the last that the CSD may claim from. */
static int64_t horizon(const struct dispatch *dispatch, const struct outlook *outlook,
                       int64_t ahead)
{
    const struct agenda *agenda = dispatch->agenda;
    int64_t with_free_words = agenda->span[outlook->settled].stretch + QUEUE_SPANS;
    return MIN(MIN(dispatch->head + 1 + ahead, with_free_words), agenda->stretches);
}

/* The nearest stretch that the host will not run out of before the CSD has made one more shard. */
static int64_t choose_meet(struct dispatch *dispatch, const struct outlook *outlook)
{
    double shard = (double)dispatch->agenda->schedule.batch_size;
    double rested = outlook->now - dispatch->csd_busy_time;
    if (rested > least_rest_seconds &&
        rested * pace_rate(&dispatch->csd_pace) > shards_until_retimed * shard)
        dispatch->csd_pace = (struct pace){0};
    double host_rate = pace_rate(&dispatch->host_pace), csd_rate = pace_rate(&dispatch->csd_pace);
    /* Trying one shard blind is safe, since the host keeps whatever part of it gets done. */
    bool is_blind = host_rate == 0 || csd_rate == 0;
    if (is_blind && outlook->csd_backlog)
        return -1;

    double unclaimed = -shard;
    for (int64_t stretch = dispatch->head; stretch < horizon(dispatch, outlook, MEET_SPANS_AHEAD);
         stretch++) {
        int64_t left = dispatch_sighting(dispatch, stretch).left;
        if (left == 0)
            continue;
        if (is_blind)
            return stretch;
        unclaimed += (double)left * shard;
        double made = outlook->now + ((double)outlook->csd_backlog + shard) / csd_rate;
        /* The host has its last claim to make, and then its share of the rest. While it waits for
         * a trainer, all that moves on with the clock. */
        double due = MAX(dispatch->head_claim_time + shard / host_rate, outlook->now) +
                     unclaimed / (host_rate + outlook->others_rate);
        if (made <= due)
            return stretch;
    }
    return -1;
}

/* The first of this epoch and the next in which the CSD has had less than its share. */
static int64_t choose_epoch(const struct dispatch *dispatch, const struct outlook *outlook,
                            double share, int64_t most_shards)
{
    for (int64_t stretch = dispatch->head; stretch < horizon(dispatch, outlook, 1); stretch++) {
        struct sighting seen = dispatch_sighting(dispatch, stretch);
        double length = (double)agenda_stretch_length(dispatch->agenda, stretch);
        if (seen.left > 0 && seen.csd_shards < MIN(llround(share * length), most_shards))
            return stretch;
    }
    return -1;
}

/* The shards on which the CSD is timed count towards its share of the first epoch. */
static int64_t choose_mte(struct dispatch *dispatch, const struct outlook *outlook)
{
    int64_t shard = dispatch->agenda->schedule.batch_size;
    if (dispatch->mte_share == 0 && dispatch->host_pace.all_samples >= TIMED_SHARDS * shard &&
        dispatch->csd_pace.all_samples >= TIMED_SHARDS * shard)
        dispatch->mte_share =
            pace_rate(&dispatch->csd_pace) / (dispatch_rate(dispatch) + outlook->others_rate);
    return choose_epoch(dispatch, outlook, dispatch->mte_share > 0 ? dispatch->mte_share : 1,
                        dispatch->spool_shards);
}

int64_t strategy_choose(struct dispatch *dispatch, const struct outlook *outlook)
{
    switch (dispatch->agenda->strategy) {
    case STRATEGY_MEET:
        return choose_meet(dispatch, outlook);
    case STRATEGY_MTE:
        return choose_mte(dispatch, outlook);
    case STRATEGY_WRR:
        return choose_epoch(dispatch, outlook, 1, INT64_MAX);
    case STRATEGY_CSD_ONLY: /* it takes the host's part, at the head */
        break;
    }
    return -1;
}

/* Near the end of a run no whole shard is in time, which would leave the CSD idle for up to one. */
bool strategy_shares(const struct dispatch *dispatch, const struct outlook *outlook)
{
    const struct agenda *agenda = dispatch->agenda;
    double host_rate = pace_rate(&dispatch->host_pace), csd_rate = pace_rate(&dispatch->csd_pace);
    double part = (double)agenda->schedule.batch_size * csd_rate;
    return agenda->strategy == STRATEGY_MEET && host_rate > 0 &&
           horizon(dispatch, outlook, MEET_SPANS_AHEAD) == agenda->stretches &&
           part >= (double)dispatch->csd_appetite * (host_rate + csd_rate);
}
