/* Preloaded into a rank, this stands in for the file systems and nodes of a cluster.
 *
 * ODD_HOST   the node's name
 * ODD_FLOCK  "missing", or "local" for locks that other nodes do not see
 * ODD_TYPE   the type that statfs gives, in hexadecimal, with blocks of 2 MiB
 * ODD_HINTS  a file that gets the hints of each MPI_File_open
 * ODD_POPULATE  if set, MADV_POPULATE_WRITE is missing, as before Linux 5.14
 * ODD_UNLINKS  a file that gets each path that the first thread unlinks, with its bytes on disk
 * ODD_SENDMSG  if set, datagrams are lost, as between containers with networks of their own
 * ODD_CALL   "open", "fsync" or "readdir": it is held up on paths that contain ODD_PATH, for
 *            ODD_SECONDS or for good, after it has made the file ODD_MARK */
#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <mpi.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <unistd.h>

#define REAL(name) ((__typeof__(&(name)))dlsym(RTLD_NEXT, #name))

static void hold_up(const char *call, const char *path)
{
    const char *wanted = getenv("ODD_CALL"), *part = getenv("ODD_PATH");
    const char *seconds = getenv("ODD_SECONDS"), *mark = getenv("ODD_MARK");
    if (!wanted || !part || strcmp(wanted, call) != 0 || !strstr(path, part))
        return;
    int earlier_error = errno;
    if (mark)
        mknod(mark, S_IFREG | 0600, 0);
    errno = earlier_error;
    if (seconds)
        usleep((useconds_t)(strtod(seconds, NULL) * 1e6));
    else
        for (;;)
            pause();
}

static void hold_up_file(const char *call, int fd)
{
    char link[64], path[4096] = "";
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    if (readlink(link, path, sizeof path - 1) > 0)
        hold_up(call, path);
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's are reserved */
int open(const char *path, int flags, ...)
{
    va_list args;
    va_start(args, flags);
    mode_t mode = va_arg(args, mode_t);
    va_end(args);
    hold_up("open", path);
    return REAL(open)(path, flags, mode);
}

int fsync(int fd)
{
    hold_up_file("fsync", fd);
    return REAL(fsync)(fd);
}

struct dirent *readdir(DIR *folder)
{
    hold_up_file("readdir", dirfd(folder));
    return REAL(readdir)(folder);
}

int madvise(void *address, size_t size, int advice)
{
    enum { POPULATE_WRITE = 23 };
    return (int)syscall(SYS_madvise, address, size,
                        advice == POPULATE_WRITE && getenv("ODD_POPULATE") ? -1 : advice);
}

ssize_t sendmsg(int fd, const struct msghdr *message, int flags)
{
    errno = ECONNREFUSED;
    return message->msg_name && getenv("ODD_SENDMSG") ? -1 : REAL(sendmsg)(fd, message, flags);
}

int unlink(const char *path)
{
    const char *log = getenv("ODD_UNLINKS");
    struct stat status;
    FILE *stream =
        log && gettid() == getpid() && stat(path, &status) == 0 ? fopen(log, "ae") : NULL;
    if (stream) {
        fprintf(stream, "%lld %s\n", (long long)status.st_blocks * 512, path);
        fclose(stream);
    }
    return REAL(unlink)(path);
}

int gethostname(char *name, size_t size)
{
    const char *host = getenv("ODD_HOST");
    return host ? snprintf(name, size, "%s", host) < 0 : REAL(gethostname)(name, size);
}

int flock(int fd, int operation)
{
    const char *kind = getenv("ODD_FLOCK");
    if (!kind)
        return REAL(flock)(fd, operation);
    errno = ENOSYS;
    return strcmp(kind, "local") == 0 ? 0 : -1;
}

/* Only for the program itself: MPI would go on to use the calls of that file system. */
int statfs(const char *path, struct statfs *system)
{
    const char *type = getenv("ODD_TYPE");
    Dl_info caller;
    int result = REAL(statfs)(path, system);
    if (type && dladdr(__builtin_return_address(0), &caller) && !strstr(caller.dli_fname, ".so")) {
        system->f_type = strtol(type, NULL, 16);
        system->f_bsize = 2 << 20;
    }
    return result;
}

int MPI_File_open(MPI_Comm comm, const char *name, int mode, MPI_Info hints, MPI_File *file)
{
    const char *path = getenv("ODD_HINTS");
    FILE *stream = path ? fopen(path, "ae") : NULL;
    int count = 0, found;
    if (stream && hints != MPI_INFO_NULL)
        MPI_Info_get_nkeys(hints, &count);
    for (int i = 0; i < count; i++) {
        char key[MPI_MAX_INFO_KEY + 1], value[64];
        MPI_Info_get_nthkey(hints, i, key);
        MPI_Info_get(hints, key, sizeof value - 1, value, &found);
        fprintf(stream, "%s=%s\n", key, value);
    }
    if (stream)
        fclose(stream);
    return PMPI_File_open(comm, name, mode, hints, file);
}
/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
