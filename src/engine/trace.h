/* Records what each thread did when. Its room is fixed at the start, so a long job's trace holds
 * its first part. Any thread may note an event, which does nothing unless the program has begun a
 * trace. libprong never does. */
#ifndef PRONG_ENGINE_TRACE_H
#define PRONG_ENGINE_TRACE_H

#include "src/engine/sampler.h"

enum trace_kind {
    TRACE_MAKE,
    TRACE_FEED,
    TRACE_WRITE_CPU, /* these three in the order of enum device */
    TRACE_WRITE_GPU,
    TRACE_WRITE_CSD,
    TRACE_CREATE,
    TRACE_CLOSE,
    TRACE_SYNC,
    TRACE_PUBLISH,
    /* The rest are waits, of which very short ones are left out. */
    TRACE_WAIT_FOR_ACCELERATOR,
    TRACE_WAIT_FOR_SHARD,
    TRACE_WAIT_FOR_WRITER,
    TRACE_WAIT_FOR_TRAINERS,
};

/* Events that overlap the writer's have tracks of their own. */
enum { WRITER_TRACK, TRAINERS_TRACK, SYNC_TRACK, CSD_TRACK, FIRST_WORKER_TRACK };

struct trace_event {
    int64_t start, end; /* nanoseconds */
    float read, decode, ops;
    int32_t samples, kind, track;
};

/* A process's events, as plain bytes. */
struct timeline {
    char host[64];
    int64_t count, left_out;
    struct trace_event events[];
};

/* Before any worker starts. Time 0 is now. */
int trace_begin(int64_t max_events, struct prong_error *err);

/* A thread that calls neither is the writer. */
void trace_as_worker(int index);
void trace_as_spool_reader(void);

/* An event from `start`, by `clock_now`, until now. `parts` may be NULL. */
void trace_note(enum trace_kind kind, double start, int64_t samples,
                const struct sample_seconds *parts);

/* Once the workers have ended. NULL unless a trace has begun. It lasts until `trace_end`. */
const struct timeline *trace_timeline(void);

void trace_end(void);

#endif
