/* Turns the rank's orders into pieces in the spool. The engine makes the samples, each piece on one
 * thread, and the oldest order comes first. */
#ifndef PRONG_CSD_AGENT_POOL_H
#define PRONG_CSD_AGENT_POOL_H

#include "src/csd/spool.h"
#include "src/engine/sampler.h"

/* All that it points to must outlive the pool. */
struct agent_pool_config {
    const struct job *job;
    const struct dataset *dataset;
    const struct kernels *kernels;
    const struct spool *spool;
    int threads;
    /* These are called from the engine's threads. After a failure no more pieces are begun. */
    void (*report_piece)(void *context, struct piece_report report);
    void (*report_failure)(void *context, const struct prong_error *err);
    void *context;
};

struct agent_pool;

struct agent_pool *agent_pool_start(const struct agent_pool_config *config,
                                    struct prong_error *err);

int agent_pool_order(struct agent_pool *pool, const struct shard_order *order,
                     struct prong_error *err);

/* Removes an order's file, and begins no more of its pieces. */
void agent_pool_release(struct agent_pool *pool, int64_t number);

/* Waits for the pieces that are begun. Accepts NULL. */
void agent_pool_stop(struct agent_pool *pool);

#endif
