/* Carries out the scheduler's decisions (src/sched/dispatch.h): makes its claims on the queue, and
 * gives the shards to the rank's workers and to its CSD. Only the writer thread (staging.h) calls
 * these. */
#ifndef PRONG_RUN_CLAIMS_H
#define PRONG_RUN_CLAIMS_H

#include "mpi/queue.h"
#include "src/csd/host/drive.h"
#include "src/run/shard_writer.h"

struct claims {
    struct queue queue;
    struct dispatch dispatch;
    struct work_queue *work;
    struct request request; /* the claim in flight */
    /* The host's rate has been measured up to this time, and this many samples. */
    double host_timed_until;
    int64_t host_timed_samples;

    /* The caller sets these, and keeps the last three up to date. */
    struct shard_writer *writer;
    struct engine *engine;
    struct drive *drive; /* may be NULL */
    int64_t opened, synced;
    double others_rate;
};

/* Starts the scheduler. `work` and `work_plan` must outlive the claims. */
void claims_begin(struct claims *claims, struct work_queue *work, const struct work_plan *work_plan,
                  int ranks);

/* Claims shards while a device needs work, and submits those that can now be made. */
int claims_advance(struct claims *claims, struct prong_error *err);

/* Frees a shard that has been handed back. */
void claims_release(struct claims *claims, struct shard *shard);

/* Whether the rank has nothing to do until it gets another shard. */
bool claims_is_idle(const struct claims *claims);

/* Call it after the engine and the drive have stopped. Frees the remaining shards. */
void claims_end(struct claims *claims);

#endif
