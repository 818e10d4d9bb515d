#include "src/cli/storage_cost.h"

#include "src/base/clock.h"
#include "src/base/files.h"
#include "src/base/numbers.h"

#include <fcntl.h>
#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <sys/statvfs.h>
#include <unistd.h>

enum { BLOCK_BYTES = 512 << 10, MAX_BYTES = 128 << 20 };

static const double max_seconds = 0.5;

static int time_writes(struct storage_cost *cost, int fd, const char *folder,
                       struct prong_error *err)
{
    struct statvfs space;
    if (fstatvfs(fd, &space) < 0)
        return fail_errno(err, "look at", folder);
    cost->free_bytes = (double)space.f_bavail * (double)space.f_frsize;
    struct buffer block = {0};
    if (buffer_reserve(&block, BLOCK_BYTES, err) < 0)
        return -1;
    /* Not zeros, which some file systems do not write at all. */
    for (uint32_t i = 0; i < BLOCK_BYTES; i++)
        block.data[i] = (uint8_t)(i * i * 2654435761u >> 24);
    double start = clock_now(), cpu_start = clock_thread_seconds();
    off_t written = 0, max = (off_t)MIN(MAX_BYTES, cost->free_bytes / 4);
    int result;
    do {
        result = file_write_at(fd, folder, block.data, BLOCK_BYTES, written, err);
        written += BLOCK_BYTES;
    } while (result == 0 && written < max && clock_now() - start < max_seconds);
    if (result == 0 && fsync(fd) < 0)
        result = fail_errno(err, "write to", folder);
    cost->cpu_seconds_per_byte = (clock_thread_seconds() - cpu_start) / (double)written;
    cost->bytes_per_second = (double)written / (clock_now() - start);
    buffer_free(&block);
    return result;
}

int storage_measure(struct storage_cost *cost, const char *folder, struct prong_error *err)
{
    char copy[PATH_MAX], path[PATH_MAX], *nearest = copy;
    if (path_format(copy, err, "%s", folder) < 0)
        return -1;
    while (access(nearest, F_OK) < 0 && strcmp(nearest, ".") != 0 && strcmp(nearest, "/") != 0)
        nearest = dirname(nearest);
    if (path_format(path, err, "%s/.prong-plan-XXXXXX", nearest) < 0)
        return -1;
    int fd = mkostemp(path, O_CLOEXEC);
    if (fd < 0)
        return fail_errno(err, "write to", nearest);
    unlink(path);
    int result = time_writes(cost, fd, nearest, err);
    close(fd);
    return result;
}
