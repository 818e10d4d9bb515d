/* Passes an open file from rank 0 to the other ranks of its node, over Unix sockets. They then
 * share one open file description, which the kernel counts as one opener. */
#ifndef PRONG_MPI_NODE_DESCRIPTOR_H
#define PRONG_MPI_NODE_DESCRIPTOR_H

#include <mpi.h>
#include <stdint.h>

struct descriptor_channel {
    MPI_Comm comm;
    int socket;      /* -1 if this rank has none */
    uint64_t secret; /* in the sockets' names, so that no stranger can take one first */
};

/* Collective. It cannot fail: a rank that is not reached just receives nothing. */
void descriptor_channel_open(struct descriptor_channel *channel, MPI_Comm comm);
void descriptor_channel_close(struct descriptor_channel *channel);

/* For rank 0. */
void descriptor_send(const struct descriptor_channel *channel, int fd);

/* For the others, once they know that rank 0 has sent. Returns a descriptor of the file at `path`,
 * or -1 if none has come, as between containers with networks of their own. */
int descriptor_receive(const struct descriptor_channel *channel, const char *path);

#endif
