#include "src/csd/host/spool_reader.h"

#include "src/base/activity.h"
#include "src/base/clock.h"
#include "src/base/thread.h"
#include "src/engine/trace.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_READS = 2, JOIN_TIMEOUT_SECONDS = 5 };

struct spool_reader {
    struct partition partition;
    struct spool spool;
    struct kernels kernels;
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    struct work_queue *work;   /* NULL once it is to stop */
    pthread_mutex_t sink_lock; /* held while writing */
    struct chunk_sink sink;
    atomic_bool is_writing;
    int submitted, collected;
    atomic_int completed;
    struct read_request requests[MAX_READS];
    struct buffer pieces;
};

static void write_to_sink(struct spool_reader *reader, const struct chunk *chunk)
{
    struct prong_error err;
    pthread_mutex_lock(&reader->sink_lock);
    reader->is_writing = true;
    if (reader->sink.write && reader->sink.write(reader->sink.context, chunk, &err) < 0)
        work_fail(reader->work, &err);
    reader->is_writing = false;
    pthread_mutex_unlock(&reader->sink_lock);
    activity_idle();
}

void spool_reader_close_sink(struct spool_reader *reader)
{
    pthread_mutex_lock(&reader->sink_lock);
    reader->sink.write = NULL;
    pthread_mutex_unlock(&reader->sink_lock);
}

static void *spool_reader_main(void *argument)
{
    struct spool_reader *reader = argument;
    trace_as_spool_reader();
    pthread_mutex_lock(&reader->lock);
    while (reader->work) {
        if (reader->completed == reader->submitted) {
            pthread_cond_wait(&reader->changed, &reader->lock);
            continue;
        }
        struct read_request *request = &reader->requests[reader->completed % MAX_READS];
        pthread_mutex_unlock(&reader->lock);
        double start = clock_now();
        long sleeps = clock_thread_sleeps();
        request->result = spool_read(&reader->spool, &request->order, request->index,
                                     &reader->kernels, request->piece, &request->error);
        request->waiting_seconds = clock_thread_sleeps() == sleeps ? 0 : clock_now() - start;
        if (request->result >= 0)
            write_to_sink(reader, &request->chunk);
        pthread_mutex_lock(&reader->lock);
        reader->completed++;
        if (reader->work)
            work_wake(reader->work);
    }
    pthread_mutex_unlock(&reader->lock);
    partition_close(&reader->partition);
    return NULL;
}

static void spool_reader_free(struct spool_reader *reader)
{
    buffer_free(&reader->pieces);
    free(reader);
}

static int start_thread(struct spool_reader *reader, struct prong_error *err)
{
    size_t piece_bytes = (size_t)spool_piece_bytes(&reader->spool);
    if (buffer_append(&reader->pieces, NULL, piece_bytes * MAX_READS, err) < 0)
        return -1;
    for (size_t i = 0; i < MAX_READS; i++)
        reader->requests[i].piece = (struct piece *)(reader->pieces.data + i * piece_bytes);
    int status = thread_start(&reader->thread, spool_reader_main, reader);
    return status ? fail_with(err, "cannot start a thread: %s; set threads lower", strerror(status))
                  : 0;
}

struct spool_reader *spool_reader_start(const struct partition *partition,
                                        const struct spool *spool, const struct kernels *kernels,
                                        struct work_queue *work, struct chunk_sink sink,
                                        struct prong_error *err)
{
    struct spool_reader *reader = malloc(sizeof *reader);
    if (!reader) {
        (void)fail_memory(err);
        return NULL;
    }
    *reader = (struct spool_reader){.partition = *partition,
                                    .spool = *spool,
                                    .kernels = *kernels,
                                    .lock = PTHREAD_MUTEX_INITIALIZER,
                                    .changed = PTHREAD_COND_INITIALIZER,
                                    .work = work,
                                    .sink_lock = PTHREAD_MUTEX_INITIALIZER,
                                    .sink = sink};
    if (start_thread(reader, err) == 0)
        return reader;
    spool_reader_free(reader);
    return NULL;
}

bool spool_reader_has_room(const struct spool_reader *reader)
{
    return reader->submitted - reader->collected < MAX_READS;
}

void spool_reader_submit(struct spool_reader *reader, const struct shard_order *order,
                         int64_t index, struct sample_range wanted)
{
    pthread_mutex_lock(&reader->lock);
    /* With nothing pending, restart at the first buffer, which is the most likely to be in cache.
     * Subtracting also keeps the counters small. */
    int offset = reader->collected < reader->submitted ? reader->collected / MAX_READS * MAX_READS
                                                       : reader->submitted;
    reader->submitted -= offset;
    reader->completed -= offset;
    reader->collected -= offset;
    struct read_request *request = &reader->requests[reader->submitted++ % MAX_READS];
    request->order = *order;
    request->index = index;
    int64_t skipped = wanted.first - spool_piece_range(&reader->spool, order->count, index).first;
    request->chunk = (struct chunk){.range = wanted,
                                    .images = spool_piece_images(&reader->spool, request->piece) +
                                              skipped * reader->spool.sample_bytes,
                                    .device = DEVICE_CSD};
    pthread_mutex_unlock(&reader->lock);
    pthread_cond_signal(&reader->changed);
}

bool spool_reader_is_reading(const struct spool_reader *reader)
{
    return reader->collected < reader->submitted && !reader->is_writing;
}

struct read_request *spool_reader_collect(struct spool_reader *reader)
{
    if (reader->collected == reader->completed)
        return NULL;
    return &reader->requests[reader->collected++ % MAX_READS];
}

void spool_reader_stop(struct spool_reader *reader)
{
    spool_reader_close_sink(reader);
    pthread_mutex_lock(&reader->lock);
    reader->work = NULL;
    pthread_mutex_unlock(&reader->lock);
    pthread_cond_signal(&reader->changed);
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += JOIN_TIMEOUT_SECONDS;
    if (pthread_timedjoin_np(reader->thread, NULL, &deadline) == 0)
        spool_reader_free(reader);
    else
        pthread_detach(reader->thread);
}
