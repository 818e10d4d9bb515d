#include "src/csd/agent/pool.h"

#include "src/base/clock.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

/* An order with pieces that no thread has begun. */
struct open_order {
    struct order order;
    int64_t begun;
    struct open_order *next;
};

struct mill {
    struct mill_parts parts;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    struct open_order *orders;
    bool stopping;
    int started;
    pthread_t threads[];
};

/* One thread's state. */
struct hand {
    struct sampler *sampler;
    struct buffer piece;
    double overslept;
};

static bool take_piece(struct mill *mill, struct order *order, int64_t *index)
{
    pthread_mutex_lock(&mill->lock);
    while (!mill->orders && !mill->stopping)
        pthread_cond_wait(&mill->changed, &mill->lock);
    struct open_order *oldest = mill->stopping ? NULL : mill->orders;
    bool taken = oldest != NULL;
    if (taken) {
        *order = oldest->order;
        *index = oldest->begun++;
        if (oldest->begun == spool_pieces(mill->parts.spool, order->count)) {
            mill->orders = oldest->next;
            free(oldest);
        }
    }
    pthread_mutex_unlock(&mill->lock);
    return taken;
}

static int make_piece(const struct spool *spool, struct hand *hand, const struct order *order,
                      int64_t index, struct prong_error *err)
{
    struct sampler *sampler = hand->sampler;
    struct piece *piece = (struct piece *)hand->piece.data;
    struct sample_range range = spool_piece_range(spool, order->count, index);
    uint8_t *image = spool_piece_images(spool, piece);
    for (int64_t i = 0; i < range.count; i++, image += spool->sample_bytes) {
        int64_t position = order->first_position + range.first + i;
        if (sampler_choose(sampler, order->epoch, position, err) < 0 ||
            sampler_render(sampler, image, err) < 0)
            return -1;
        struct sample_note *note = &piece->notes[i];
        *note = (struct sample_note){sampler->facts,
                                     .orientation = sampler->reader.decoder.orientation};
        if (!sampler->facts.valid) {
            note->bad_id = sampler->bad_id;
            snprintf(note->bad_reason, sizeof note->bad_reason, "%.*s",
                     (int)sizeof note->bad_reason - 1, sampler->bad_reason.text);
        }
    }
    return spool_write(spool, order, index, piece, err);
}

/* Stretches the work that began at `start` by csd.slowdown. Waking late shortens the next rest. */
static void emulate_slowness(struct mill *mill, struct hand *hand, double start)
{
    double slowdown = mill->parts.job->csd.slowdown;
    if (slowdown <= 1)
        return;
    double end = start + (clock_now() - start) * slowdown - hand->overslept;
    struct timespec deadline = clock_timespec(end);
    pthread_mutex_lock(&mill->lock);
    while (!mill->stopping && clock_now() < end)
        pthread_cond_timedwait(&mill->changed, &mill->lock, &deadline);
    pthread_mutex_unlock(&mill->lock);
    hand->overslept = clock_now() - end;
}

static int grind(struct mill *mill, struct hand *hand, struct prong_error *err)
{
    const struct mill_parts *parts = &mill->parts;
    hand->sampler = sampler_create(parts->job, parts->dataset, parts->kernels);
    if (!hand->sampler)
        return fail_memory(err);
    if (buffer_append(&hand->piece, NULL, (size_t)spool_piece_bytes(parts->spool), err) < 0)
        return -1;
    struct order order;
    for (int64_t index; take_piece(mill, &order, &index);) {
        double start = clock_now();
        if (make_piece(parts->spool, hand, &order, index, err) < 0)
            return -1;
        emulate_slowness(mill, hand, start);
        int64_t samples = spool_piece_range(parts->spool, order.count, index).count;
        parts->tell_piece(parts->context,
                          (struct piece_news){order.number, index, samples,
                                              (int64_t)((clock_now() - start) * 1e9)});
    }
    return 0;
}

static void *hand_main(void *argument)
{
    struct mill *mill = argument;
    struct hand hand = {0};
    struct prong_error err;
    if (grind(mill, &hand, &err) < 0)
        mill->parts.tell_failure(mill->parts.context, &err);
    sampler_destroy(hand.sampler);
    buffer_free(&hand.piece);
    return NULL;
}

struct mill *mill_start(const struct mill_parts *parts, int threads, struct prong_error *err)
{
    struct mill *mill = malloc(sizeof *mill + (size_t)threads * sizeof *mill->threads);
    if (!mill) {
        (void)fail_memory(err);
        return NULL;
    }
    *mill = (struct mill){*parts, .lock = PTHREAD_MUTEX_INITIALIZER};
    pthread_condattr_t monotonic;
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(&mill->changed, &monotonic);
    pthread_condattr_destroy(&monotonic);
    for (; mill->started < threads; mill->started++) {
        int status = pthread_create(&mill->threads[mill->started], NULL, hand_main, mill);
        if (status != 0) {
            error_set(err, false, "cannot start thread %d: %s; set csd.threads lower",
                      mill->started + 1, strerror(status));
            mill_stop(mill);
            return NULL;
        }
    }
    return mill;
}

int mill_order(struct mill *mill, const struct order *order, struct prong_error *err)
{
    if (spool_create_file(mill->parts.spool, order->number, err) < 0)
        return -1;
    struct open_order *added = malloc(sizeof *added);
    if (!added)
        return fail_memory(err);
    *added = (struct open_order){*order};
    pthread_mutex_lock(&mill->lock);
    struct open_order **end = &mill->orders;
    while (*end)
        end = &(*end)->next;
    *end = added;
    pthread_mutex_unlock(&mill->lock);
    pthread_cond_broadcast(&mill->changed);
    return 0;
}

void mill_release(struct mill *mill, int64_t number)
{
    pthread_mutex_lock(&mill->lock);
    struct open_order **link = &mill->orders;
    while (*link && (*link)->order.number != number)
        link = &(*link)->next;
    struct open_order *found = *link;
    if (found)
        *link = found->next;
    pthread_mutex_unlock(&mill->lock);
    free(found);
    spool_remove_file(mill->parts.spool, number);
}

void mill_stop(struct mill *mill)
{
    if (!mill)
        return;
    pthread_mutex_lock(&mill->lock);
    mill->stopping = true;
    pthread_mutex_unlock(&mill->lock);
    pthread_cond_broadcast(&mill->changed);
    for (int i = 0; i < mill->started; i++)
        pthread_join(mill->threads[i], NULL);
    while (mill->orders)
        mill_release(mill, mill->orders->order.number);
    pthread_cond_destroy(&mill->changed);
    free(mill);
}
