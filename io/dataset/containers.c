#include "io/dataset/containers.h"

#include "src/base/files.h"
#include "src/base/numbers.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

enum { MAX_CACHED_FDS = 4096, FD_LIMIT_DIVISOR = 4 };

/* Under a global shuffle every file is as likely to come next, so an LRU cache would gain nothing:
 * the first files stay open, and the others are opened for each read. */
struct containers {
    const char *folder;
    struct scan scan;
    size_t cached_count;
    struct cached_fd {
        atomic_int fd;
        atomic_bool has_failed;
    } cached[];
};

struct containers *containers_open(const char *folder, const struct scan *scan,
                                   struct prong_error *err)
{
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    size_t count = MIN(scan->input_count, MIN(limit.rlim_cur / FD_LIMIT_DIVISOR, MAX_CACHED_FDS));
    struct containers *containers =
        calloc(1, sizeof *containers + count * sizeof(struct cached_fd));
    if (!containers) {
        (void)fail_memory(err);
        return NULL;
    }
    containers->folder = folder;
    containers->scan = *scan;
    containers->cached_count = count;
    for (size_t i = 0; i < count; i++)
        atomic_init(&containers->cached[i].fd, -1);
    return containers;
}

void containers_close(struct containers *containers)
{
    for (size_t i = 0; containers && i < containers->cached_count; i++)
        if (containers->cached[i].fd >= 0)
            close(containers->cached[i].fd);
    free(containers);
}

static int open_unchanged(const char *path, const struct scan_input *input, struct prong_error *err)
{
    struct stat status;
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0 || fstat(fd, &status) < 0) {
        error_set_errno(err, "open", path);
    } else if ((uint64_t)status.st_size != input->size) {
        error_set(err, PRONG_ERROR_OTHER, "%s has changed since the job started", path);
    } else {
        posix_fadvise(fd, 0, 0, POSIX_FADV_RANDOM);
        return fd;
    }
    if (fd >= 0)
        close(fd);
    return -1;
}

/* A descriptor that has failed may be stale for good. Other threads may be using it, so a fresh one
 * takes over its number with dup3. */
static void cache_fd(struct cached_fd *cached, int fd)
{
    int earlier = -1;
    if (!atomic_compare_exchange_strong(&cached->fd, &earlier, fd)) {
        dup3(fd, earlier, O_CLOEXEC);
        close(fd);
    }
    cached->has_failed = false;
}

int containers_read(struct containers *containers, int64_t id, struct buffer *out,
                    struct prong_error *err)
{
    const struct scan *scan = &containers->scan;
    struct sample_location location = scan->locations[id];
    if (buffer_reserve(out, location.size, err) < 0)
        return -1;
    out->size = location.size;
    if (location.file == LOCATION_INLINE) {
        memcpy(out->data, scan->inline_pixels + location.offset, location.size);
        return 0;
    }
    char path[PATH_MAX];
    const struct scan_input *input = &scan->inputs[location.file];
    struct cached_fd *cached =
        location.file < containers->cached_count ? &containers->cached[location.file] : NULL;
    if (path_format(path, err, "%s/%s", containers->folder, scan->names + input->name) < 0)
        return -1;
    bool is_open = cached && cached->fd >= 0 && !cached->has_failed;
    int fd = is_open ? cached->fd : open_unchanged(path, input, err);
    if (fd < 0)
        return -1;
    int result = file_read_at(fd, path, out->data, location.size, location.offset, err);
    if (!cached)
        close(fd);
    else if (!is_open)
        cache_fd(cached, fd);
    if (cached && result < 0)
        cached->has_failed = true;
    return result;
}
