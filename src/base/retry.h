/* Network file systems fail for a moment and recover, so a read that fails is tried again:
 *
 *     for (int failures = 0; attempt(err) < 0;)
 *         if (!retry_after_pause(&failures, err))
 *             return -1;
 */
#ifndef PRONG_BASE_RETRY_H
#define PRONG_BASE_RETRY_H

#include "src/base/error.h"

#include <sys/stat.h>

/* False if the image itself is bad, or if that was the last attempt, which is then added to
 * `err`. */
bool retry_after_pause(int *failures, struct prong_error *err);

int retry_stat(const char *path, struct stat *status, struct prong_error *err);

struct opened_file {
    int fd;
    const char *path;
    struct stat status; /* when it was opened */
};

/* Reads with retries. Before each, the file is opened again under the same descriptor, which may be
 * stale for good, unless the path now leads to something else. */
int retry_read_at(const struct opened_file *file, void *bytes, size_t size, uint64_t offset,
                  struct prong_error *err);

#endif
