/* What a run has to make, and how that lies on the words of the queue. All ranks have the same.
 *
 * A span is a segment that is still to be made, and a place is the room for one shard in a span.
 * Both are numbered through the run from 0. A stretch is the spans that share a word: one span, or
 * under mte and wrr those of an epoch. */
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

struct agenda {
    struct schedule schedule;
    enum strategy strategy;
    int64_t spans, stretches, samples;
    /* Each of these has one more entry, which marks the end. */
    struct agenda_span {
        int64_t segment, first_place, stretch;
    } * span;
    int64_t *first_span;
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
 * must outlive the agenda. Free the agenda after a failure too. */
int agenda_make(struct agenda *agenda, const struct schedule *schedule, const uint8_t *published,
                const struct buffer *orders, enum strategy strategy, struct prong_error *err);
void agenda_free(struct agenda *agenda);

static inline struct segment_place agenda_segment(const struct agenda *agenda, int64_t span)
{
    return schedule_place(&agenda->schedule, agenda->span[span].segment);
}

static inline int64_t agenda_first_place(const struct agenda *agenda, int64_t stretch)
{
    return agenda->span[agenda->first_span[stretch]].first_place;
}

static inline int64_t agenda_stretch_length(const struct agenda *agenda, int64_t stretch)
{
    return agenda_first_place(agenda, stretch + 1) - agenda_first_place(agenda, stretch);
}

/* Whether closing this span frees its stretch's words. */
static inline bool agenda_ends_stretch(const struct agenda *agenda, int64_t span)
{
    return agenda->span[span + 1].stretch != agenda->span[span].stretch;
}

/* The place after the last gives `spans`. */
int64_t agenda_span_of(const struct agenda *agenda, int64_t place);

/* The shard of its epoch that a place gets when the order is fixed. */
int64_t agenda_shard_for(const struct agenda *agenda, int64_t place);

/* Whether the stretch's shards take their places as they come. */
bool agenda_order_is_free(const struct agenda *agenda, int64_t stretch);

/* Whether the span may hold other shards than its own, so that their list must be kept. */
bool agenda_needs_list(const struct agenda *agenda, int64_t span);

#endif
