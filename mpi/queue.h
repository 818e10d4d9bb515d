/* The shard queue: a ring of words in a window on rank 0, claimed from by one-sided fetch-and-add.
 * Claims do not block, since over TCP one waits until rank 0 next enters MPI. */
#ifndef PRONG_MPI_QUEUE_H
#define PRONG_MPI_QUEUE_H

#include "src/base/error.h"
#include "src/sched/claim.h"

#include <mpi.h>

struct queue {
    MPI_Win window;
    MPI_Request request;
    uint64_t increment, old_word;
};

/* Collective. */
int queue_begin(struct queue *queue, MPI_Comm comm, struct prong_error *err);
void queue_end(struct queue *queue);

/* Starts a fetch-and-add, or looks after the one under way, which must have the same arguments.
 * Returns true once `old_word` holds its result. */
bool queue_poll_add(struct queue *queue, int word, uint64_t increment, uint64_t *old_word);

/* The same for a claim on a pending segment's shards. */
bool queue_poll_claim(struct queue *queue, int64_t pending_segment, int64_t range_length,
                      enum queue_end end, struct claim *claim);

static inline bool queue_is_claiming(const struct queue *queue)
{
    return queue->request != MPI_REQUEST_NULL;
}

/* Frees a pending segment's words for pending segment + QUEUE_RING_SIZE. For one rank to call, when
 * all have left the pending segment.
 */
void queue_recycle(struct queue *queue, int64_t pending_segment);

#endif
