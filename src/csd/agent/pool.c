#include "src/csd/agent/pool.h"

#include "src/base/clock.h"
#include "src/base/hash.h"
#include "src/base/thread.h"
#include "src/engine/engine.h"

#include <stdlib.h>
#include <string.h>

/* An order lasts until it is released, and no thread is writing to its target. */
struct open_order {
    struct shard_order order;
    int64_t submitted; /* pieces that have gone to the engine */
    struct target *target;
    int64_t written;       /* the last so many samples include all that went to the target */
    uint64_t objects_room; /* that its pieces have taken in the spool */
    int writers;
    bool is_released;
    struct open_order *next;
};

/* The memory of one piece that is being made. There is one for each thread. */
struct piece_buffer {
    struct work_item item; /* first, so that the engine's hooks can find the rest */
    struct shard_order order;
    int64_t index;
    struct buffer piece, metadata, summary;
    struct buffer blobs[MAX_PIECE_SAMPLES], objects; /* each sample's, and all of those together */
    double overslept;
    struct piece_buffer *next_free;
};

struct agent_pool {
    struct agent_pool_config config;
    struct work_queue queue;
    struct engine *engine;
    pthread_mutex_t lock;
    pthread_cond_t stopped;
    bool stopping;
    struct open_order *orders; /* that are not released */
    struct piece_buffer *free_buffers;
    struct piece_buffer buffers[];
};

static struct piece *piece_of(const struct piece_buffer *buffer)
{
    return (struct piece *)buffer->piece.data;
}

/* With the lock held. */
static void submit_pieces(struct agent_pool *pool)
{
    const struct spool *spool = pool->config.spool;
    for (struct open_order *oldest = pool->orders;
         oldest && pool->free_buffers && !pool->stopping;) {
        if (oldest->submitted == spool_pieces(spool, oldest->order.count)) {
            oldest = oldest->next;
            continue;
        }
        struct piece_buffer *buffer = pool->free_buffers;
        pool->free_buffers = buffer->next_free;
        buffer->order = oldest->order;
        buffer->index = oldest->submitted++;
        struct piece_range range = spool_piece_range(spool, oldest->order.count, buffer->index);
        buffer->item = (struct work_item){
            .epoch = oldest->order.epoch,
            .first_position = oldest->order.first_position + range.first,
            .count = range.count,
            .destination = spool_piece_images(spool, piece_of(buffer)),
            .metadata = (struct prong_sample_metadata *)buffer->metadata.data,
            .objects = pool->config.job->pipeline.store.has_objects ? buffer->blobs : NULL};
        engine_submit(pool->engine, &buffer->item);
    }
}

static int note_sample(void *context, struct work_item *item, int64_t index,
                       const struct sampler *sampler, struct prong_error *err)
{
    (void)context;
    (void)err;
    struct sample_info *info = &piece_of((struct piece_buffer *)item)->info[index];
    *info = (struct sample_info){.orientation = sampler->reader.decoder.orientation};
    if (!sampler->metadata.valid) {
        info->bad_id = sampler->bad_id;
        snprintf(info->bad_reason, sizeof info->bad_reason, "%.*s",
                 (int)sizeof info->bad_reason - 1, sampler->bad_reason.text);
    }
    return 0;
}

/* Sleeps until the piece has taken csd.slowdown times as long as it did. Waking late shortens the
 * next sleep. */
static void emulate_slowness(struct agent_pool *pool, struct piece_buffer *buffer)
{
    double slowdown = pool->config.job->csd.slowdown, start = buffer->item.start_time;
    if (slowdown <= 1)
        return;
    double end = start + (clock_now() - start) * slowdown - buffer->overslept;
    struct timespec deadline = clock_timespec(end);
    pthread_mutex_lock(&pool->lock);
    while (!pool->stopping && clock_now() < end)
        pthread_cond_timedwait(&pool->stopped, &pool->lock, &deadline);
    pthread_mutex_unlock(&pool->lock);
    buffer->overslept = clock_now() - end;
}

/* With the lock held. The entry holds NULL if there is no such order. */
static struct open_order **find_order(struct agent_pool *pool, int64_t number)
{
    struct open_order **entry = &pool->orders;
    while (*entry && (*entry)->order.number != number)
        entry = &(*entry)->next;
    return entry;
}

static void close_order(const struct agent_pool *pool, struct open_order *open)
{
    if (open->target)
        pool->config.send(
            pool->config.context,
            (struct message){.type = MESSAGE_CLOSED,
                             .order = {.number = open->order.number, .count = open->written}},
            NULL);
    free(open->target);
    free(open);
}

/* Returns 1 if the piece is in its target, 0 if it belongs in the spool, or -1. */
static int write_to_target(struct agent_pool *pool, const struct piece_buffer *buffer,
                           struct prong_error *err)
{
    struct piece_range range =
        spool_piece_range(pool->config.spool, buffer->order.count, buffer->index);
    pthread_mutex_lock(&pool->lock);
    struct open_order *open = *find_order(pool, buffer->order.number);
    bool may_write = open && open->target && range.first >= open->target->first_sample &&
                     buffer->objects.size <= MAX_SUMMARY_OBJECTS_BYTES;
    if (may_write) {
        open->writers++;
        open->written = MAX(open->written, buffer->order.count - range.first);
    }
    pthread_mutex_unlock(&pool->lock);
    if (!may_write)
        return 0;
    int result = target_write(open->target, &pool->config.job->pipeline.store, range,
                              piece_of(buffer)->info, buffer->item.destination, err);
    pthread_mutex_lock(&pool->lock);
    bool is_last = --open->writers == 0 && open->is_released;
    pthread_mutex_unlock(&pool->lock);
    if (is_last)
        close_order(pool, open);
    return result;
}

/* Completes the piece's header, and gives its objects a place in the spool. Returns 1, or 0 if its
 * order has been released, or -1. */
static int seal_piece(struct agent_pool *pool, struct piece_buffer *buffer, struct prong_error *err)
{
    const struct store *store = &pool->config.job->pipeline.store;
    const struct work_item *item = &buffer->item;
    struct piece *piece = piece_of(buffer);
    struct buffer *objects = &buffer->objects;
    objects->size = 0;
    for (int64_t i = 0; i < item->count; i++) {
        piece->info[i].metadata = item->metadata[i];
        piece->info[i].size =
            store_size_of(store, item->destination + (size_t)i * store->sample_bytes);
        if (buffer_append(objects, buffer->blobs[i].data, buffer->blobs[i].size, err) < 0)
            return -1;
    }
    piece->objects_bytes = objects->size;
    piece->objects_hash = hash_bytes(objects->data, objects->size);
    pthread_mutex_lock(&pool->lock);
    struct open_order *open = *find_order(pool, buffer->order.number);
    piece->objects_offset = (uint64_t)spool_shard_bytes(pool->config.spool, buffer->order.count);
    if (open) {
        piece->objects_offset += open->objects_room;
        open->objects_room += piece_objects_room(piece);
    }
    pthread_mutex_unlock(&pool->lock);
    piece_seal(piece, &buffer->order, item->count);
    return open != NULL;
}

static int deliver_piece(void *context, struct work_item *item, struct prong_error *err)
{
    struct agent_pool *pool = context;
    const struct agent_pool_config *config = &pool->config;
    const struct store *store = &config->job->pipeline.store;
    struct piece_buffer *buffer = (struct piece_buffer *)item;
    const struct piece *piece = piece_of(buffer);
    int is_wanted = seal_piece(pool, buffer, err);
    int is_in_target = is_wanted > 0 ? write_to_target(pool, buffer, err) : is_wanted;
    if (is_in_target < 0 ||
        (is_in_target && summary_make(&buffer->summary, store, piece, item->destination,
                                      buffer->objects.data, item->count, err) < 0) ||
        (is_wanted && !is_in_target &&
         spool_write(config->spool, store, &buffer->order, buffer->index, piece,
                     buffer->objects.data, err) < 0))
        return -1;
    emulate_slowness(pool, buffer);
    struct piece_report report = {.order = buffer->order.number,
                                  .piece = buffer->index,
                                  .samples = item->count,
                                  .nanoseconds = (int64_t)((clock_now() - item->start_time) * 1e9)};
    config->send(config->context,
                 (struct message){.type = MESSAGE_PIECE,
                                  .text_bytes = is_in_target ? (uint32_t)buffer->summary.size : 0,
                                  .piece = report},
                 buffer->summary.data);
    pthread_mutex_lock(&pool->lock);
    buffer->next_free = pool->free_buffers;
    pool->free_buffers = buffer;
    submit_pieces(pool);
    pthread_mutex_unlock(&pool->lock);
    return 0;
}

static void report_failure(void *context, const struct prong_error *err)
{
    const struct agent_pool *pool = context;
    pool->config.report_failure(pool->config.context, err);
}

static int start_engine(struct agent_pool *pool, struct prong_error *err)
{
    const struct agent_pool_config *config = &pool->config;
    size_t metadata_bytes =
        (size_t)config->spool->piece_samples * sizeof(struct prong_sample_metadata);
    for (struct piece_buffer *buffer = pool->buffers; buffer < pool->buffers + config->threads;
         buffer++) {
        if (piece_memory_reserve(&buffer->piece, config->spool, err) < 0 ||
            buffer_reserve(&buffer->metadata, metadata_bytes, err) < 0)
            return -1;
        buffer->next_free = pool->free_buffers;
        pool->free_buffers = buffer;
    }
    struct engine_config engine = {.pipeline = &config->job->pipeline,
                                   .dataset = config->dataset,
                                   .kernels = config->kernels,
                                   .queue = &pool->queue,
                                   .hooks = {.sample_chosen = note_sample,
                                             .item_done = deliver_piece,
                                             .worker_failed = report_failure,
                                             .context = pool},
                                   .threads = config->threads,
                                   .threads_key = "csd.threads",
                                   .chunk_samples = config->spool->piece_samples};
    pool->engine = engine_start(&engine, err);
    return pool->engine ? 0 : -1;
}

struct agent_pool *agent_pool_start(const struct agent_pool_config *config, struct prong_error *err)
{
    struct agent_pool *pool =
        calloc(1, sizeof *pool + (size_t)config->threads * sizeof *pool->buffers);
    if (!pool) {
        (void)fail_memory(err);
        return NULL;
    }
    pool->config = *config;
    pthread_mutex_init(&pool->lock, NULL);
    thread_init_monotonic(&pool->stopped);
    work_queue_init(&pool->queue);
    if (start_engine(pool, err) == 0)
        return pool;
    agent_pool_stop(pool);
    return NULL;
}

static struct target *copy_target(const struct target *target)
{
    struct target *copy = malloc(sizeof *copy);
    return copy ? memcpy(copy, target, target_message_bytes(target)) : NULL;
}

int agent_pool_order(struct agent_pool *pool, const struct shard_order *order,
                     const struct target *target, struct prong_error *err)
{
    if (spool_create_file(pool->config.spool, order->number, err) < 0)
        return -1;
    struct open_order *added = malloc(sizeof *added);
    if (added)
        *added =
            (struct open_order){.order = *order, .target = target ? copy_target(target) : NULL};
    if (!added || (target && !added->target)) {
        free(added);
        return fail_memory(err);
    }
    pthread_mutex_lock(&pool->lock);
    struct open_order **end = &pool->orders;
    while (*end)
        end = &(*end)->next;
    *end = added;
    submit_pieces(pool);
    pthread_mutex_unlock(&pool->lock);
    return 0;
}

int agent_pool_set_target(struct agent_pool *pool, int64_t number, const struct target *target,
                          struct prong_error *err)
{
    struct target *copy = copy_target(target);
    if (!copy)
        return fail_memory(err);
    pthread_mutex_lock(&pool->lock);
    struct open_order *open = *find_order(pool, number);
    bool needs_one = open && !open->target;
    if (needs_one)
        open->target = copy;
    pthread_mutex_unlock(&pool->lock);
    if (needs_one)
        return 0;
    free(copy);
    return fail_with(err, "the rank sent a target that no order needs");
}

void agent_pool_release(struct agent_pool *pool, int64_t number)
{
    pthread_mutex_lock(&pool->lock);
    struct open_order **entry = find_order(pool, number), *found = *entry;
    bool is_unused = found && !found->writers;
    if (found) {
        *entry = found->next;
        found->is_released = true;
    }
    pthread_mutex_unlock(&pool->lock);
    if (is_unused)
        close_order(pool, found);
    spool_remove_file(pool->config.spool, number);
}

void agent_pool_stop(struct agent_pool *pool)
{
    if (!pool)
        return;
    pthread_mutex_lock(&pool->lock);
    pool->stopping = true;
    pthread_mutex_unlock(&pool->lock);
    pthread_cond_broadcast(&pool->stopped);
    engine_stop(pool->engine);
    for (struct open_order *open = pool->orders, *next; open; open = next) {
        next = open->next;
        free(open->target);
        free(open);
    }
    for (int i = 0; i < pool->config.threads; i++) {
        buffer_free(&pool->buffers[i].piece);
        buffer_free(&pool->buffers[i].metadata);
        buffer_free(&pool->buffers[i].summary);
        buffer_free(&pool->buffers[i].objects);
        for (int sample = 0; sample < MAX_PIECE_SAMPLES; sample++)
            buffer_free(&pool->buffers[i].blobs[sample]);
    }
    work_queue_destroy(&pool->queue);
    pthread_cond_destroy(&pool->stopped);
    free(pool);
}
