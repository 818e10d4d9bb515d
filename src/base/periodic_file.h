/* A file that a thread rewrites at a fixed period, to show other processes that this one is alive.
 * Each write opens and closes the file, which is when NFS shows other nodes a change. */
#ifndef PRONG_BASE_PERIODIC_FILE_H
#define PRONG_BASE_PERIODIC_FILE_H

#include "src/base/buffer.h"
#include "src/base/ticker.h"

#include <limits.h>

/* The owner sets all but `ticker`, which starts as zeros. It must not move while it runs. */
struct periodic_file {
    char path[PATH_MAX];
    /* Overwrites the bytes from `offset` on, which needs no room on the disk. Otherwise the whole
     * file is replaced atomically. */
    bool is_in_place;
    uint64_t offset;
    /* Appends the bytes to write to `contents`. It is called before the file is opened. */
    int (*fill)(void *context, struct buffer *contents, struct prong_error *err);
    /* Optional. The thread calls it after each attempt to write. */
    void (*after_write)(void *context);
    void *context;
    struct ticker ticker;
};

/* Writes the file now, creating it if it is missing. Not while the thread runs. */
int periodic_file_write(struct periodic_file *file, struct prong_error *err);

/* The first write comes after one period. The thread skips a write that fails, and does not create
 * a file that it writes in place. */
int periodic_file_start(struct periodic_file *file, double seconds, struct prong_error *err);

/* Waits for a write that is under way. Does nothing unless the thread runs. */
void periodic_file_stop(struct periodic_file *file);

#endif
