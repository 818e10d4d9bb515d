/* trace.json: what each thread of each rank did when, in the Trace Event format that Perfetto and
 * Chrome open. Its room is fixed at the start, so a long job's trace holds its first part. Any
 * thread may note an event, which does nothing unless a trace has begun. */
#ifndef PRONG_RUN_TRACE_H
#define PRONG_RUN_TRACE_H

#include "src/base/log.h"
#include "src/engine/sampler.h"

#include <mpi.h>

#define TRACE_FILE "trace.json"

enum trace_kind {
    TRACE_MAKE,
    TRACE_FEED,
    TRACE_WAIT_FOR_ACCELERATOR,
    TRACE_WAIT_FOR_SHARD,
    TRACE_WAIT_FOR_WRITER,
    TRACE_WRITE_CPU, /* these three in the order of enum device */
    TRACE_WRITE_GPU,
    TRACE_WRITE_CSD,
    TRACE_CREATE,
    TRACE_CLOSE,
    TRACE_PUBLISH,
    TRACE_WAIT_FOR_TRAINERS,
};

/* Collective. Time 0 is when the ranks leave this call. */
int trace_begin(MPI_Comm comm, struct prong_error *err);

/* A thread that does not call this is the writer. */
void trace_as_worker(int index);

/* An event from `start`, by `clock_now`, until now. `parts` may be NULL. */
void trace_note(enum trace_kind kind, double start, int64_t samples,
                const struct sample_seconds *parts);

/* Collective, once the workers have ended. Does nothing unless a trace has begun. */
int trace_save(MPI_Comm comm, const char *folder, const struct logger *log,
               struct prong_error *err);

void trace_end(void);

#endif
