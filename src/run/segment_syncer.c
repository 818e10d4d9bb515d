#include "src/run/segment_syncer.h"

#include "src/base/activity.h"
#include "src/base/clock.h"
#include "src/engine/trace.h"

static void sync_next(void *argument)
{
    struct segment_syncer *syncer = argument;
    struct closed_segment next = syncer->ring[syncer->synced % QUEUE_RING_SIZE];
    struct prong_error err;
    activity_short("closing", segment_name(next.location).text);
    double start = clock_now();
    if (segment_sync(next.segment, &err) < 0)
        work_fail(syncer->work, &err);
    trace_note(TRACE_SYNC, start, 0, NULL);
    syncer->seconds += clock_now() - start;
    syncer->synced++;
    work_wake(syncer->work);
}

void segment_syncer_add(struct segment_syncer *syncer, struct segment *segment,
                        struct segment_location location)
{
    syncer->ring[syncer->added++ % QUEUE_RING_SIZE] =
        (struct closed_segment){.segment = segment, .location = location};
    task_queue_add(&syncer->tasks, sync_next, syncer);
}

void segment_syncer_finish(struct segment_syncer *syncer)
{
    activity_idle();
    task_queue_finish(&syncer->tasks);
}
