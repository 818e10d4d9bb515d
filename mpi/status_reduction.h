/* The ranks combine their states in one non-blocking reduction after another. All see the same
 * results in the same order, so they can enter the same collective calls knowing that every other
 * rank is about to, and a failure reaches them all before any does. */
#ifndef PRONG_MPI_STATUS_REDUCTION_H
#define PRONG_MPI_STATUS_REDUCTION_H

#include <mpi.h>
#include <stdbool.h>
#include <stdint.h>

struct tally {
    /* The least of each over the ranks. Spans before `finished` have all their work done, and
     * those before `settled` are closed and synced too. */
    int64_t finished, settled;
    /* The most of each. */
    int64_t wanted, failed, stopping;
    int64_t end_segment, halted; /* the window's, from rank 0 */
    /* The sums. The rate is that of all of a rank's devices. */
    int64_t samples, samples_per_hour;
};

struct rounds {
    MPI_Comm comm;
    MPI_Datatype type;
    MPI_Op combine;
    MPI_Request request;
    struct tally sent, received;
    double next_start;
};

/* Collective. */
void rounds_begin(struct rounds *rounds, MPI_Comm comm);

/* Returns true, with the result in `all`, when a round has ended. Joins the next one after a short
 * rest, or at once if `own` has news. */
bool rounds_poll(struct rounds *rounds, const struct tally *own, struct tally *all);

/* Collective. Call it straight after a poll that returned true. */
void rounds_end(struct rounds *rounds);

#endif
