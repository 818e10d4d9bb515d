/* Collectives that give all ranks the same result, above all whether any of them has failed. A rank
 * that waits in `agree` sleeps, where a blocking MPI call would spin. */
#ifndef PRONG_MPI_AGREE_H
#define PRONG_MPI_AGREE_H

#include "src/base/buffer.h"

#include <mpi.h>

int comm_rank(MPI_Comm comm);
int comm_size(MPI_Comm comm);

/* Collective. Returns 0 if every rank's `result` is 0 or more. Otherwise all ranks get -1 and the
 * message of the lowest one that failed. */
int agree_all(MPI_Comm comm, int result, struct prong_error *err);

/* The same, in a form that lets an analyser see that a rank's own failure is never lost. */
static inline int agree(MPI_Comm comm, int result, struct prong_error *err)
{
    return agree_all(comm, result, err) < 0 || result < 0 ? -1 : 0;
}

/* Collective. Gives all ranks the `size` bytes in rank 0's buffer. */
int agree_on_bytes(MPI_Comm comm, struct buffer *bytes, struct prong_error *err);

/* Collective. Appends every rank's bytes, in rank order, to rank 0's `all`. */
int gather_bytes(MPI_Comm comm, const void *bytes, size_t size, struct buffer *all,
                 struct prong_error *err);

/* Completes a request without spinning. */
void wait_without_spinning(MPI_Request *request);

#endif
