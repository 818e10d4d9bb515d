#include "src/run/trace.h"

#include "mpi/agree.h"
#include "src/base/clock.h"
#include "src/base/files.h"
#include "src/base/host.h"
#include "src/base/text.h"

#include <stdatomic.h>
#include <stdlib.h>

enum {
    EVENTS_OF_ALL_RANKS = 1 << 20, /* about 100 MB of text, which a browser still opens */
    MIN_EVENTS = 1024,
    /* A wait for trainers pending segments other events of the writer, and so has a track of its
       own. */
    WRITER_TRACK = 0,
    TRAINERS_TRACK = 1,
    FIRST_WORKER_TRACK = 2,
    MAX_TRACKS = FIRST_WORKER_TRACK + MAX_THREADS,
};

static const double shortest_wait = 1e-4;

static const struct {
    const char *name;
    bool is_wait;
} kinds[] = {
    [TRACE_MAKE] = {"make"},
    [TRACE_FEED] = {"feed accelerator"},
    [TRACE_WAIT_FOR_ACCELERATOR] = {"wait for accelerator", true},
    [TRACE_WAIT_FOR_SHARD] = {"wait for shard", true},
    [TRACE_WAIT_FOR_WRITER] = {"wait for writer", true},
    [TRACE_WRITE_CPU] = {"write"},
    [TRACE_WRITE_GPU] = {"write from gpu"},
    [TRACE_WRITE_CSD] = {"write from csd"},
    [TRACE_CREATE] = {"create segment"},
    [TRACE_CLOSE] = {"close segment"},
    [TRACE_PUBLISH] = {"publish segment"},
    [TRACE_WAIT_FOR_TRAINERS] = {"wait for trainers", true},
};

struct event {
    int64_t start, end; /* nanoseconds */
    float read, decode, ops;
    int32_t samples, kind, track;
};

/* What a rank sends to rank 0. */
struct timeline {
    char host[64];
    int64_t count, left_out;
    struct event events[];
};

static struct {
    struct timeline *timeline;
    int64_t room;
    atomic_int_least64_t noted;
    double origin;
} trace;

static _Thread_local int own_track = WRITER_TRACK;

int trace_begin(MPI_Comm comm, struct prong_error *err)
{
    trace.room = MAX(EVENTS_OF_ALL_RANKS / comm_size(comm), MIN_EVENTS);
    trace.noted = 0;
    trace.timeline = calloc(1, sizeof *trace.timeline + (size_t)trace.room * sizeof(struct event));
    if (agree(comm, trace.timeline ? 0 : fail_memory(err), err) < 0)
        return -1;
    MPI_Barrier(comm);
    trace.origin = clock_now();
    return 0;
}

void trace_as_worker(int index)
{
    own_track = FIRST_WORKER_TRACK + index;
}

static int64_t nanoseconds_at(double time)
{
    return (int64_t)((time - trace.origin) * 1e9);
}

void trace_note(enum trace_kind kind, double start, int64_t samples,
                const struct sample_seconds *parts)
{
    if (!trace.timeline)
        return;
    double end = clock_now();
    if (kinds[kind].is_wait && end - start < shortest_wait)
        return;
    int64_t index = trace.noted++;
    struct sample_seconds own = parts ? *parts : (struct sample_seconds){0};
    if (index < trace.room)
        trace.timeline->events[index] =
            (struct event){.start = nanoseconds_at(start),
                           .end = nanoseconds_at(end),
                           .read = (float)own.read,
                           .decode = (float)own.decode,
                           .ops = (float)own.ops,
                           .samples = (int32_t)samples,
                           .kind = kind,
                           .track = kind == TRACE_WAIT_FOR_TRAINERS ? TRAINERS_TRACK : own_track};
}

/* Perfetto takes process 0 for the kernel's, and wants no two threads with one id. */
static void write_ids(FILE *stream, int rank, int track)
{
    fprintf(stream, ",\n{\"pid\":%d,\"tid\":%d,", rank + 1, (rank + 1) * 10000 + track);
}

static void write_track_name(FILE *stream, int rank, int track)
{
    write_ids(stream, rank, track);
    fputs("\"ph\":\"M\",\"name\":\"thread_name\",\"args\":{\"name\":", stream);
    if (track >= FIRST_WORKER_TRACK)
        fprintf(stream, "\"worker %d\"}}", track - FIRST_WORKER_TRACK);
    else
        fprintf(stream, "\"%s\"}}", track == WRITER_TRACK ? "writer" : "window");
}

static void write_event(FILE *stream, int rank, const struct event *event)
{
    write_ids(stream, rank, event->track);
    fprintf(stream, "\"ph\":\"X\",\"name\":\"%s\",\"ts\":%.3f,\"dur\":%.3f",
            kinds[event->kind].name, (double)event->start / 1e3,
            (double)(event->end - event->start) / 1e3);
    if (event->samples)
        fprintf(stream, ",\"args\":{\"samples\":%d", event->samples);
    if (event->samples && event->read + event->decode + event->ops > 0)
        fprintf(stream, ",\"read_us\":%.0f,\"decode_us\":%.0f,\"ops_us\":%.0f", event->read * 1e6,
                event->decode * 1e6, event->ops * 1e6);
    fputs(event->samples ? "}}" : "}", stream);
}

static void write_timeline(FILE *stream, int rank, const struct timeline *timeline)
{
    char name[96];
    bool is_named[MAX_TRACKS] = {false};
    snprintf(name, sizeof name, "rank %d on %s", rank, timeline->host);
    write_ids(stream, rank, WRITER_TRACK);
    fputs("\"ph\":\"M\",\"name\":\"process_name\",\"args\":{\"name\":", stream);
    text_write_json(stream, name);
    fputs("}}", stream);
    for (const struct event *event = timeline->events; event < timeline->events + timeline->count;
         event++) {
        if (!is_named[event->track])
            write_track_name(stream, rank, event->track);
        is_named[event->track] = true;
        write_event(stream, rank, event);
    }
}

static size_t timeline_bytes(const struct timeline *timeline)
{
    return sizeof *timeline + (size_t)timeline->count * sizeof(struct event);
}

static int write_timelines(const struct buffer *timelines, const char *folder,
                           const struct logger *log, struct prong_error *err)
{
    char path[PATH_MAX];
    FILE *stream =
        path_format(path, err, "%s/" TRACE_FILE, folder) < 0 ? NULL : file_begin(path, err);
    if (!stream)
        return -1;
    fputs(
        "{\"traceEvents\":[\n{\"pid\":1,\"tid\":10000,\"ph\":\"M\",\"name\":\"process_sort_index\","
        "\"args\":{\"sort_index\":0}}",
        stream);
    int64_t left_out = 0;
    int rank = 0;
    for (size_t at = 0; at < timelines->size; rank++) {
        const struct timeline *timeline = (const struct timeline *)(timelines->data + at);
        write_timeline(stream, rank, timeline);
        left_out += timeline->left_out;
        at += timeline_bytes(timeline);
    }
    fputs("\n]}\n", stream);
    if (file_finish(stream, path, err) < 0)
        return -1;
    log_info(log, "trace: open %s at ui.perfetto.dev%s", path,
             left_out ? "; it had room only for the first part of the run" : "");
    return 0;
}

int trace_save(MPI_Comm comm, const char *folder, const struct logger *log, struct prong_error *err)
{
    struct timeline *timeline = trace.timeline;
    if (!timeline)
        return 0;
    int64_t noted = trace.noted;
    host_name(timeline->host, sizeof timeline->host);
    timeline->count = MIN(noted, trace.room);
    timeline->left_out = noted - timeline->count;
    struct buffer timelines = {0};
    int result = gather_bytes(comm, timeline, timeline_bytes(timeline), &timelines, err);
    if (result == 0 && comm_rank(comm) == 0)
        result = write_timelines(&timelines, folder, log, err);
    buffer_free(&timelines);
    return agree(comm, result, err);
}

void trace_end(void)
{
    free(trace.timeline);
    trace.timeline = NULL;
}
