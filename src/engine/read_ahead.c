#include "src/engine/read_ahead.h"

#include "src/base/clock.h"
#include "src/base/thread.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_WAITING = 64,
    /* A record's head says where its tiles are, so heads are fetched this many samples earlier. */
    HEADS_AHEAD = 32,
};

/* A copy of what matters in a work item, which may be done and freed by the time of its turn. */
struct prefetch {
    int64_t epoch, first_position, count;
    int64_t *ids; /* may be NULL */
};

struct read_ahead {
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    struct prefetch waiting[MAX_WAITING];
    int64_t added, done;
    atomic_bool is_cache_cold, stopping;
    struct sampler *sampler;
};

void read_ahead_notice_waits(struct read_ahead *ahead, long sleeps)
{
    if (ahead && clock_thread_sleeps() != sleeps)
        ahead->is_cache_cold = true;
}

static int64_t id_of(const struct sampler *sampler, const struct prefetch *prefetch, int64_t index)
{
    return prefetch->ids
               ? prefetch->ids[index]
               : sampler_id_at(sampler, prefetch->epoch, prefetch->first_position + index);
}

/* Errors are ignored here: the worker that needs the sample meets them again. */
static bool find_record(struct sampler *sampler, int64_t id, struct record *record)
{
    struct prong_error ignored;
    return dataset_record(sampler->reader.dataset, id, record, &ignored) > 0;
}

static void fetch_head(struct sampler *sampler, int64_t id)
{
    struct record record;
    if (!find_record(sampler, id, &record))
        return;
    struct extent size = {(int)record.entry.width, (int)record.entry.height};
    bool is_tiled = record.entry.kind >= RECORD_TILED_GREY;
    record_prefetch(&record, 0,
                    is_tiled ? tiled_layout_of(record.entry.kind, size).head_bytes
                             : record.entry.size);
}

static void fetch_tiles(struct sampler *sampler, int64_t epoch, int64_t position, int64_t id)
{
    struct record record;
    struct prong_error ignored;
    struct tiled_crop *crop = &sampler->reader.tiled.crop;
    if (!find_record(sampler, id, &record) || record.entry.kind < RECORD_TILED_GREY ||
        sampler_choose_image(sampler, epoch, position, id, &ignored) < 0)
        return;
    /* The region of an image that is turned upright does not say where its tiles are. */
    if (sampler->source != &sampler->reader.tiled.source)
        record_prefetch(&record, 0, record.entry.size);
    else if (tiled_crop_locate(crop, &record, sampler->plan.region, sampler->renderer.kernels,
                               &ignored) == 0)
        record_prefetch(&record, crop->body_offset, crop->body_size);
}

static void fetch(struct read_ahead *ahead, const struct prefetch *prefetch)
{
    struct sampler *sampler = ahead->sampler;
    long sleeps = clock_thread_sleeps();
    ahead->is_cache_cold = false;
    for (int64_t i = -HEADS_AHEAD; i < prefetch->count && !ahead->stopping; i++) {
        if (i + HEADS_AHEAD < prefetch->count)
            fetch_head(sampler, id_of(sampler, prefetch, i + HEADS_AHEAD));
        if (i >= 0)
            fetch_tiles(sampler, prefetch->epoch, prefetch->first_position + i,
                        id_of(sampler, prefetch, i));
    }
    read_ahead_notice_waits(ahead, sleeps);
}

static void *read_ahead_main(void *argument)
{
    struct read_ahead *ahead = argument;
    pthread_mutex_lock(&ahead->lock);
    while (!ahead->stopping) {
        if (ahead->done == ahead->added) {
            pthread_cond_wait(&ahead->changed, &ahead->lock);
            continue;
        }
        struct prefetch *oldest = &ahead->waiting[ahead->done++ % MAX_WAITING], prefetch = *oldest;
        oldest->ids = NULL;
        pthread_mutex_unlock(&ahead->lock);
        if (ahead->is_cache_cold)
            fetch(ahead, &prefetch);
        free(prefetch.ids);
        pthread_mutex_lock(&ahead->lock);
    }
    pthread_mutex_unlock(&ahead->lock);
    return NULL;
}

struct read_ahead *read_ahead_start(const struct pipeline *pipeline, const struct dataset *dataset,
                                    const struct kernels *kernels)
{
    /* An array's record may be far larger than its crop, and is read in long runs anyway. */
    bool is_useful = dataset_has_packs(dataset) && !pipeline->store.is_array;
    struct read_ahead *ahead = is_useful ? malloc(sizeof *ahead) : NULL;
    if (!ahead)
        return NULL;
    *ahead = (struct read_ahead){.lock = PTHREAD_MUTEX_INITIALIZER,
                                 .changed = PTHREAD_COND_INITIALIZER,
                                 .is_cache_cold = true,
                                 .sampler = sampler_create(pipeline, dataset, kernels)};
    if (ahead->sampler && thread_start(&ahead->thread, read_ahead_main, ahead) == 0)
        return ahead;
    sampler_destroy(ahead->sampler);
    free(ahead);
    return NULL;
}

void read_ahead_stop(struct read_ahead *ahead)
{
    if (!ahead)
        return;
    pthread_mutex_lock(&ahead->lock);
    ahead->stopping = true;
    pthread_mutex_unlock(&ahead->lock);
    pthread_cond_signal(&ahead->changed);
    pthread_join(ahead->thread, NULL);
    for (int i = 0; i < MAX_WAITING; i++)
        free(ahead->waiting[i].ids);
    sampler_destroy(ahead->sampler);
    free(ahead);
}

void read_ahead_add(struct read_ahead *ahead, const struct work_item *item)
{
    if (!ahead)
        return;
    struct prefetch prefetch = {
        .epoch = item->epoch, .first_position = item->first_position, .count = item->count};
    if (item->ids) {
        size_t bytes = (size_t)item->count * sizeof *item->ids;
        if (!(prefetch.ids = malloc(bytes)))
            return;
        memcpy(prefetch.ids, item->ids, bytes);
    }
    pthread_mutex_lock(&ahead->lock);
    struct prefetch *entry = &ahead->waiting[ahead->added++ % MAX_WAITING];
    free(entry->ids);
    *entry = prefetch;
    /* What has waited this long, the workers have read for themselves. */
    ahead->done = MAX(ahead->done, ahead->added - MAX_WAITING);
    pthread_mutex_unlock(&ahead->lock);
    pthread_cond_signal(&ahead->changed);
}
