/* Syncs closed segments on a thread of its own, in order, so that the rank claims shards meanwhile.
 */
#ifndef PRONG_RUN_SEGMENT_SYNCER_H
#define PRONG_RUN_SEGMENT_SYNCER_H

#include "io/output/segment.h"
#include "src/base/task_queue.h"
#include "src/engine/work_queue.h"
#include "src/sched/claim.h"

/* Set `work`, and leave the rest zero. */
struct segment_syncer {
    struct work_queue *work; /* a sync that fails, fails it before it is counted */
    _Atomic int64_t synced;
    double seconds; /* to be read once it has finished */

    int64_t added;
    struct closed_segment {
        struct segment *segment;
        struct segment_location location;
    } ring[QUEUE_RING_SIZE];
    struct task_queue tasks;
};

/* Takes over the segment. At most QUEUE_RING_SIZE may be waiting. */
void segment_syncer_add(struct segment_syncer *syncer, struct segment *segment,
                        struct segment_location location);

void segment_syncer_finish(struct segment_syncer *syncer);

#endif
