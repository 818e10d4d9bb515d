/* Broadcasts bytes into shared memory, so that each node holds one copy for all its ranks. */
#ifndef PRONG_MPI_NODE_BYTES_H
#define PRONG_MPI_NODE_BYTES_H

#include "src/base/buffer.h"

#include <mpi.h>

/* Collective. Gives all ranks the bytes in rank 0's buffer. If `*mapped` is set, they are in
 * `bytes->size` bytes of read-only memory there, which the caller must munmap, and the buffer holds
 * no data. If it is NULL, they are in the buffer. `*copies` is how many copies this node holds. */
int node_bytes_share(MPI_Comm comm, struct buffer *bytes, void **mapped, int *copies,
                     struct prong_error *err);

#endif
