#include "src/csd/host/spool_reader.h"

#include "src/base/clock.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_READS = 2, SECONDS_TO_END = 5 };

struct spool_reader {
    struct partition partition;
    struct spool spool;
    struct kernels kernels;
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    struct work_queue *work; /* NULL once it is to stop */
    int asked, collected;
    atomic_int arrived;
    struct read_request requests[MAX_READS];
    struct buffer pieces;
};

static void *spool_reader_main(void *argument)
{
    struct spool_reader *spool_reader = argument;
    pthread_mutex_lock(&spool_reader->lock);
    while (spool_reader->work) {
        if (spool_reader->arrived == spool_reader->asked) {
            pthread_cond_wait(&spool_reader->changed, &spool_reader->lock);
            continue;
        }
        struct read_request *request = &spool_reader->requests[spool_reader->arrived % MAX_READS];
        pthread_mutex_unlock(&spool_reader->lock);
        double start = clock_now();
        long sleeps = clock_thread_sleeps();
        request->result = spool_read(&spool_reader->spool, &request->order, request->index,
                                     &spool_reader->kernels, request->piece, &request->error);
        request->waiting_seconds = clock_thread_sleeps() == sleeps ? 0 : clock_now() - start;
        pthread_mutex_lock(&spool_reader->lock);
        spool_reader->arrived++;
        if (spool_reader->work)
            work_wake(spool_reader->work);
    }
    pthread_mutex_unlock(&spool_reader->lock);
    partition_close(&spool_reader->partition);
    return NULL;
}

static void spool_reader_free(struct spool_reader *spool_reader)
{
    buffer_free(&spool_reader->pieces);
    free(spool_reader);
}

static int start_thread(struct spool_reader *spool_reader, struct prong_error *err)
{
    size_t each = (size_t)spool_piece_bytes(&spool_reader->spool);
    if (buffer_append(&spool_reader->pieces, NULL, each * MAX_READS, err) < 0)
        return -1;
    for (size_t i = 0; i < MAX_READS; i++)
        spool_reader->requests[i].piece = (struct piece *)(spool_reader->pieces.data + i * each);
    int status = pthread_create(&spool_reader->thread, NULL, spool_reader_main, spool_reader);
    return status ? fail_with(err, "cannot start a thread: %s; set threads lower", strerror(status))
                  : 0;
}

struct spool_reader *spool_reader_start(const struct partition *partition,
                                        const struct spool *spool, const struct kernels *kernels,
                                        struct work_queue *work, struct prong_error *err)
{
    struct spool_reader *spool_reader = malloc(sizeof *spool_reader);
    if (!spool_reader) {
        (void)fail_memory(err);
        return NULL;
    }
    *spool_reader = (struct spool_reader){.partition = *partition,
                                          .spool = *spool,
                                          .kernels = *kernels,
                                          .lock = PTHREAD_MUTEX_INITIALIZER,
                                          .changed = PTHREAD_COND_INITIALIZER,
                                          .work = work};
    if (start_thread(spool_reader, err) == 0)
        return spool_reader;
    spool_reader_free(spool_reader);
    return NULL;
}

bool spool_reader_has_room(const struct spool_reader *spool_reader)
{
    return spool_reader->asked - spool_reader->collected < MAX_READS;
}

void spool_reader_ask(struct spool_reader *spool_reader, const struct shard_order *order,
                      int64_t index)
{
    pthread_mutex_lock(&spool_reader->lock);
    /* The first buffer is the warmest, and counting afresh keeps the numbers small. */
    int lap = spool_reader_is_awaited(spool_reader)
                  ? spool_reader->collected / MAX_READS * MAX_READS
                  : spool_reader->asked;
    spool_reader->asked -= lap;
    spool_reader->arrived -= lap;
    spool_reader->collected -= lap;
    struct read_request *request = &spool_reader->requests[spool_reader->asked++ % MAX_READS];
    request->order = *order;
    request->index = index;
    pthread_mutex_unlock(&spool_reader->lock);
    pthread_cond_signal(&spool_reader->changed);
}

bool spool_reader_is_awaited(const struct spool_reader *spool_reader)
{
    return spool_reader->collected < spool_reader->asked;
}

struct read_request *spool_reader_collect(struct spool_reader *spool_reader)
{
    if (spool_reader->collected == spool_reader->arrived)
        return NULL;
    return &spool_reader->requests[spool_reader->collected++ % MAX_READS];
}

void spool_reader_stop(struct spool_reader *spool_reader)
{
    pthread_mutex_lock(&spool_reader->lock);
    spool_reader->work = NULL;
    pthread_mutex_unlock(&spool_reader->lock);
    pthread_cond_signal(&spool_reader->changed);
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += SECONDS_TO_END;
    if (pthread_timedjoin_np(spool_reader->thread, NULL, &deadline) == 0)
        spool_reader_free(spool_reader);
    else
        pthread_detach(spool_reader->thread);
}
