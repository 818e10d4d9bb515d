#include "src/engine/work_queue.h"

#include "src/base/activity.h"
#include "src/base/clock.h"
#include "src/base/numbers.h"
#include "src/base/thread.h"

struct sample_range sample_range_split(struct sample_range *range, int64_t count)
{
    struct sample_range front = *range;
    front.count = MIN(count, range->count);
    range->first += front.count;
    range->count -= front.count;
    return front;
}

void work_queue_init(struct work_queue *queue)
{
    *queue = (struct work_queue){.lock = PTHREAD_MUTEX_INITIALIZER,
                                 .has_work = PTHREAD_COND_INITIALIZER,
                                 .has_free_chunk = PTHREAD_COND_INITIALIZER,
                                 .items_end = &queue->items,
                                 .delivered_end = &queue->delivered};
    thread_init_monotonic(&queue->has_results);
}

void work_queue_destroy(struct work_queue *queue)
{
    pthread_cond_destroy(&queue->has_results);
}

static int64_t untaken_of(const struct work_item *item)
{
    return item->count - item->reserved - item->taken;
}

struct chunk *work_get_chunk(struct work_queue *queue, struct free_list *free_list, bool wait)
{
    if (wait)
        activity_idle();
    pthread_mutex_lock(&queue->lock);
    while (wait && !free_list->first && !queue->stopping)
        pthread_cond_wait(&queue->has_free_chunk, &queue->lock);
    struct chunk *chunk = queue->stopping ? NULL : free_list->first;
    if (chunk)
        free_list->first = chunk->next;
    pthread_mutex_unlock(&queue->lock);
    return chunk;
}

bool work_take(struct work_queue *queue, struct sample_range *range, int64_t max_samples, bool wait)
{
    if (wait)
        activity_idle();
    pthread_mutex_lock(&queue->lock);
    while (wait && !queue->untaken && !queue->stopping)
        pthread_cond_wait(&queue->has_work, &queue->lock);
    bool taken = queue->untaken && !queue->stopping;
    if (taken) {
        struct work_item *item = queue->items;
        while (!untaken_of(item))
            item = item->next;
        if (!item->taken)
            item->start_time = clock_now();
        *range = (struct sample_range){
            .item = item, .first = item->taken, .count = MIN(max_samples, untaken_of(item))};
        item->taken += range->count;
        queue->untaken -= range->count;
    }
    pthread_mutex_unlock(&queue->lock);
    return taken;
}

void work_deliver(struct work_queue *queue, struct chunk *chunk)
{
    chunk->next = NULL;
    pthread_mutex_lock(&queue->lock);
    *queue->delivered_end = chunk;
    queue->delivered_end = &chunk->next;
    pthread_mutex_unlock(&queue->lock);
    pthread_cond_signal(&queue->has_results);
}

/* With the lock held. Returns whether the item is now done. */
static bool count_done(struct work_queue *queue, struct work_item *item, int64_t samples)
{
    item->done += samples;
    if (item->done < item->count)
        return false;
    if (!item->was_added)
        return true;
    struct work_item **link = &queue->items;
    while (*link != item)
        link = &(*link)->next;
    *link = item->next;
    if (!item->next)
        queue->items_end = link;
    pthread_cond_signal(&queue->has_results);
    return true;
}

bool work_release(struct work_queue *queue, struct chunk *chunk)
{
    struct sample_range range = chunk->range;
    struct free_list *free_list = chunk->free_list;
    pthread_mutex_lock(&queue->lock);
    if (chunk->device == DEVICE_GPU)
        range.item->done_on_gpu += range.count;
    bool is_done = count_done(queue, range.item, range.count);
    bool was_empty = free_list && !free_list->first;
    if (free_list) {
        chunk->next = free_list->first;
        free_list->first = chunk;
    }
    pthread_mutex_unlock(&queue->lock);
    if (was_empty)
        pthread_cond_broadcast(&queue->has_free_chunk);
    return is_done;
}

void work_stop(struct work_queue *queue)
{
    pthread_mutex_lock(&queue->lock);
    queue->stopping = true;
    pthread_mutex_unlock(&queue->lock);
    pthread_cond_broadcast(&queue->has_work);
    pthread_cond_broadcast(&queue->has_free_chunk);
    pthread_cond_signal(&queue->has_results);
}

void work_fail(struct work_queue *queue, const struct prong_error *err)
{
    pthread_mutex_lock(&queue->lock);
    if (!queue->failed)
        queue->error = *err;
    queue->failed = true;
    pthread_mutex_unlock(&queue->lock);
    work_stop(queue);
}

bool work_has_failed(struct work_queue *queue)
{
    pthread_mutex_lock(&queue->lock);
    bool failed = queue->failed;
    pthread_mutex_unlock(&queue->lock);
    return failed;
}

void work_wake(struct work_queue *queue)
{
    pthread_mutex_lock(&queue->lock);
    queue->woken = true;
    pthread_mutex_unlock(&queue->lock);
    pthread_cond_signal(&queue->has_results);
}

void work_add(struct work_queue *queue, struct work_item *item)
{
    pthread_mutex_lock(&queue->lock);
    *queue->items_end = item;
    queue->items_end = &item->next;
    item->was_added = true;
    queue->untaken += untaken_of(item);
    pthread_mutex_unlock(&queue->lock);
    pthread_cond_broadcast(&queue->has_work);
}

int64_t work_untaken(struct work_queue *queue)
{
    pthread_mutex_lock(&queue->lock);
    int64_t untaken = queue->untaken;
    pthread_mutex_unlock(&queue->lock);
    return untaken;
}

int64_t work_reserve(struct work_queue *queue, struct work_item *item, int64_t samples)
{
    pthread_mutex_lock(&queue->lock);
    int64_t before = untaken_of(item);
    item->reserved = MIN(samples, item->count - item->taken);
    int64_t after = untaken_of(item);
    if (item->was_added)
        queue->untaken += after - before;
    pthread_mutex_unlock(&queue->lock);
    if (after > before)
        pthread_cond_broadcast(&queue->has_work);
    return after;
}

void work_cancel(struct work_queue *queue, struct work_item *item)
{
    pthread_mutex_lock(&queue->lock);
    int64_t dropped = untaken_of(item);
    item->reserved += dropped;
    queue->untaken -= dropped;
    if (dropped)
        count_done(queue, item, dropped);
    pthread_mutex_unlock(&queue->lock);
}

struct chunk *work_collect(struct work_queue *queue, double seconds)
{
    pthread_mutex_lock(&queue->lock);
    if (!queue->delivered && !queue->woken && seconds > 0) {
        struct timespec deadline = clock_timespec(clock_now() + seconds);
        pthread_cond_timedwait(&queue->has_results, &queue->lock, &deadline);
    }
    struct chunk *chunks = queue->delivered;
    queue->woken = false;
    queue->delivered = NULL;
    queue->delivered_end = &queue->delivered;
    pthread_mutex_unlock(&queue->lock);
    return chunks;
}

int work_wait(struct work_queue *queue, const struct work_item *item, double seconds)
{
    /* Thirty years stand for no limit, and still fit a timespec. */
    const double forever = 1e9;
    struct timespec deadline =
        clock_timespec(clock_now() + (seconds >= 0 && seconds < forever ? seconds : forever));
    pthread_mutex_lock(&queue->lock);
    while (item->done < item->count && !queue->stopping &&
           pthread_cond_timedwait(&queue->has_results, &queue->lock, &deadline) == 0)
        continue;
    int result = item->done == item->count ? 1 : -queue->stopping;
    pthread_mutex_unlock(&queue->lock);
    return result;
}
