#include "src/run/read_ahead.h"

#include "src/base/clock.h"
#include "src/engine/sampler.h"

#include <stdatomic.h>
#include <stdlib.h>

enum {
    MAX_WAITING = 64,
    /* A record's head says where its tiles are, so heads are asked for this many samples earlier.
     */
    HEADS_AHEAD = 32,
};

struct range {
    int64_t epoch, first, count;
};

struct read_ahead {
    pthread_t thread;
    pthread_mutex_t lock;
    pthread_cond_t changed;
    struct range waiting[MAX_WAITING];
    int64_t announced, done;
    atomic_bool cold, stopping;
    struct sampler *sampler;
};

void read_ahead_notice_waits(struct read_ahead *ahead, long mark)
{
    if (ahead && clock_thread_sleeps() != mark)
        ahead->cold = true;
}

/* Errors are passed over here: the worker that needs the sample meets them again. */
static bool find_record(struct sampler *sampler, int64_t epoch, int64_t position,
                        struct record *record)
{
    struct prong_error ignored;
    return pack_record(sampler->reader.dataset->pack, sampler_id_at(sampler, epoch, position),
                       record, &ignored) == 0;
}

static void fetch_head(struct sampler *sampler, int64_t epoch, int64_t position)
{
    struct record record;
    if (!find_record(sampler, epoch, position, &record))
        return;
    struct extent size = {(int)record.entry.width, (int)record.entry.height};
    bool is_tiled = record.entry.kind >= RECORD_TILED_GREY;
    record_prefetch(&record, 0,
                    is_tiled ? tiled_layout_of(record.entry.kind, size).head_bytes
                             : record.entry.size);
}

static void fetch_tiles(struct sampler *sampler, int64_t epoch, int64_t position)
{
    struct record record;
    struct prong_error ignored;
    struct tiled_crop *crop = &sampler->reader.tiled.crop;
    if (!find_record(sampler, epoch, position, &record) || record.entry.kind < RECORD_TILED_GREY ||
        sampler_choose(sampler, epoch, position, &ignored) < 0)
        return;
    /* The region of an image that is turned upright does not say where its tiles are. */
    if (sampler->source != &sampler->reader.tiled.source)
        record_prefetch(&record, 0, record.entry.size);
    else if (tiled_crop_locate(crop, &record, sampler->plan.region, sampler->renderer.kernels,
                               &ignored) == 0)
        record_prefetch(&record, crop->body_offset, crop->body_size);
}

static void fetch(struct read_ahead *ahead, struct range range)
{
    long mark = clock_thread_sleeps();
    ahead->cold = false;
    for (int64_t i = -HEADS_AHEAD; i < range.count && !ahead->stopping; i++) {
        if (i + HEADS_AHEAD < range.count)
            fetch_head(ahead->sampler, range.epoch, range.first + i + HEADS_AHEAD);
        if (i >= 0)
            fetch_tiles(ahead->sampler, range.epoch, range.first + i);
    }
    read_ahead_notice_waits(ahead, mark);
}

static void *read_ahead_main(void *argument)
{
    struct read_ahead *ahead = argument;
    pthread_mutex_lock(&ahead->lock);
    while (!ahead->stopping) {
        if (ahead->done == ahead->announced) {
            pthread_cond_wait(&ahead->changed, &ahead->lock);
            continue;
        }
        struct range range = ahead->waiting[ahead->done++ % MAX_WAITING];
        pthread_mutex_unlock(&ahead->lock);
        if (ahead->cold)
            fetch(ahead, range);
        pthread_mutex_lock(&ahead->lock);
    }
    pthread_mutex_unlock(&ahead->lock);
    return NULL;
}

struct read_ahead *read_ahead_start(const struct rank *rank)
{
    struct read_ahead *ahead = rank->dataset.pack ? malloc(sizeof *ahead) : NULL;
    if (!ahead)
        return NULL;
    *ahead =
        (struct read_ahead){.lock = PTHREAD_MUTEX_INITIALIZER,
                            .changed = PTHREAD_COND_INITIALIZER,
                            .cold = true,
                            .sampler = sampler_create(rank->job, &rank->dataset, &rank->kernels)};
    if (ahead->sampler && pthread_create(&ahead->thread, NULL, read_ahead_main, ahead) == 0)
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
    sampler_destroy(ahead->sampler);
    free(ahead);
}

void read_ahead_announce(struct read_ahead *ahead, const struct shard *shard)
{
    if (!ahead)
        return;
    pthread_mutex_lock(&ahead->lock);
    ahead->waiting[ahead->announced++ % MAX_WAITING] = (struct range){
        .epoch = shard->epoch, .first = shard->first_position, .count = shard->count};
    /* What has waited this long, the workers have read for themselves. */
    ahead->done = MAX(ahead->done, ahead->announced - MAX_WAITING);
    pthread_mutex_unlock(&ahead->lock);
    pthread_cond_signal(&ahead->changed);
}
