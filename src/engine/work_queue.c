#include "src/engine/work_queue.h"

#include "src/base/activity.h"
#include "src/base/clock.h"
#include "src/base/numbers.h"
#include "src/base/thread.h"

#include <stdlib.h>

int work_item_add_objects(struct work_item *item, struct prong_error *err)
{
    item->objects = calloc((size_t)item->count, sizeof *item->objects);
    return item->objects ? 0 : fail_memory(err);
}

void work_item_free_objects(struct work_item *item)
{
    for (int64_t i = 0; item->objects && i < item->count; i++)
        buffer_free(&item->objects[i]);
    free(item->objects);
    item->objects = NULL;
}

int work_item_set_objects(struct work_item *item, int64_t index, const void *blob, size_t bytes,
                          struct prong_error *err)
{
    item->objects[index].size = 0;
    return buffer_append(&item->objects[index], blob, bytes, err);
}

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

static struct chunk *pop_chunk(struct work_queue *queue, struct free_list *free_list)
{
    struct chunk *chunk = queue->stopping ? NULL : free_list->first;
    if (chunk)
        free_list->first = chunk->next;
    return chunk;
}

struct chunk *work_get_chunk(struct work_queue *queue, struct free_list *free_list, bool wait)
{
    if (!free_list->is_shared)
        return pop_chunk(queue, free_list);
    if (wait)
        activity_idle();
    pthread_mutex_lock(&queue->lock);
    while (wait && !free_list->first && !queue->stopping)
        pthread_cond_wait(&queue->has_free_chunk, &queue->lock);
    struct chunk *chunk = pop_chunk(queue, free_list);
    pthread_mutex_unlock(&queue->lock);
    return chunk;
}

void work_return_chunk(struct work_queue *queue, struct chunk *chunk)
{
    struct free_list *free_list = chunk->free_list;
    if (!free_list)
        return;
    bool is_shared = free_list->is_shared;
    if (is_shared)
        pthread_mutex_lock(&queue->lock);
    bool was_empty = !free_list->first;
    chunk->next = free_list->first;
    free_list->first = chunk;
    if (is_shared)
        pthread_mutex_unlock(&queue->lock);
    if (is_shared && was_empty)
        pthread_cond_broadcast(&queue->has_free_chunk);
}

static int64_t left_in(uint64_t front)
{
    return (int64_t)(front & UINT32_MAX);
}

static bool take_from_front(struct work_queue *queue, struct sample_range *range,
                            int64_t max_samples)
{
    for (uint64_t front = queue->front; left_in(front);) {
        struct sample_range wanted = {.item = queue->front_item,
                                      .first = queue->front_end - left_in(front),
                                      .count = MIN(max_samples, left_in(front))};
        if (atomic_compare_exchange_weak(&queue->front, &front, front - (uint64_t)wanted.count)) {
            *range = wanted;
            return true;
        }
    }
    return false;
}

/* These two need the lock, and samples behind the front. */
static struct work_item *first_behind_front(const struct work_queue *queue)
{
    struct work_item *item = queue->items;
    while (!untaken_of(item))
        item = item->next;
    return item;
}

static struct sample_range take_behind_front(struct work_queue *queue, int64_t max_samples)
{
    struct work_item *item = first_behind_front(queue);
    struct sample_range range = {
        .item = item, .first = item->taken, .count = MIN(untaken_of(item), max_samples)};
    if (!item->taken)
        item->start_time = clock_now();
    item->taken += range.count;
    return range;
}

/* With the lock held, and the front empty. */
static void fill_front(struct work_queue *queue)
{
    struct sample_range range = take_behind_front(queue, UINT32_MAX);
    queue->front_item = range.item;
    queue->front_end = range.first + range.count;
    queue->front += (UINT64_C(1) << 32) + (uint64_t)range.count;
    queue->behind_front -= range.count;
}

/* With the lock held. Makes `item->taken` exact, until the lock is released. */
static void withdraw_from_front(struct work_queue *queue, struct work_item *item)
{
    if (queue->front_item != item)
        return;
    int64_t left = left_in(atomic_fetch_and(&queue->front, ~(uint64_t)UINT32_MAX));
    item->taken -= left;
    queue->behind_front += left;
}

bool work_take(struct work_queue *queue, struct sample_range *range, int64_t max_samples, bool wait)
{
    if (!queue->stopping && take_from_front(queue, range, max_samples))
        return true;
    if (wait)
        activity_idle();
    bool taken = false;
    pthread_mutex_lock(&queue->lock);
    while (!queue->stopping && !(taken = take_from_front(queue, range, max_samples))) {
        if (queue->behind_front && !queue->waiting_feeders)
            fill_front(queue);
        else if (wait && !queue->downloads)
            pthread_cond_wait(&queue->has_work, &queue->lock);
        else
            break;
    }
    pthread_mutex_unlock(&queue->lock);
    return taken;
}

/* With the lock held. */
static bool take_fuller(struct work_queue *queue, struct sample_range *range, int64_t max_samples)
{
    int64_t behind =
        queue->behind_front ? MIN(untaken_of(first_behind_front(queue)), max_samples) : 0;
    if (behind <= 2 * left_in(queue->front) && take_from_front(queue, range, max_samples))
        return true;
    if (behind) {
        *range = take_behind_front(queue, max_samples);
        queue->behind_front -= behind;
    }
    return behind > 0;
}

bool work_take_batch(struct work_queue *queue, struct sample_range *range, int64_t max_samples,
                     bool wait)
{
    if (wait)
        activity_idle();
    pthread_mutex_lock(&queue->lock);
    queue->waiting_feeders++;
    bool has_waited = false;
    for (; wait && !queue->stopping && !queue->downloads && !work_untaken(queue); has_waited = true)
        pthread_cond_wait(&queue->has_work, &queue->lock);
    queue->waiting_feeders--;
    bool taken = !queue->stopping && take_fuller(queue, range, max_samples);
    bool wakes_others = has_waited && queue->behind_front;
    pthread_mutex_unlock(&queue->lock);
    if (wakes_others)
        pthread_cond_broadcast(&queue->has_work);
    return taken;
}

void work_add_download(struct work_queue *queue, struct chunk *chunk)
{
    chunk->untaken = chunk->range;
    chunk->unfinished = chunk->range.count;
    chunk->next = NULL;
    pthread_mutex_lock(&queue->lock);
    struct chunk *last = queue->downloads;
    while (last && last->next)
        last = last->next;
    if (last)
        last->next = chunk;
    else
        queue->downloads = chunk;
    pthread_mutex_unlock(&queue->lock);
    pthread_cond_broadcast(&queue->has_work);
}

struct chunk *work_take_download(struct work_queue *queue, struct sample_range *part,
                                 int64_t max_samples)
{
    if (!queue->downloads || queue->stopping)
        return NULL;
    pthread_mutex_lock(&queue->lock);
    struct chunk *chunk = queue->downloads;
    if (chunk) {
        *part = sample_range_split(&chunk->untaken, max_samples);
        if (!chunk->untaken.count)
            queue->downloads = chunk->next;
    }
    pthread_mutex_unlock(&queue->lock);
    return chunk;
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

/* With the lock held. */
static void remove_item(struct work_queue *queue, struct work_item *item)
{
    item->is_done = true;
    if (!item->was_added)
        return;
    struct work_item **link = &queue->items;
    while (*link != item)
        link = &(*link)->next;
    *link = item->next;
    if (!item->next)
        queue->items_end = link;
    if (queue->is_waited_on)
        pthread_cond_signal(&queue->has_results);
}

static bool add_done(struct work_item *item, int64_t samples)
{
    int64_t count = item->count; /* after the addition, another thread may free the item */
    return atomic_fetch_add(&item->done, samples) + samples == count;
}

bool work_count_done(struct work_queue *queue, struct sample_range range, enum device device)
{
    queue->made[device] += range.count;
    if (device == DEVICE_GPU)
        range.item->done_on_gpu += range.count;
    if (!add_done(range.item, range.count))
        return false;
    pthread_mutex_lock(&queue->lock);
    remove_item(queue, range.item);
    pthread_mutex_unlock(&queue->lock);
    return true;
}

void work_hand_back(struct work_queue *queue, struct work_item *item)
{
    pthread_mutex_lock(&queue->lock);
    item->next = queue->handed_back;
    queue->handed_back = item;
    pthread_mutex_unlock(&queue->lock);
    pthread_cond_signal(&queue->has_results);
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
    queue->behind_front += untaken_of(item);
    pthread_mutex_unlock(&queue->lock);
    pthread_cond_broadcast(&queue->has_work);
}

int64_t work_untaken(struct work_queue *queue)
{
    return left_in(queue->front) + queue->behind_front;
}

bool work_has_items(struct work_queue *queue)
{
    pthread_mutex_lock(&queue->lock);
    bool has_items = queue->items != NULL;
    pthread_mutex_unlock(&queue->lock);
    return has_items;
}

int64_t work_reserve(struct work_queue *queue, struct work_item *item, int64_t samples)
{
    pthread_mutex_lock(&queue->lock);
    withdraw_from_front(queue, item);
    int64_t before = untaken_of(item);
    item->reserved = MIN(samples, item->count - item->taken);
    int64_t after = untaken_of(item);
    if (item->was_added)
        queue->behind_front += after - before;
    pthread_mutex_unlock(&queue->lock);
    if (after > before)
        pthread_cond_broadcast(&queue->has_work);
    return after;
}

void work_cancel(struct work_queue *queue, struct work_item *item)
{
    pthread_mutex_lock(&queue->lock);
    withdraw_from_front(queue, item);
    int64_t dropped = untaken_of(item);
    item->reserved += dropped;
    queue->behind_front -= dropped;
    if (dropped && add_done(item, dropped))
        remove_item(queue, item);
    pthread_mutex_unlock(&queue->lock);
}

struct work_results work_collect(struct work_queue *queue, double seconds)
{
    pthread_mutex_lock(&queue->lock);
    if (!queue->delivered && !queue->handed_back && !queue->woken && seconds > 0) {
        struct timespec deadline = clock_timespec(clock_now() + seconds);
        pthread_cond_timedwait(&queue->has_results, &queue->lock, &deadline);
    }
    struct work_results results = {.delivered = queue->delivered,
                                   .handed_back = queue->handed_back};
    queue->handed_back = NULL;
    queue->woken = false;
    queue->delivered = NULL;
    queue->delivered_end = &queue->delivered;
    pthread_mutex_unlock(&queue->lock);
    return results;
}

int work_wait(struct work_queue *queue, const struct work_item *item, double seconds)
{
    /* Thirty years stand for no limit, and still fit a timespec. */
    const double forever = 1e9;
    struct timespec deadline =
        clock_timespec(clock_now() + (seconds >= 0 && seconds < forever ? seconds : forever));
    pthread_mutex_lock(&queue->lock);
    queue->is_waited_on = true;
    while (!item->is_done && !queue->stopping &&
           pthread_cond_timedwait(&queue->has_results, &queue->lock, &deadline) == 0)
        continue;
    queue->is_waited_on = false;
    int result = item->is_done ? 1 : queue->stopping ? -1 : 0;
    pthread_mutex_unlock(&queue->lock);
    return result;
}
