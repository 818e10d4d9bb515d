/* A thread that has the kernel prefetch the parts of a pack that queued items will need. It is idle
 * while the pack is in the page cache, where it would only cost time. */
#ifndef PRONG_ENGINE_READ_AHEAD_H
#define PRONG_ENGINE_READ_AHEAD_H

#include "src/engine/sampler.h"
#include "src/engine/work_queue.h"

struct read_ahead;

/* Returns NULL for loose files, or if it cannot start. The functions below accept that. */
struct read_ahead *read_ahead_start(const struct pipeline *pipeline, const struct dataset *dataset,
                                    const struct kernels *kernels);
void read_ahead_stop(struct read_ahead *ahead);

/* Keeps no pointer into the item. */
void read_ahead_add(struct read_ahead *ahead, const struct work_item *item);

/* For workers, after a chunk. `sleeps` is `clock_thread_sleeps` from before it. If the thread has
 * slept since, its reads missed the page cache, and reading ahead starts again. */
void read_ahead_notice_waits(struct read_ahead *ahead, long sleeps);

#endif
