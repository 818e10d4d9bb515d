/* Where a consumer is, from the cursor files that its ranks write. docs/window.md gives the files.
 * A position here counts samples through all epochs. */
#ifndef PRONG_IO_OUTPUT_CURSORS_H
#define PRONG_IO_OUTPUT_CURSORS_H

#include "src/base/error.h"

#include <stdint.h>

#define CONSUMERS_FOLDER "consumers"

struct consumer {
    bool is_released;
    int world_size;   /* 0 until it starts */
    int ranks_seen;   /* of those */
    int slowest_rank; /* -1 for one that has not started */
    int64_t position; /* the first that any of its ranks still needs */
    int64_t until;    /* the end of the global step there */
    int64_t step;     /* samples in a global step */
    bool is_waiting;  /* for a segment */
    double demand;    /* samples a second that it takes when it need not wait; 0 if unknown */
    double silent_seconds;
};

/* A file that is not a cursor counts as no file. */
int consumer_read(struct consumer *consumer, const char *output, const char *name,
                  struct prong_error *err);

int consumer_release(const char *output, const char *name, struct prong_error *err);

#endif
