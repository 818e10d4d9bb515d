/* One rank's decisions on the queue: what to claim next, for which device, and where it goes. There
 * is no MPI call and no clock here, so a simulation can run thousands of these.
 *
 * The caller asks `dispatch_next` for a fetch-and-add, makes it, and brings the old word to
 * `dispatch_result`. It acts on the tickets, and gives each back once its shard is written. */
#ifndef PRONG_SCHED_DISPATCH_H
#define PRONG_SCHED_DISPATCH_H

#include "src/sched/claim.h"
#include "src/sched/rate_estimate.h"
#include "src/sched/work_plan.h"

/* The shards on which a device is timed. */
enum { TIMED_SHARDS = 10 };

/* A shard that this rank has claimed. */
struct ticket {
    int64_t range, epoch, first_position, count;
    int64_t pending_segment,
        index; /* where it goes; the pending segment is -1 until it has a place */
    /* Both are set once the CSD is overdue or lost: the host then makes what is missing. */
    bool for_host, for_csd;
    bool is_shared;      /* the host had it first, and the CSD helps */
    bool is_spooled;     /* set by the caller, when the CSD has made all of it */
    struct shard *shard; /* the caller's */
    struct ticket *next;
};

/* How things stand outside. */
struct scheduler_inputs {
    double now;
    int64_t opened, settled; /* pending segments that all ranks have opened, and closed */
    bool host_is_hungry;
    int64_t csd_backlog; /* samples that it has been given and has still to make */
    double others_rate;  /* of all devices of the other ranks */
};

struct request {
    enum { REQUEST_HOST_SHARD, REQUEST_CSD_SHARD, REQUEST_PLACE } kind;
    int64_t range;
    enum queue_end end;
    struct ticket *ticket; /* that wants the place */
    int word;
};

/* What this rank's own claims have shown of a queue range. */
struct queue_snapshot {
    int64_t range, left, csd_shards;
};

struct dispatch {
    const struct work_plan *work_plan;
    int ranks;
    struct ticket *tickets; /* in the order of claiming */

    int64_t head;         /* the queue range that the host claims from */
    bool is_leaving_head; /* which has run out */
    double head_claim_time;
    int64_t min_place; /* no later claim gets one before it */
    struct queue_snapshot snapshots[QUEUE_RING_SIZE];

    bool has_csd;
    int64_t spool_shards, csd_tickets, csd_appetite;
    struct rate_estimate host_rate, csd_rate;
    double csd_busy_time; /* when it last had work */
    double mte_share;     /* 0 until both sides are timed */
};

void dispatch_begin(struct dispatch *dispatch, const struct work_plan *work_plan, int ranks);
void dispatch_end(struct dispatch *dispatch);

/* Its spool holds `spool_shards`, and it needs `appetite` samples in hand to keep busy. */
void dispatch_add_csd(struct dispatch *dispatch, int64_t spool_shards, int64_t appetite);
void dispatch_lose_csd(struct dispatch *dispatch);

void dispatch_time_host(struct dispatch *dispatch, int64_t samples, double seconds);
void dispatch_time_csd(struct dispatch *dispatch, int64_t samples, double seconds);
double dispatch_rate(const struct dispatch *dispatch);

/* Returns false if there is nothing to ask for now, and may then share a ticket with the CSD. One
 * request is under way at a time. */
bool dispatch_next(struct dispatch *dispatch, const struct scheduler_inputs *inputs,
                   struct request *request);
int dispatch_result(struct dispatch *dispatch, const struct request *request, uint64_t old_word,
                    double now, struct prong_error *err);

/* Frees the ticket. */
void dispatch_done(struct dispatch *dispatch, struct ticket *ticket);

/* The pending segment of `min_place`. */
int64_t dispatch_claiming(const struct dispatch *dispatch);

/* For the status reductions: the pending segments that this rank has left for good, and those that
 * it wants open. */
int64_t dispatch_finished(const struct dispatch *dispatch);
int64_t dispatch_wanted(const struct dispatch *dispatch, int64_t opened);

static inline struct queue_snapshot dispatch_snapshot(const struct dispatch *dispatch,
                                                      int64_t range)
{
    struct queue_snapshot seen = dispatch->snapshots[range % QUEUE_RING_SIZE];
    if (seen.range == range)
        return seen;
    return (struct queue_snapshot){.range = range,
                                   .left = work_plan_range_length(dispatch->work_plan, range),
                                   .csd_shards = 0};
}

#endif
