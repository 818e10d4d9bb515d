/* The ranks combine their states in one non-blocking reduction after another. All see the same
 * results in the same order, so they can enter the same collective calls knowing that every other
 * rank is about to, and a failure reaches them all before any does. */
#ifndef PRONG_MPI_STATUS_REDUCTION_H
#define PRONG_MPI_STATUS_REDUCTION_H

#include <mpi.h>
#include <stdbool.h>
#include <stdint.h>

struct rank_status {
    /* The least of each over the ranks. Pending segments before `finished` have all their work
     * done, and those before `settled` are closed and synced too. */
    int64_t finished, settled;
    /* The most of each. */
    int64_t wanted, failed, stopping;
    int64_t end_segment, halted; /* the window's, from rank 0 */
    /* The sums. The rate is that of all of a rank's devices. */
    int64_t samples, samples_per_hour;
};

struct status_reduction {
    MPI_Comm comm;
    MPI_Datatype type;
    MPI_Op combine;
    MPI_Request request;
    struct rank_status sent, received;
    double next_start;
};

/* Collective. */
void status_reduction_begin(struct status_reduction *reduction, MPI_Comm comm);

/* Returns true, with the result in `all`, when a status reduction has ended. Joins the next one
 * after a short rest, or at once if `own` has news. */
bool status_reduction_poll(struct status_reduction *reduction, const struct rank_status *own,
                           struct rank_status *all);

/* Collective. Call it straight after a poll that returned true. */
void status_reduction_end(struct status_reduction *reduction);

#endif
