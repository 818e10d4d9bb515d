#include "src/engine/work_queue.h"

#include "src/base/activity.h"
#include "src/base/clock.h"
#include "src/base/numbers.h"

#include <stdlib.h>

void work_begin(struct work_queue *work)
{
    *work = (struct work_queue){.lock = PTHREAD_MUTEX_INITIALIZER,
                                .has_shards = PTHREAD_COND_INITIALIZER,
                                .has_room = PTHREAD_COND_INITIALIZER,
                                .delivered_end = &work->delivered};
    pthread_condattr_t monotonic;
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(&work->has_news, &monotonic);
    pthread_condattr_destroy(&monotonic);
}

void work_end(struct work_queue *work)
{
    while (work->shards) {
        struct shard *shard = work->shards;
        work->shards = shard->next;
        free(shard);
    }
    pthread_cond_destroy(&work->has_news);
}

static int64_t untaken_of(const struct shard *shard)
{
    return shard->count - shard->reserved - shard->taken;
}

struct chunk *work_get_chunk(struct work_queue *work, struct free_list *free_list, bool wait)
{
    if (wait)
        activity_idle();
    pthread_mutex_lock(&work->lock);
    while (wait && !free_list->free && !work->stopping)
        pthread_cond_wait(&work->has_room, &work->lock);
    struct chunk *chunk = work->stopping ? NULL : free_list->free;
    if (chunk)
        free_list->free = chunk->next;
    pthread_mutex_unlock(&work->lock);
    return chunk;
}

bool work_take(struct work_queue *work, struct chunk *chunk, int64_t max_samples, bool wait)
{
    if (wait)
        activity_idle();
    pthread_mutex_lock(&work->lock);
    while (wait && !work->untaken && !work->stopping)
        pthread_cond_wait(&work->has_shards, &work->lock);
    bool taken = work->untaken && !work->stopping;
    if (taken) {
        struct shard *shard = work->shards;
        while (!untaken_of(shard))
            shard = shard->next;
        chunk->shard = shard;
        chunk->first = shard->taken;
        chunk->count = MIN(max_samples, untaken_of(shard));
        shard->taken += chunk->count;
        work->untaken -= chunk->count;
    }
    pthread_mutex_unlock(&work->lock);
    return taken;
}

void work_deliver(struct work_queue *work, struct chunk *chunk)
{
    chunk->next = NULL;
    pthread_mutex_lock(&work->lock);
    *work->delivered_end = chunk;
    work->delivered_end = &chunk->next;
    pthread_mutex_unlock(&work->lock);
    pthread_cond_signal(&work->has_news);
}

void work_stop(struct work_queue *work)
{
    pthread_mutex_lock(&work->lock);
    work->stopping = true;
    pthread_mutex_unlock(&work->lock);
    pthread_cond_broadcast(&work->has_shards);
    pthread_cond_broadcast(&work->has_room);
    pthread_cond_signal(&work->has_news);
}

void work_fail(struct work_queue *work, const struct prong_error *err)
{
    pthread_mutex_lock(&work->lock);
    if (!work->failed)
        work->error = *err;
    work->failed = true;
    pthread_mutex_unlock(&work->lock);
    work_stop(work);
}

void work_nudge(struct work_queue *work)
{
    pthread_mutex_lock(&work->lock);
    work->nudged = true;
    pthread_mutex_unlock(&work->lock);
    pthread_cond_signal(&work->has_news);
}

void work_add(struct work_queue *work, struct shard *shard)
{
    pthread_mutex_lock(&work->lock);
    struct shard **end = &work->shards;
    while (*end)
        end = &(*end)->next;
    *end = shard;
    shard->is_added = true;
    work->untaken += untaken_of(shard);
    pthread_mutex_unlock(&work->lock);
    pthread_cond_broadcast(&work->has_shards);
}

int64_t work_reserve(struct work_queue *work, struct shard *shard, int64_t samples)
{
    pthread_mutex_lock(&work->lock);
    int64_t before = untaken_of(shard);
    shard->reserved = MIN(samples, shard->count - shard->taken);
    int64_t after = untaken_of(shard);
    if (shard->is_added)
        work->untaken += after - before;
    pthread_mutex_unlock(&work->lock);
    if (after > before)
        pthread_cond_broadcast(&work->has_shards);
    return after;
}

int64_t work_untaken(struct work_queue *work)
{
    pthread_mutex_lock(&work->lock);
    int64_t untaken = work->untaken;
    pthread_mutex_unlock(&work->lock);
    return untaken;
}

bool work_has_failed(struct work_queue *work)
{
    pthread_mutex_lock(&work->lock);
    bool failed = work->failed;
    pthread_mutex_unlock(&work->lock);
    return failed;
}

struct chunk *work_collect(struct work_queue *work, double seconds)
{
    pthread_mutex_lock(&work->lock);
    if (!work->delivered && !work->nudged && seconds > 0) {
        struct timespec deadline = clock_timespec(clock_now() + seconds);
        pthread_cond_timedwait(&work->has_news, &work->lock, &deadline);
    }
    struct chunk *chunks = work->delivered;
    work->nudged = false;
    work->delivered = NULL;
    work->delivered_end = &work->delivered;
    pthread_mutex_unlock(&work->lock);
    return chunks;
}

static void remove_shard(struct work_queue *work, const struct shard *shard)
{
    struct shard **link = &work->shards;
    while (*link != shard)
        link = &(*link)->next;
    *link = shard->next;
}

void work_release(struct work_queue *work, struct chunk *chunk)
{
    struct shard *shard = chunk->shard;
    pthread_mutex_lock(&work->lock);
    shard->written += chunk->count;
    if (shard->written == shard->count) {
        if (shard->is_added)
            remove_shard(work, shard);
        free(shard);
    }
    bool was_empty = chunk->home && !chunk->home->free;
    if (chunk->home) {
        chunk->next = chunk->home->free;
        chunk->home->free = chunk;
    }
    pthread_mutex_unlock(&work->lock);
    if (was_empty)
        pthread_cond_broadcast(&work->has_room);
}
