/* A Parquet or zip file during its scan. It bounds what the scan may make of the file, since a few
 * bytes of either can stand for gigabytes. */
#ifndef PRONG_IO_DATASET_SOURCE_ARCHIVE_FILE_H
#define PRONG_IO_DATASET_SOURCE_ARCHIVE_FILE_H

#include "io/dataset/scan.h"

/* Starts as zeros. */
struct archive_file {
    bool is_open;
    int fd;
    struct scan_input input;
    uint64_t budget; /* in bytes */
};

/* The caller adds the file's name to an error. Close it after a failure too. */
int archive_file_open(struct archive_file *file, const char *path, struct prong_error *err);
void archive_file_close(struct archive_file *file);

/* Replaces the contents of `out`. Fails for a range that is not within the file. */
int archive_file_read(const struct archive_file *file, uint64_t offset, size_t size,
                      struct buffer *out, struct prong_error *err);

/* Call it before unpacking or keeping `count` things of `size` bytes. */
int archive_file_spend(struct archive_file *file, uint64_t count, uint64_t size,
                       struct prong_error *err);

static inline struct bytes bytes_of_buffer(const struct buffer *buffer)
{
    return (struct bytes){.data = buffer->data, .size = buffer->size};
}

#define fail_damaged_file(err, what) fail_with(err, "it is damaged: " what "; copy it again")

#endif
