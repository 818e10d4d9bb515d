#include "src/csd/host/spool_reader.h"

#include "src/base/activity.h"
#include "src/base/clock.h"
#include "src/base/thread.h"
#include "src/engine/trace.h"

#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { MAX_READS = 2, JOIN_TIMEOUT_SECONDS = 5, PIPE_BYTES = 512 << 10 };

struct spool_reader {
    struct partition partition;
    struct spool spool;
    struct store store;
    struct kernels kernels;
    int pipe[2]; /* -1 where splicing does not work */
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
    struct buffer pieces[MAX_READS];
};

/* Returns whether the output may still be written. Call `end_writing` either way. */
static bool begin_writing(struct spool_reader *reader)
{
    pthread_mutex_lock(&reader->sink_lock);
    reader->is_writing = true;
    return reader->sink.write != NULL;
}

static void end_writing(struct spool_reader *reader)
{
    reader->is_writing = false;
    pthread_mutex_unlock(&reader->sink_lock);
    activity_idle();
}

static void read_piece(struct spool_reader *reader, struct read_request *request, double start,
                       long sleeps)
{
    struct prong_error err;
    request->segment = NULL;
    request->result = spool_read(&reader->spool, &reader->store, &request->order, request->index,
                                 &reader->kernels, &request->memory, &request->error);
    request->waiting_seconds = clock_thread_sleeps() == sleeps ? 0 : clock_now() - start;
    if (begin_writing(reader) && request->result == 0 &&
        reader->sink.write(reader->sink.context, &request->chunk, &err) < 0)
        work_fail(reader->work, &err);
    end_writing(reader);
}

static void close_pipe(struct spool_reader *reader)
{
    for (int end = 0; end < 2; end++) {
        if (reader->pipe[end] >= 0)
            close(reader->pipe[end]);
        reader->pipe[end] = -1;
    }
}

/* Empties the pipe into the segment. */
static bool splice_out(struct spool_reader *reader, const struct segment_file *file,
                       uint64_t offset, size_t bytes)
{
    bool is_open = begin_writing(reader);
    if (is_open)
        activity_short("writing to", file->path);
    loff_t at = (loff_t)offset;
    for (ssize_t moved = 1; is_open && bytes && moved > 0; bytes -= (size_t)MAX(moved, 0))
        moved = TEMP_FAILURE_RETRY(splice(reader->pipe[0], NULL, file->fd, &at, bytes, 0));
    end_writing(reader);
    return bytes == 0;
}

/* copy_file_range or sendfile would do this in one call. But a call that hangs on the drive could
 * then write to the segment whenever it wakes, even after the segment has been published. */
static bool splice_run(struct spool_reader *reader, int spool_fd, uint64_t images_offset,
                       const struct segment_file *file, struct target_run run)
{
    loff_t at = (loff_t)(images_offset + run.in_piece);
    for (size_t done = 0; done < run.bytes;) {
        ssize_t got = TEMP_FAILURE_RETRY(
            splice(spool_fd, &at, reader->pipe[1], NULL, MIN(run.bytes - done, PIPE_BYTES), 0));
        if (got <= 0 || !splice_out(reader, file, run.in_segment + done, (size_t)got))
            return false;
        done += (size_t)got;
    }
    return true;
}

static bool splice_images(struct spool_reader *reader, const struct read_request *request,
                          const struct spooled_piece *spooled)
{
    const struct store *store = &reader->store;
    struct piece_range wanted = {request->chunk.range.first, request->chunk.range.count};
    uint8_t *images = request->chunk.images;
    struct piece *piece = request->memory.piece;
    size_t skipped = (size_t)(images - spool_piece_images(&reader->spool, piece));
    uint64_t offset = spooled->images_offset + skipped;
    const struct sample_info *info = &piece->info[skipped / store->sample_bytes];
    struct segment_file file = {.fd = -1};
    if (begin_writing(reader))
        file = segment_file(request->segment, request->first_row);
    end_writing(reader);
    struct target_offsets offsets = target_offsets_of(&file);
    bool is_moved = file.fd >= 0;
    for (int64_t i = 0; is_moved && i < target_run_count(store, wanted); i++)
        is_moved = splice_run(reader, spooled->fd, offset, &file,
                              target_run(store, &offsets, wanted, info, i));
    size_t tail = store_tail_bytes(store), stride = store->sample_bytes;
    struct prong_error ignored;
    for (size_t at = store->tail_offset; is_moved && tail && at < (size_t)wanted.count * stride;
         at += stride)
        is_moved =
            file_read_at(spooled->fd, spooled->path, images + at, tail, offset + at, &ignored) == 0;
    const uint8_t *tails = images + store->tail_offset;
    is_moved = is_moved && piece_tails_are_valid(info, store, tails, stride, wanted.count);
    if (begin_writing(reader) && is_moved)
        segment_keep_draws(request->segment, request->first_row + wanted.first, wanted.count, tails,
                           stride);
    end_writing(reader);
    return is_moved;
}

/* After any failure to splice, this piece and all later ones are read. That either works, or shows
 * whether the drive or the output is at fault. */
static void take_piece(struct spool_reader *reader, struct read_request *request)
{
    double start = clock_now();
    long sleeps = clock_thread_sleeps();
    struct spooled_piece spooled;
    if (!request->segment || reader->pipe[0] < 0) {
        read_piece(reader, request, start, sleeps);
        return;
    }
    request->result = spool_open(&reader->spool, &reader->store, &request->order, request->index,
                                 &request->memory, &spooled, &request->error);
    if (request->result < 0)
        return;
    bool is_moved = splice_images(reader, request, &spooled);
    close(spooled.fd);
    if (!is_moved) {
        close_pipe(reader);
        read_piece(reader, request, start, sleeps);
        return;
    }
    request->waiting_seconds = clock_thread_sleeps() == sleeps ? 0 : clock_now() - start;
    if (begin_writing(reader)) /* the trace may be gone otherwise */
        trace_note(TRACE_WRITE_CPU + DEVICE_CSD, start, request->chunk.range.count, NULL);
    end_writing(reader);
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
        take_piece(reader, request);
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
    close_pipe(reader);
    for (int i = 0; i < MAX_READS; i++) {
        buffer_free(&reader->pieces[i]);
        buffer_free(&reader->requests[i].memory.objects);
    }
    free(reader);
}

static int start_thread(struct spool_reader *reader, struct prong_error *err)
{
    for (int i = 0; i < MAX_READS; i++) {
        if (piece_memory_reserve(&reader->pieces[i], &reader->spool, err) < 0)
            return -1;
        reader->requests[i].memory.piece = (struct piece *)reader->pieces[i].data;
    }
    if (pipe2(reader->pipe, O_CLOEXEC) == 0)
        fcntl(reader->pipe[1], F_SETPIPE_SZ, PIPE_BYTES);
    int status = thread_start(&reader->thread, spool_reader_main, reader);
    return status ? fail_with(err, "cannot start a thread: %s; set threads lower", strerror(status))
                  : 0;
}

struct spool_reader *spool_reader_start(const struct partition *partition,
                                        const struct spool *spool, const struct store *store,
                                        const struct kernels *kernels, struct work_queue *work,
                                        struct chunk_sink sink, struct prong_error *err)
{
    struct spool_reader *reader = malloc(sizeof *reader);
    if (!reader) {
        (void)fail_memory(err);
        return NULL;
    }
    *reader = (struct spool_reader){.partition = *partition,
                                    .spool = *spool,
                                    .store = *store,
                                    .kernels = *kernels,
                                    .pipe = {-1, -1},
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
                         int64_t index, struct sample_range wanted, struct segment *segment,
                         int64_t first_row)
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
    request->segment = segment;
    request->first_row = first_row;
    int64_t skipped = wanted.first - spool_piece_range(&reader->spool, order->count, index).first;
    request->chunk =
        (struct chunk){.range = wanted,
                       .images = spool_piece_images(&reader->spool, request->memory.piece) +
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
