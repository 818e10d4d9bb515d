/* The agent's threads. They make the ordered shards, oldest first, and spool them piece by piece.
 */
#ifndef PRONG_CSD_AGENT_POOL_H
#define PRONG_CSD_AGENT_POOL_H

#include "src/csd/spool.h"
#include "src/engine/sampler.h"

/* All of which must outlive the pool. */
struct agent_pool_parts {
    const struct job *job;
    const struct dataset *dataset;
    const struct kernels *kernels;
    const struct spool *spool;
    /* These are called from the threads. After a failure a thread does no more. */
    void (*tell_piece)(void *context, struct piece_report news);
    void (*tell_failure)(void *context, const struct prong_error *err);
    void *context;
};

struct agent_pool;

struct agent_pool *agent_pool_start(const struct agent_pool_parts *parts, int threads,
                                    struct prong_error *err);

int agent_pool_order(struct agent_pool *pool, const struct shard_order *order,
                     struct prong_error *err);

/* Removes an order's file, and begins no more of its pieces. */
void agent_pool_release(struct agent_pool *pool, int64_t number);

/* Waits for the pieces in hand. Accepts NULL. */
void agent_pool_stop(struct agent_pool *pool);

#endif
