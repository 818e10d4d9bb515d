/* Carries out the dispatcher's decisions: makes its claims on the queue, and gives the shards to
 * the rank's workers and to its CSD. For the writer thread alone. */
#ifndef PRONG_RUN_CLAIMS_H
#define PRONG_RUN_CLAIMS_H

#include "mpi/queue.h"
#include "src/csd/host/drive.h"
#include "src/engine/engine.h"

struct claims {
    struct queue queue;
    struct dispatch dispatch;
    struct request request; /* the one under way */
    double host_timed_until;

    /* The caller sets these, and keeps the last three up to date. */
    struct work_queue *work;
    struct engine *engine;
    struct drive *drive; /* may be NULL */
    int64_t opened, synced;
    double others_rate;
};

/* Claims while a device wants work, and hands out the shards whose time has come. */
int claims_advance(struct claims *claims, struct prong_error *err);

/* In place of `work_release`. */
void claims_release(struct claims *claims, struct chunk *chunk);

/* Whether the rank has nothing to do until it gets another shard. */
bool claims_is_idle(const struct claims *claims);

/* After the engine and the drive have stopped. Frees the shards that are left. */
void claims_end(struct claims *claims);

#endif
