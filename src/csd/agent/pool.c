#include "src/csd/agent/pool.h"

#include "src/base/clock.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

/* An order with pieces that no thread has begun. */
struct open_order {
    struct shard_order order;
    int64_t begun;
    struct open_order *next;
};

struct agent_pool {
    struct agent_pool_parts parts;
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

static bool take_piece(struct agent_pool *pool, struct shard_order *order, int64_t *index)
{
    pthread_mutex_lock(&pool->lock);
    while (!pool->orders && !pool->stopping)
        pthread_cond_wait(&pool->changed, &pool->lock);
    struct open_order *oldest = pool->stopping ? NULL : pool->orders;
    bool taken = oldest != NULL;
    if (taken) {
        *order = oldest->order;
        *index = oldest->begun++;
        if (oldest->begun == spool_pieces(pool->parts.spool, order->count)) {
            pool->orders = oldest->next;
            free(oldest);
        }
    }
    pthread_mutex_unlock(&pool->lock);
    return taken;
}

static int make_piece(const struct spool *spool, struct hand *hand, const struct shard_order *order,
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
        *note = (struct sample_note){.metadata = sampler->metadata,
                                     .orientation = sampler->reader.decoder.orientation};
        if (!sampler->metadata.valid) {
            note->bad_id = sampler->bad_id;
            snprintf(note->bad_reason, sizeof note->bad_reason, "%.*s",
                     (int)sizeof note->bad_reason - 1, sampler->bad_reason.text);
        }
    }
    return spool_write(spool, order, index, piece, err);
}

/* Queue ranges the work that began at `start` by csd.slowdown. Waking late shortens the next rest.
 */
static void emulate_slowness(struct agent_pool *pool, struct hand *hand, double start)
{
    double slowdown = pool->parts.job->csd.slowdown;
    if (slowdown <= 1)
        return;
    double end = start + (clock_now() - start) * slowdown - hand->overslept;
    struct timespec deadline = clock_timespec(end);
    pthread_mutex_lock(&pool->lock);
    while (!pool->stopping && clock_now() < end)
        pthread_cond_timedwait(&pool->changed, &pool->lock, &deadline);
    pthread_mutex_unlock(&pool->lock);
    hand->overslept = clock_now() - end;
}

static int grind(struct agent_pool *pool, struct hand *hand, struct prong_error *err)
{
    const struct agent_pool_parts *parts = &pool->parts;
    hand->sampler = sampler_create(parts->job, parts->dataset, parts->kernels);
    if (!hand->sampler)
        return fail_memory(err);
    if (buffer_append(&hand->piece, NULL, (size_t)spool_piece_bytes(parts->spool), err) < 0)
        return -1;
    struct shard_order order;
    for (int64_t index; take_piece(pool, &order, &index);) {
        double start = clock_now();
        if (make_piece(parts->spool, hand, &order, index, err) < 0)
            return -1;
        emulate_slowness(pool, hand, start);
        int64_t samples = spool_piece_range(parts->spool, order.count, index).count;
        parts->tell_piece(
            parts->context,
            (struct piece_report){.order = order.number,
                                  .piece = index,
                                  .samples = samples,
                                  .nanoseconds = (int64_t)((clock_now() - start) * 1e9)});
    }
    return 0;
}

static void *hand_main(void *argument)
{
    struct agent_pool *pool = argument;
    struct hand hand = {0};
    struct prong_error err;
    if (grind(pool, &hand, &err) < 0)
        pool->parts.tell_failure(pool->parts.context, &err);
    sampler_destroy(hand.sampler);
    buffer_free(&hand.piece);
    return NULL;
}

struct agent_pool *agent_pool_start(const struct agent_pool_parts *parts, int threads,
                                    struct prong_error *err)
{
    struct agent_pool *pool = malloc(sizeof *pool + (size_t)threads * sizeof *pool->threads);
    if (!pool) {
        (void)fail_memory(err);
        return NULL;
    }
    *pool = (struct agent_pool){.parts = *parts, .lock = PTHREAD_MUTEX_INITIALIZER};
    pthread_condattr_t monotonic;
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(&pool->changed, &monotonic);
    pthread_condattr_destroy(&monotonic);
    for (; pool->started < threads; pool->started++) {
        int status = pthread_create(&pool->threads[pool->started], NULL, hand_main, pool);
        if (status != 0) {
            error_set(err, PRONG_ERROR_OTHER, "cannot start thread %d: %s; set csd.threads lower",
                      pool->started + 1, strerror(status));
            agent_pool_stop(pool);
            return NULL;
        }
    }
    return pool;
}

int agent_pool_order(struct agent_pool *pool, const struct shard_order *order,
                     struct prong_error *err)
{
    if (spool_create_file(pool->parts.spool, order->number, err) < 0)
        return -1;
    struct open_order *added = malloc(sizeof *added);
    if (!added)
        return fail_memory(err);
    *added = (struct open_order){.order = *order};
    pthread_mutex_lock(&pool->lock);
    struct open_order **end = &pool->orders;
    while (*end)
        end = &(*end)->next;
    *end = added;
    pthread_mutex_unlock(&pool->lock);
    pthread_cond_broadcast(&pool->changed);
    return 0;
}

void agent_pool_release(struct agent_pool *pool, int64_t number)
{
    pthread_mutex_lock(&pool->lock);
    struct open_order **link = &pool->orders;
    while (*link && (*link)->order.number != number)
        link = &(*link)->next;
    struct open_order *found = *link;
    if (found)
        *link = found->next;
    pthread_mutex_unlock(&pool->lock);
    free(found);
    spool_remove_file(pool->parts.spool, number);
}

void agent_pool_stop(struct agent_pool *pool)
{
    if (!pool)
        return;
    pthread_mutex_lock(&pool->lock);
    pool->stopping = true;
    pthread_mutex_unlock(&pool->lock);
    pthread_cond_broadcast(&pool->changed);
    for (int i = 0; i < pool->started; i++)
        pthread_join(pool->threads[i], NULL);
    while (pool->orders)
        agent_pool_release(pool, pool->orders->order.number);
    pthread_cond_destroy(&pool->changed);
    free(pool);
}
