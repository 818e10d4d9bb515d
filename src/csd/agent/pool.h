/* The agent's threads. They make the ordered shards, oldest first, and spool them piece by piece.
 */
#ifndef PRONG_CSD_AGENT_POOL_H
#define PRONG_CSD_AGENT_POOL_H

#include "src/csd/spool.h"
#include "src/engine/sampler.h"

/* All of which must outlive the mill. */
struct mill_parts {
    const struct job *job;
    const struct dataset *dataset;
    const struct kernels *kernels;
    const struct spool *spool;
    /* These are called from the threads. After a failure a thread does no more. */
    void (*tell_piece)(void *context, struct piece_news news);
    void (*tell_failure)(void *context, const struct prong_error *err);
    void *context;
};

struct mill;

struct mill *mill_start(const struct mill_parts *parts, int threads, struct prong_error *err);

int mill_order(struct mill *mill, const struct order *order, struct prong_error *err);

/* Removes an order's file, and begins no more of its pieces. */
void mill_release(struct mill *mill, int64_t number);

/* Waits for the pieces in hand. Accepts NULL. */
void mill_stop(struct mill *mill);

#endif
