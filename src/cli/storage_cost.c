#include "src/cli/storage_cost.h"

#include "io/output/output_file.h"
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

/* Lowers `*bytes` to what it has had time for. */
static int time_filling(struct storage_cost *cost, const struct output_file *file,
                        const uint8_t *block, size_t *bytes, const char *folder,
                        struct prong_error *err)
{
    double start = clock_now(), cpu_start = clock_thread_seconds();
    size_t written = 0;
    do {
        if (output_file_write(file, written, block, BLOCK_BYTES, BLOCK_BYTES, 1, folder, err) < 0)
            return -1;
        written += BLOCK_BYTES;
    } while (written < *bytes && clock_now() - start < max_seconds);
    if (fsync(file->fd) < 0)
        return fail_to_write(folder, err);
    *bytes = written;
    cost->cpu_seconds_per_byte = (clock_thread_seconds() - cpu_start) / (double)written;
    cost->bytes_per_second = (double)written / (clock_now() - start);
    return 0;
}

static int time_writes(struct storage_cost *cost, struct output_file *file, const char *folder,
                       struct prong_error *err)
{
    struct statvfs space;
    if (fstatvfs(file->fd, &space) < 0)
        return fail_errno(err, "look at", folder);
    cost->free_bytes = (double)space.f_bavail * (double)space.f_frsize;
    size_t bytes = (size_t)CLAMP(cost->free_bytes / 4, 1, MAX_BYTES);
    bytes = ROUND_UP(bytes, BLOCK_BYTES);
    file->keeps_pages = cost->mode.recycles && cost->mode.file_system == FILE_SYSTEM_TMPFS;
    if (ftruncate(file->fd, (off_t)bytes) < 0)
        return fail_to_write(folder, err);
    struct buffer block = {0};
    if ((cost->mode.method == WRITE_MMAP && output_file_map(file, bytes, folder, err) < 0) ||
        buffer_reserve(&block, BLOCK_BYTES, err) < 0)
        return -1;
    /* Not zeros, which some file systems do not write at all. */
    for (uint32_t i = 0; i < BLOCK_BYTES; i++)
        block.data[i] = (uint8_t)(i * i * 2654435761u >> 24);
    int result = time_filling(cost, file, block.data, &bytes, folder, err);
    if (result == 0 && cost->mode.recycles)
        result = time_filling(cost, file, block.data, &bytes, folder, err);
    buffer_free(&block);
    return result;
}

int storage_measure(struct storage_cost *cost, const struct job *job, struct prong_error *err)
{
    char copy[PATH_MAX], path[PATH_MAX], *nearest = copy;
    if (path_format(copy, err, "%s", job->output_path) < 0)
        return -1;
    while (access(nearest, F_OK) < 0 && strcmp(nearest, ".") != 0 && strcmp(nearest, "/") != 0)
        nearest = dirname(nearest);
    if (write_mode_choose_alone(&cost->mode, nearest, job, err) < 0 ||
        path_format(path, err, "%s/.prong-plan-XXXXXX", nearest) < 0)
        return -1;
    struct output_file file = {.fd = mkostemp(path, O_CLOEXEC)};
    if (file.fd < 0)
        return fail_errno(err, "write to", nearest);
    unlink(path);
    int result = time_writes(cost, &file, nearest, err);
    output_file_close(&file);
    return result;
}
