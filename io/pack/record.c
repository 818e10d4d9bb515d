#include "io/pack/record.h"

#include "src/base/files.h"
#include "src/base/retry.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* A descriptor can become permanently stale. The new one replaces it under the same number, because
 * other threads may be using that number. */
static void reopen(const struct record *record)
{
    int fresh = open(record->path, O_RDONLY | O_CLOEXEC);
    if (fresh < 0)
        return;
    posix_fadvise(fresh, 0, 0, POSIX_FADV_RANDOM);
    dup3(fresh, record->fd, O_CLOEXEC);
    close(fresh);
}

int record_copy(const struct record *record, size_t offset, size_t size, void *out,
                struct prong_error *err)
{
    uint64_t start = record->entry.offset + offset;
    if (record->memory) {
        memcpy(out, record->memory + start, size);
        return 0;
    }
    for (int failures = 0; file_read_at(record->fd, record->path, out, size, start, err) < 0;) {
        if (!retry_after_pause(&failures, err))
            return -1;
        reopen(record);
    }
    return 0;
}

int record_read(const struct record *record, size_t offset, size_t size, struct buffer *out,
                struct prong_error *err)
{
    if (offset + size > record->entry.size)
        return fail_damaged(record, 0, record->entry.size, err);
    if (buffer_reserve(out, size, err) < 0)
        return -1;
    return record_copy(record, offset, size, out->data, err);
}

int record_read_head(const struct record *record, size_t size, const struct kernels *kernels,
                     struct buffer *out, struct prong_error *err)
{
    if (record_read(record, 0, size, out, err) < 0)
        return -1;
    return kernels->hash(out->data, size) == record->entry.checksum
               ? 0
               : fail_damaged(record, 0, size, err);
}

bool record_may_have_changed(const struct record *record)
{
    struct stat status;
    return fstat(record->fd, &status) < 0 || status.st_ctim.tv_sec != record->changed.tv_sec ||
           status.st_ctim.tv_nsec != record->changed.tv_nsec;
}

void record_prefetch(const struct record *record, size_t offset, size_t size)
{
    posix_fadvise(record->fd, (off_t)(record->entry.offset + offset), (off_t)size,
                  POSIX_FADV_WILLNEED);
}

void record_set_damaged(const struct record *record, size_t offset, size_t size,
                        struct prong_error *err)
{
    error_set(err, PRONG_ERROR_OTHER,
              "%s is damaged in the %zu bytes from byte %llu; " PACK_PART_REMEDY, record->path,
              size, (unsigned long long)record->entry.offset + offset);
}
