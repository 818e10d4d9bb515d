/* What a run has to make, and how that lies on the words of the queue. All ranks have the same.
 *
 * A pending segment is a segment that is still to be made, and a place is the room for one shard in
 * a pending segment. Both are numbered through the run from 0. A queue range is the pending
 * segments that share a word: one pending segment, or under mte and wrr those of an epoch. */
#ifndef PRONG_SCHED_WORK_PLAN_H
#define PRONG_SCHED_WORK_PLAN_H

#include "src/config/csd_settings.h"
#include "src/sched/schedule.h"

/* For an epoch in which an earlier run has moved shards. */
struct epoch_order {
    int64_t epoch;
    int64_t is_fixed; /* a segment that is to be made again must get the shards that it had */
    int64_t shards[]; /* for each place of the epoch */
};

struct work_plan {
    struct schedule schedule;
    enum strategy strategy;
    int64_t pending_count, range_count, samples;
    /* Each of these has one more entry, which marks the end. */
    struct pending_segment {
        int64_t segment, first_place, range;
    } * pending_segment;
    int64_t *first_pending;
    const struct buffer *orders;
};

static inline int64_t epoch_shards(const struct schedule *schedule)
{
    return DIVIDE_UP(schedule->samples, schedule->batch_size);
}

static inline size_t epoch_order_bytes(const struct schedule *schedule)
{
    return sizeof(struct epoch_order) + (size_t)epoch_shards(schedule) * sizeof(int64_t);
}

/* `published` has a byte for each segment. `orders` holds any number of struct epoch_order, and
 * must outlive the work plan. Free the work plan after a failure too. */
int work_plan_make(struct work_plan *work_plan, const struct schedule *schedule,
                   const uint8_t *published, const struct buffer *orders, enum strategy strategy,
                   struct prong_error *err);
void work_plan_free(struct work_plan *work_plan);

static inline struct segment_place work_plan_segment(const struct work_plan *work_plan,
                                                     int64_t pending_segment)
{
    return schedule_place(&work_plan->schedule,
                          work_plan->pending_segment[pending_segment].segment);
}

static inline int64_t work_plan_first_place(const struct work_plan *work_plan, int64_t range)
{
    return work_plan->pending_segment[work_plan->first_pending[range]].first_place;
}

static inline int64_t work_plan_range_length(const struct work_plan *work_plan, int64_t range)
{
    return work_plan_first_place(work_plan, range + 1) - work_plan_first_place(work_plan, range);
}

/* Whether closing this pending segment frees its queue range's words. */
static inline bool work_plan_ends_range(const struct work_plan *work_plan, int64_t pending_segment)
{
    return work_plan->pending_segment[pending_segment + 1].range !=
           work_plan->pending_segment[pending_segment].range;
}

/* The place after the last gives `pending_count`. */
int64_t work_plan_pending_segment_of(const struct work_plan *work_plan, int64_t place);

/* The shard of its epoch that a place gets when the order is fixed. */
int64_t work_plan_shard_for(const struct work_plan *work_plan, int64_t place);

/* Whether the queue range's shards take their places as they come. */
bool work_plan_order_is_free(const struct work_plan *work_plan, int64_t range);

/* Whether the pending segment may hold other shards than its own, so that their list must be kept.
 */
bool work_plan_needs_list(const struct work_plan *work_plan, int64_t pending_segment);

#endif
