#include "io/dataset/containers.h"

#include "io/dataset/page_cache.h"
#include "src/base/files.h"
#include "src/base/hash.h"
#include "src/base/numbers.h"
#include "src/base/parallel.h"
#include "src/base/retry.h"
#include "src/base/stop.h"

#include <fcntl.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

enum { MAX_CACHED_FDS = 4096, FD_LIMIT_DIVISOR = 4, FILES_TO_RECOGNISE = 8 };

/* A result besides 0 and -1, for a failure that no retry can mend. */
enum { CHANGED = -2 };

struct container {
    char *path;
    int64_t modified;               /* of the file, or of this node's copy, when the job started */
    atomic_uint_least64_t identity; /* as of when its content last matched the scan */
    atomic_int fd;
    atomic_bool has_failed;
};

/* Under a global shuffle every file is as likely to come next, so an LRU cache would gain nothing:
 * the first files stay open, and the others are opened for each read. */
struct containers {
    struct scan scan;
    size_t cached_count;
    struct page_cache *pages;
    struct container files[];
};

static uint64_t identity_of(const struct scan_input *input)
{
    return hash_extend(input->inode, &input->changed, sizeof input->changed);
}

/* False if the file cannot be reached, which the first read of it then reports. */
static bool stat_input(const char *path, struct scan_input *input)
{
    struct stat status;
    if (stat(path, &status) < 0)
        return false;
    *input = scan_input_of(&status);
    return true;
}

static int input_path(char *path, const char *folder, const char *name, struct prong_error *err)
{
    return *name == '/' ? path_format(path, err, "%s", name)
                        : path_format(path, err, "%s/%s", folder, name);
}

struct scan_check {
    const char *folder;
    const struct scan *scan;
};

static int check_scanned(void *context, size_t index, struct prong_error *err)
{
    const struct scan_check *check = context;
    struct scan_input scanned = check->scan->inputs[index], now;
    char path[PATH_MAX];
    if (input_path(path, check->folder, check->scan->names + scanned.name, err) < 0)
        return -1;
    if (stat_input(path, &now) && (now.size != scanned.size || now.modified != scanned.modified))
        return fail_with(err,
                         "%s changed while it was being scanned; wait until nothing writes to it, "
                         "and run the same command again",
                         path);
    return stop_check(err);
}

int containers_check_scan(const char *folder, const struct scan *scan, struct prong_error *err)
{
    return parallel_for(scan->input_count, check_scanned,
                        &(struct scan_check){.folder = folder, .scan = scan}, err);
}

/* A few files tell, which spares a shared file system a stat of each by each rank. */
static bool are_the_scanned_files(const struct containers *containers)
{
    size_t count = containers->scan.input_count;
    struct scan_input now;
    for (size_t i = 0; i < count; i += DIVIDE_UP(count, FILES_TO_RECOGNISE))
        if (stat_input(containers->files[i].path, &now) &&
            identity_of(&now) == containers->files[i].identity)
            return true;
    return false;
}

static int take_time_of_copy(void *context, size_t index, struct prong_error *err)
{
    struct container *file = &((struct containers *)context)->files[index];
    struct scan_input copy;
    if (stat_input(file->path, &copy))
        file->modified = copy.modified;
    return stop_check(err);
}

static int describe_files(struct containers *containers, const char *folder,
                          struct prong_error *err)
{
    const struct scan *scan = &containers->scan;
    for (size_t i = 0; i < scan->input_count; i++) {
        struct container *file = &containers->files[i];
        char path[PATH_MAX];
        if (input_path(path, folder, scan->names + scan->inputs[i].name, err) < 0)
            return -1;
        file->modified = scan->inputs[i].modified;
        atomic_init(&file->identity, identity_of(&scan->inputs[i]));
        atomic_init(&file->fd, -1);
        file->path = strdup(path);
        if (!file->path)
            return fail_memory(err);
    }
    return are_the_scanned_files(containers)
               ? 0
               : parallel_for(scan->input_count, take_time_of_copy, containers, err);
}

struct containers *containers_open(const char *folder, const struct scan *scan,
                                   struct prong_error *err)
{
    struct containers *containers =
        calloc(1, sizeof *containers + scan->input_count * sizeof(struct container));
    if (!containers) {
        (void)fail_memory(err);
        return NULL;
    }
    struct rlimit limit = {0};
    getrlimit(RLIMIT_NOFILE, &limit);
    containers->scan = *scan;
    containers->cached_count = MIN(limit.rlim_cur / FD_LIMIT_DIVISOR, MAX_CACHED_FDS);
    containers->pages = page_cache_create(err);
    if (containers->pages && describe_files(containers, folder, err) == 0)
        return containers;
    containers_close(containers);
    return NULL;
}

void containers_share_descriptors(struct containers *containers, int users)
{
    if (containers)
        containers->cached_count /= (size_t)users;
}

void containers_close(struct containers *containers)
{
    if (!containers)
        return;
    page_cache_free(containers->pages);
    for (size_t i = 0; i < containers->scan.input_count && containers->files[i].path; i++) {
        if (containers->files[i].fd >= 0)
            close(containers->files[i].fd);
        free(containers->files[i].path);
    }
    free(containers);
}

/* A write sets the file's times before it changes any byte, so a check after a read covers it.
 * Another inode or change time may be harmless, as after chmod, a new link or a copy, or may be
 * other bytes under a time that was put back. The content decides. */
static int check_unchanged(struct container *file, const struct scan_input *scanned, int fd,
                           struct prong_error *err)
{
    struct stat status;
    if (fstat(fd, &status) < 0)
        return fail_errno(err, "read", file->path);
    struct scan_input now = scan_input_of(&status);
    if (now.size == scanned->size && now.modified == file->modified) {
        if (identity_of(&now) == file->identity)
            return 0;
        if (scan_probe_file(fd, file->path, now.size, &now.content, err) < 0)
            return -1;
        if (now.content == scanned->content) {
            file->identity = identity_of(&now);
            return 0;
        }
    }
    error_set(
        err, PRONG_ERROR_OTHER,
        "%s has changed since the job started, or differs between nodes; what is finished "
        "is sound, so put the file back unless it was only touched, and run the same command again",
        file->path);
    return CHANGED;
}

const char *containers_path(const struct containers *containers, uint32_t input)
{
    return containers->files[input].path;
}

int containers_check_fd(struct containers *containers, uint32_t input, int fd,
                        struct prong_error *err)
{
    return check_unchanged(&containers->files[input], &containers->scan.inputs[input], fd, err) < 0
               ? -1
               : 0;
}

/* A descriptor that has failed may be stale for good. Other threads may be using it, so a fresh one
 * takes over its number with dup3. */
static void cache_fd(struct container *file, int fd)
{
    int earlier = -1;
    if (!atomic_compare_exchange_strong(&file->fd, &earlier, fd)) {
        dup3(fd, earlier, O_CLOEXEC);
        close(fd);
    }
    file->has_failed = false;
}

static bool defer_check(struct deferred_checks *deferred, uint32_t index)
{
    if (!deferred || !deferred->is_enabled)
        return false;
    for (int i = 0; i < deferred->count; i++)
        if (deferred->files[i] == index)
            return true;
    if (deferred->count == MAX_DEFERRED_CHECKS)
        return false;
    deferred->files[deferred->count++] = index;
    return true;
}

static int read_once(struct containers *containers, uint32_t index, void *bytes, size_t size,
                     uint64_t offset, struct deferred_checks *deferred, struct prong_error *err)
{
    struct container *file = &containers->files[index];
    bool is_open = file->fd >= 0 && !file->has_failed;
    int fd = is_open ? file->fd : open(file->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return fail_errno(err, "open", file->path);
    if (!is_open)
        posix_fadvise(fd, 0, 0, POSIX_FADV_RANDOM);
    int result = file_read_at(fd, file->path, bytes, size, offset, err);
    if (result == 0 && is_open && defer_check(deferred, index))
        return 0;
    /* After a failed read too, since a change is the better explanation. */
    int checked = check_unchanged(file, &containers->scan.inputs[index], fd, err);
    result = MIN(result, checked);
    if (is_open && result == -1)
        file->has_failed = true;
    else if (!is_open && result == 0 && index < containers->cached_count)
        cache_fd(file, fd);
    else if (!is_open)
        close(fd);
    return result;
}

static int read_with_retries(struct containers *containers, uint32_t index, void *bytes,
                             size_t size, uint64_t offset, struct deferred_checks *deferred,
                             struct prong_error *err)
{
    for (int failures = 0, result;
         (result = read_once(containers, index, bytes, size, offset, deferred, err)) < 0;)
        if (result == CHANGED || !retry_after_pause(&failures, err))
            return -1;
    return 0;
}

int containers_read(struct containers *containers, int64_t id, void *bytes, size_t size,
                    uint64_t offset, struct deferred_checks *deferred, struct prong_error *err)
{
    struct sample_location location = containers->scan.locations[id];
    offset += location.offset;
    if (location.file != LOCATION_INLINE)
        return read_with_retries(containers, location.file, bytes, size, offset, deferred, err);
    memcpy(bytes, containers->scan.inline_pixels + offset, size);
    return 0;
}

/* The page is kept for other threads, so its check cannot wait. */
static int read_page(const struct page_request *request, void *bytes, struct prong_error *err)
{
    struct sample_location location = request->location;
    return read_with_retries(request->context, location.file, bytes, location.size, location.offset,
                             NULL, err);
}

int containers_unpack(struct containers *containers, int64_t id, struct buffer *out,
                      struct deferred_checks *deferred, struct prong_error *err)
{
    struct sample_location location = containers->scan.locations[id];
    const struct coding *coding = &containers->scan.codings[id];
    const char *path = containers->files[location.file].path;
    if (coding->form == CODING_PAGE) {
        struct page_request request = {.location = location,
                                       .coding = coding,
                                       .path = path,
                                       .read = read_page,
                                       .context = containers};
        return page_cache_read(containers->pages, &request, out, err);
    }
    uint8_t *room = coding_reserve_member(coding, location.size, out, err);
    if (room && containers_read(containers, id, room, location.size, 0, deferred, err) < 0)
        return -1;
    struct bytes stored = {.data = room, .size = location.size};
    if (room && coding_unpack_member(coding, stored, out, err) == 0)
        return 0;
    const char *member = strchr(catalog_name(&containers->scan.catalog, id), '#');
    return fail_in(err, "%s%s", path, member ? member : "");
}

int containers_confirm(struct containers *containers, struct deferred_checks *deferred,
                       struct prong_error *err)
{
    while (deferred->count) {
        struct prong_error why;
        /* A read of no bytes is only its check. */
        if (read_with_retries(containers, deferred->files[--deferred->count], NULL, 0, 0, NULL,
                              &why) < 0) {
            *err = why;
            return -1;
        }
    }
    return 0;
}
