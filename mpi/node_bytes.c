/* MPI's shared windows are in /dev/shm, which a container often limits to 64 MB, and a window that
 * does not fit causes SIGBUS. A memfd has no such limit, and is freed with its last user. */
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

/* How the other ranks find the file of the node's leader, which is its lowest rank. */
struct file_identity {
    char path[64];
    uint64_t device, inode; /* 0 if the leader has no usable file */
};

static int make_anonymous(char *path, size_t size)
{
    int fd = memfd_create("prong-catalog", MFD_CLOEXEC);
    snprintf(path, size, "/proc/%d/fd/%d", (int)getpid(), fd);
    return fd;
}

/* For ranks in separate containers, which cannot see each other's /proc. */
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

static int open_same_file(const struct file_identity *identity)
{
    struct stat status;
    if (stat(identity->path, &status) < 0 || status.st_dev != identity->device ||
        status.st_ino != identity->inode)
        return -1;
    return open(identity->path, O_RDONLY | O_CLOEXEC);
}

/* Collective. An empty file that all the node's ranks have open, or -1 on all of them. */
static int open_on_all_ranks(MPI_Comm node, int (*make)(char *, size_t), size_t size)
{
    bool is_leader = comm_rank(node) == 0;
    struct file_identity identity = {0};
    struct stat status;
    int fd = is_leader ? make(identity.path, sizeof identity.path) : -1;
    if (fd >= 0 && has_room(fd, size) && fstat(fd, &status) == 0) {
        identity.device = status.st_dev;
        identity.inode = status.st_ino;
    }
    MPI_Bcast(&identity, sizeof identity, MPI_BYTE, 0, node);
    if (!is_leader)
        fd = open_same_file(&identity);
    struct prong_error ignored = {0};
    int result = agree(node, fd, &ignored);
    if (is_leader && fd >= 0 && make == make_named)
        unlink(identity.path);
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
    int fd = open_on_all_ranks(node, make_anonymous, size);
    if (fd < 0)
        fd = open_on_all_ranks(node, make_named, size);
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
    MPI_Comm node, leaders;
    *mapped = NULL;
    *copies = 1;
    MPI_Comm_split_type(comm, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &node);
    MPI_Comm_split(comm, comm_rank(node) == 0 ? 0 : MPI_UNDEFINED, 0, &leaders);
    int result =
        agree(comm, leaders == MPI_COMM_NULL ? 0 : agree_on_bytes(leaders, bytes, err), err);
    if (result == 0)
        result = agree(comm, share_on_node(node, bytes, mapped, copies, err), err);
    if (result < 0 && *mapped)
        munmap(*mapped, bytes->size);
    if (leaders != MPI_COMM_NULL)
        MPI_Comm_free(&leaders);
    MPI_Comm_free(&node);
    return result;
}
