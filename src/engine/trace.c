#include "src/engine/trace.h"

#include "src/base/clock.h"
#include "src/base/host.h"

#include <stdatomic.h>
#include <stdlib.h>

static const double min_wait_seconds = 1e-4;

static struct {
    struct timeline *timeline;
    int64_t room;
    atomic_int_least64_t noted;
    double origin;
} trace;

static _Thread_local int thread_track = WRITER_TRACK;

int trace_begin(int64_t max_events, struct prong_error *err)
{
    trace.room = max_events;
    trace.noted = 0;
    trace.origin = clock_now();
    trace.timeline =
        calloc(1, sizeof *trace.timeline + (size_t)max_events * sizeof(struct trace_event));
    return trace.timeline ? 0 : fail_memory(err);
}

void trace_as_worker(int index)
{
    thread_track = FIRST_WORKER_TRACK + index;
}

void trace_as_spool_reader(void)
{
    thread_track = CSD_TRACK;
}

static int64_t nanoseconds_at(double time)
{
    return (int64_t)((time - trace.origin) * 1e9);
}

static int track_of(enum trace_kind kind)
{
    switch (kind) {
    case TRACE_WAIT_FOR_TRAINERS:
        return TRAINERS_TRACK;
    case TRACE_SYNC:
        return SYNC_TRACK;
    default:
        return thread_track;
    }
}

void trace_note(enum trace_kind kind, double start, int64_t samples,
                const struct sample_seconds *parts)
{
    if (!trace.timeline)
        return;
    double end = clock_now();
    if (kind >= TRACE_WAIT_FOR_ACCELERATOR && end - start < min_wait_seconds)
        return;
    int64_t index = trace.noted++;
    struct sample_seconds seconds = parts ? *parts : (struct sample_seconds){0};
    if (index < trace.room)
        trace.timeline->events[index] = (struct trace_event){.start = nanoseconds_at(start),
                                                             .end = nanoseconds_at(end),
                                                             .read = (float)seconds.read,
                                                             .decode = (float)seconds.decode,
                                                             .ops = (float)seconds.ops,
                                                             .samples = (int32_t)samples,
                                                             .kind = kind,
                                                             .track = track_of(kind)};
}

const struct timeline *trace_timeline(void)
{
    struct timeline *timeline = trace.timeline;
    if (!timeline)
        return NULL;
    int64_t noted = trace.noted;
    host_name(timeline->host, sizeof timeline->host);
    timeline->count = MIN(noted, trace.room);
    timeline->left_out = noted - timeline->count;
    return timeline;
}

void trace_end(void)
{
    free(trace.timeline);
    trace.timeline = NULL;
}
