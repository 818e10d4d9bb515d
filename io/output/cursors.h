/* Where a consumer is, from the cursor files that its ranks write. docs/window.md gives the files.
 * A position here counts samples through all epochs. */
#ifndef PRONG_IO_OUTPUT_CURSORS_H
#define PRONG_IO_OUTPUT_CURSORS_H

#include "src/base/error.h"

#include <stdint.h>

#define CONSUMERS_FOLDER "consumers"

struct consumer {
    bool is_released;
    int world_size;       /* 0 until it starts */
    int ranks_seen;       /* how many of its ranks have written a cursor */
    int slowest_rank;     /* -1 for one that has not started */
    int64_t position;     /* the first that any of its ranks still needs */
    int64_t until;        /* the end of the global batch at `position` */
    int64_t global_batch; /* the global batch size, under its name in the file */
    bool is_waiting;      /* for a segment */
    double demand;        /* samples/s that it takes when it need not wait; 0 if unknown */
    double silent_seconds;
};

/* Ignores a file that is not a valid cursor. */
int consumer_read(struct consumer *consumer, const char *output, const char *name,
                  struct prong_error *err);

int consumer_release(const char *output, const char *name, struct prong_error *err);

#endif
