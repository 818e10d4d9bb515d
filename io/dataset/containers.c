#include "io/dataset/containers.h"

#include "src/base/files.h"
#include "src/base/numbers.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

enum { MAX_KEPT_OPEN = 4096, SHARE_OF_THE_LIMIT = 4 };

/* Under a global shuffle every file is as likely to come next, so no choice of those to keep open
 * beats a fixed one. The others are opened for each read. */
struct containers {
    const char *folder;
    struct scan scan;
    size_t kept_count;
    struct kept {
        atomic_int fd;
        atomic_bool has_failed;
    } kept[];
};

struct containers *containers_open(const char *folder, const struct scan *scan,
                                   struct prong_error *err)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    size_t count =
        MIN(scan->witness_count, MIN(limit.rlim_cur / SHARE_OF_THE_LIMIT, MAX_KEPT_OPEN));
    struct containers *containers = calloc(1, sizeof *containers + count * sizeof(struct kept));
    if (!containers) {
        (void)fail_memory(err);
        return NULL;
    }
    containers->folder = folder;
    containers->scan = *scan;
    containers->kept_count = count;
    for (size_t i = 0; i < count; i++)
        atomic_init(&containers->kept[i].fd, -1);
    return containers;
}

void containers_close(struct containers *containers)
{
    for (size_t i = 0; containers && i < containers->kept_count; i++)
        if (containers->kept[i].fd >= 0)
            close(containers->kept[i].fd);
    free(containers);
}

static int open_unchanged(const char *path, const struct witness *witness, struct prong_error *err)
{
    struct stat status;
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0 || fstat(fd, &status) < 0) {
        error_set_errno(err, "open", path);
    } else if ((uint64_t)status.st_size != witness->size) {
        error_set(err, PRONG_ERROR_OTHER, "%s has changed since the job started", path);
    } else {
        posix_fadvise(fd, 0, 0, POSIX_FADV_RANDOM);
        return fd;
    }
    if (fd >= 0)
        close(fd);
    return -1;
}

/* A descriptor that has failed may be stale for good. A fresh one takes over its number, which
 * other threads may be using at this moment. */
static void keep(struct kept *kept, int fd)
{
    int earlier = -1;
    if (!atomic_compare_exchange_strong(&kept->fd, &earlier, fd)) {
        dup3(fd, earlier, O_CLOEXEC);
        close(fd);
    }
    kept->has_failed = false;
}

int containers_read(struct containers *containers, int64_t id, struct buffer *out,
                    struct prong_error *err)
{
    const struct scan *scan = &containers->scan;
    struct place place = scan->places[id];
    if (buffer_reserve(out, place.size, err) < 0)
        return -1;
    out->size = place.size;
    if (place.file == PLACE_HELD) {
        memcpy(out->data, scan->held + place.offset, place.size);
        return 0;
    }
    char path[PATH_MAX];
    const struct witness *witness = &scan->witnesses[place.file];
    struct kept *kept = place.file < containers->kept_count ? &containers->kept[place.file] : NULL;
    if (path_format(path, err, "%s/%s", containers->folder, scan->names + witness->name) < 0)
        return -1;
    bool is_open = kept && kept->fd >= 0 && !kept->has_failed;
    int fd = is_open ? kept->fd : open_unchanged(path, witness, err);
    if (fd < 0)
        return -1;
    int result = file_read_at(fd, path, out->data, place.size, place.offset, err);
    if (!kept)
        close(fd);
    else if (!is_open)
        keep(kept, fd);
    if (kept && result < 0)
        kept->has_failed = true;
    return result;
}
