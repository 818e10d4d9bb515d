/* MPI's own shared windows lie in /dev/shm, which a container often limits to 64 MB, and a window
 * that does not fit ends in SIGBUS. A memfd has no such limit, and goes when its last user does. */
#include "mpi/node_bytes.h"

#include "mpi/agree.h"
#include "src/base/bulk.h"
#include "src/base/files.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

/* How the node's other ranks find the first one's file. */
struct invitation {
    char path[64]; /* empty if it has none */
    uint64_t device, inode;
};

static int make_anonymous(char *path, size_t size)
{
    int fd = memfd_create("prong-catalog", MFD_CLOEXEC);
    snprintf(path, size, "/proc/%d/fd/%d", (int)getpid(), fd);
    return fd;
}

/* For ranks that each have a container of their own, and cannot look into one another. */
static int make_named(char *path, size_t size)
{
    snprintf(path, size, "/dev/shm/prong-XXXXXX");
    return mkostemp(path, O_CLOEXEC);
}

static bool has_room(int fd, size_t size)
{
    struct statvfs disk;
    struct rlimit limit;
    return fstatvfs(fd, &disk) == 0 && (!disk.f_blocks || disk.f_bavail * disk.f_frsize >= size) &&
           getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur >= size;
}

static int accept_invitation(const struct invitation *invitation)
{
    struct stat status;
    if (stat(invitation->path, &status) < 0 || status.st_dev != invitation->device ||
        status.st_ino != invitation->inode)
        return -1;
    return open(invitation->path, O_RDONLY | O_CLOEXEC);
}

/* Collective. An empty file that all the node's ranks have open, or -1 on all of them. */
static int open_together(MPI_Comm node, int (*make)(char *, size_t), size_t size)
{
    bool is_first = comm_rank(node) == 0;
    struct invitation invitation = {.inode = 0};
    struct stat status;
    int fd = is_first ? make(invitation.path, sizeof invitation.path) : -1;
    if (fd >= 0 && has_room(fd, size) && fstat(fd, &status) == 0) {
        invitation.device = status.st_dev;
        invitation.inode = status.st_ino;
    }
    MPI_Bcast(&invitation, sizeof invitation, MPI_BYTE, 0, node);
    if (!is_first)
        fd = accept_invitation(&invitation);
    struct prong_error ignored = {0};
    int result = agree(node, fd, &ignored);
    if (is_first && fd >= 0 && make == make_named)
        unlink(invitation.path);
    if (result < 0 && fd >= 0)
        close(fd);
    return result < 0 ? -1 : fd;
}

static int share_on_node(MPI_Comm node, struct buffer *bytes, void **mapped, int *copies,
                         struct prong_error *err)
{
    const char *name = "the node's shared memory";
    uint64_t size = bytes->size;
    MPI_Bcast(&size, 1, MPI_UINT64_T, 0, node);
    if (comm_size(node) == 1)
        return 0;
    int fd = open_together(node, make_anonymous, size);
    if (fd < 0)
        fd = open_together(node, make_named, size);
    if (fd < 0) {
        *copies = comm_size(node);
        return agree_on_bytes(node, bytes, err);
    }
    int result = agree(node, comm_rank(node) ? 0 : bulk_move_to_file(fd, name, bytes, err), err);
    void *memory = result < 0 ? MAP_FAILED : mmap(NULL, size, PROT_READ, MAP_SHARED, fd, 0);
    if (memory != MAP_FAILED) {
        *mapped = memory;
        bytes->size = size;
    } else if (result == 0) {
        result = fail_errno(err, "map", name);
    }
    close(fd);
    return result;
}

int node_bytes_share(MPI_Comm comm, struct buffer *bytes, void **mapped, int *copies,
                     struct prong_error *err)
{
    MPI_Comm node, firsts;
    *mapped = NULL;
    *copies = 1;
    MPI_Comm_split_type(comm, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
    MPI_Comm_split(comm, comm_rank(node) == 0 ? 0 : MPI_UNDEFINED, 0, &firsts);
    int result = agree(comm, firsts == MPI_COMM_NULL ? 0 : agree_on_bytes(firsts, bytes, err), err);
    if (result == 0)
        result = agree(comm, share_on_node(node, bytes, mapped, copies, err), err);
    if (result < 0 && *mapped)
        munmap(*mapped, bytes->size);
    if (firsts != MPI_COMM_NULL)
        MPI_Comm_free(&firsts);
    MPI_Comm_free(&node);
    return result;
}
