/* One copy of some bytes for all the ranks of a node. */
#ifndef PRONG_MPI_NODE_BYTES_H
#define PRONG_MPI_NODE_BYTES_H

#include "src/base/buffer.h"

#include <mpi.h>

/* Collective. Gives all ranks the bytes in rank 0's buffer. A rank gets them as `bytes->size` bytes
 * of read-only memory at `*mapped`, for munmap, with the buffer emptied; or, where `*mapped` is
 * NULL, in the buffer. `*copies` is how many the rank's node holds. */
int node_bytes_share(MPI_Comm comm, struct buffer *bytes, void **mapped, int *copies,
                     struct prong_error *err);

#endif
