#include "src/csd/host/spool_reader.h"

#include "src/base/clock.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

enum { PARCELS = 2, SECONDS_TO_END = 5 };

struct courier {
    struct partition partition;
    struct spool spool;
    struct kernels kernels;
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    struct work *work; /* NULL once it is to stop */
    int asked, collected;
    atomic_int arrived;
    struct parcel parcels[PARCELS];
    struct buffer pieces;
};

static void *courier_main(void *argument)
{
    struct courier *courier = argument;
    pthread_mutex_lock(&courier->lock);
    while (courier->work) {
        if (courier->arrived == courier->asked) {
            pthread_cond_wait(&courier->changed, &courier->lock);
            continue;
        }
        struct parcel *parcel = &courier->parcels[courier->arrived % PARCELS];
        pthread_mutex_unlock(&courier->lock);
        double start = clock_now();
        long sleeps = clock_thread_sleeps();
        parcel->result = spool_read(&courier->spool, &parcel->order, parcel->index,
                                    &courier->kernels, parcel->piece, &parcel->error);
        parcel->waiting_seconds = clock_thread_sleeps() == sleeps ? 0 : clock_now() - start;
        pthread_mutex_lock(&courier->lock);
        courier->arrived++;
        if (courier->work)
            work_nudge(courier->work);
    }
    pthread_mutex_unlock(&courier->lock);
    partition_close(&courier->partition);
    return NULL;
}

static void courier_free(struct courier *courier)
{
    buffer_free(&courier->pieces);
    free(courier);
}

static int start_thread(struct courier *courier, struct prong_error *err)
{
    size_t each = (size_t)spool_piece_bytes(&courier->spool);
    if (buffer_append(&courier->pieces, NULL, each * PARCELS, err) < 0)
        return -1;
    for (size_t i = 0; i < PARCELS; i++)
        courier->parcels[i].piece = (struct piece *)(courier->pieces.data + i * each);
    int status = pthread_create(&courier->thread, NULL, courier_main, courier);
    return status ? fail_with(err, "cannot start a thread: %s; set threads lower", strerror(status))
                  : 0;
}

struct courier *courier_start(const struct partition *partition, const struct spool *spool,
                              const struct kernels *kernels, struct work *work,
                              struct prong_error *err)
{
    struct courier *courier = malloc(sizeof *courier);
    if (!courier) {
        (void)fail_memory(err);
        return NULL;
    }
    *courier = (struct courier){*partition,
                                *spool,
                                *kernels,
                                .lock = PTHREAD_MUTEX_INITIALIZER,
                                .changed = PTHREAD_COND_INITIALIZER,
                                .work = work};
    if (start_thread(courier, err) == 0)
        return courier;
    courier_free(courier);
    return NULL;
}

bool courier_has_room(const struct courier *courier)
{
    return courier->asked - courier->collected < PARCELS;
}

void courier_ask(struct courier *courier, const struct order *order, int64_t index)
{
    pthread_mutex_lock(&courier->lock);
    /* The first buffer is the warmest, and counting afresh keeps the numbers small. */
    int lap = courier_is_awaited(courier) ? courier->collected / PARCELS * PARCELS : courier->asked;
    courier->asked -= lap;
    courier->arrived -= lap;
    courier->collected -= lap;
    struct parcel *parcel = &courier->parcels[courier->asked++ % PARCELS];
    parcel->order = *order;
    parcel->index = index;
    pthread_mutex_unlock(&courier->lock);
    pthread_cond_signal(&courier->changed);
}

bool courier_is_awaited(const struct courier *courier)
{
    return courier->collected < courier->asked;
}

struct parcel *courier_collect(struct courier *courier)
{
    if (courier->collected == courier->arrived)
        return NULL;
    return &courier->parcels[courier->collected++ % PARCELS];
}

void courier_stop(struct courier *courier)
{
    pthread_mutex_lock(&courier->lock);
    courier->work = NULL;
    pthread_mutex_unlock(&courier->lock);
    pthread_cond_signal(&courier->changed);
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += SECONDS_TO_END;
    if (pthread_timedjoin_np(courier->thread, NULL, &deadline) == 0)
        courier_free(courier);
    else
        pthread_detach(courier->thread);
}
