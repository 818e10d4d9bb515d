#include "mpi/node_descriptor.h"

#include "mpi/agree.h"
#include "src/base/hash.h"

#include <stdio.h>
#include <string.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

/* An abstract name, which leaves no file behind. Anyone can list those, so one rank's name does not
 * show the next. */
static struct sockaddr_un address_of(const struct descriptor_channel *channel, int rank)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    const uint64_t key[] = {channel->secret, (uint64_t)rank};
    snprintf(address.sun_path + 1, sizeof address.sun_path - 1, "prong-%016llx",
             (unsigned long long)hash_bytes(key, sizeof key));
    return address;
}

void descriptor_channel_open(struct descriptor_channel *channel, MPI_Comm comm)
{
    *channel = (struct descriptor_channel){.comm = comm, .socket = -1};
    if (comm_size(comm) == 1)
        return;
    if (getrandom(&channel->secret, sizeof channel->secret, 0) != sizeof channel->secret)
        channel->secret = 0;
    MPI_Bcast(&channel->secret, 1, MPI_UINT64_T, 0, comm);
    struct sockaddr_un address = address_of(channel, comm_rank(comm));
    if (channel->secret)
        channel->socket = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    int is_bound = channel->socket >= 0 &&
                   bind(channel->socket, (struct sockaddr *)&address, sizeof address) == 0;
    /* Rank 0 must not send to a name that someone else may hold. */
    MPI_Allreduce(MPI_IN_PLACE, &is_bound, 1, MPI_INT, MPI_LAND, comm);
    if (!is_bound)
        descriptor_channel_close(channel);
}

void descriptor_channel_close(struct descriptor_channel *channel)
{
    if (channel->socket >= 0)
        close(channel->socket);
    channel->socket = -1;
}

union rights {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(sizeof(int))];
};

void descriptor_send(const struct descriptor_channel *channel, int fd)
{
    union rights rights = {.bytes = {0}};
    rights.header = (struct cmsghdr){
        .cmsg_len = CMSG_LEN(sizeof fd), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    memcpy(CMSG_DATA(&rights.header), &fd, sizeof fd);
    for (int rank = 1; channel->socket >= 0 && rank < comm_size(channel->comm); rank++) {
        struct sockaddr_un address = address_of(channel, rank);
        struct msghdr message = {.msg_name = &address,
                                 .msg_namelen = sizeof address,
                                 .msg_control = &rights,
                                 .msg_controllen = sizeof rights};
        sendmsg(channel->socket, &message, MSG_NOSIGNAL);
    }
}

static bool is_file_at(int fd, const char *path)
{
    struct stat open, named;
    return fstat(fd, &open) == 0 && stat(path, &named) == 0 && open.st_dev == named.st_dev &&
           open.st_ino == named.st_ino;
}

int descriptor_receive(const struct descriptor_channel *channel, const char *path)
{
    while (channel->socket >= 0) {
        union rights rights;
        /* Room for exactly one descriptor. The kernel closes any more. */
        struct msghdr message = {.msg_control = &rights, .msg_controllen = CMSG_LEN(sizeof(int))};
        if (recvmsg(channel->socket, &message, MSG_CMSG_CLOEXEC) < 0)
            break;
        if (!CMSG_FIRSTHDR(&message) || rights.header.cmsg_type != SCM_RIGHTS)
            continue;
        int fd;
        memcpy(&fd, CMSG_DATA(&rights.header), sizeof fd);
        if (is_file_at(fd, path))
            return fd;
        close(fd);
    }
    return -1;
}
