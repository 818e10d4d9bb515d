/* The shard queue: a ring of 64-bit counters (words) in an MPI window on rank 0. A rank claims work
 * with a one-sided fetch-and-add on one of them. src/sched/claim.h explains the words and the ring.
 *
 * Claims do not block, because over TCP a claim completes only when rank 0 next enters MPI. Each
 * rank has at most one in flight. */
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

/* Both are collective. The words start at zero. */
int queue_begin(struct queue *queue, MPI_Comm comm, struct prong_error *err);
void queue_end(struct queue *queue);

/* Starts a fetch-and-add, or tests the one in flight, which must have the same arguments. Returns
 * true once `old_word` holds the value from before the addition. */
bool queue_poll_add(struct queue *queue, int word, uint64_t increment, uint64_t *old_word);

/* The same for a claim of one of a range's shards. */
bool queue_poll_claim(struct queue *queue, int64_t range, int64_t range_length, enum queue_end end,
                      struct claim *claim);

static inline bool queue_is_claiming(const struct queue *queue)
{
    return queue->request != MPI_REQUEST_NULL;
}

/* Resets a range's words, so that range + QUEUE_RING_SIZE can use them. One rank calls this, once
 * no rank can claim from the range any more. */
void queue_recycle(struct queue *queue, int64_t range);

#endif
