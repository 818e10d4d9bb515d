#include "src/run/claims.h"

#include "src/base/clock.h"

#include <stdlib.h>

/* The workers' backlog must last while this thread sleeps, waits for a core, or opens a segment
 * with the other ranks. */
static const double backlog_seconds = 0.03;

void claims_begin(struct claims *claims, struct work_queue *work, const struct work_plan *work_plan,
                  int ranks)
{
    claims->work = work;
    dispatch_begin(&claims->dispatch, work_plan, ranks);
}

static int create_shard(struct claimed_shard *claimed, const struct store *store,
                        struct prong_error *err)
{
    struct shard *shard = malloc(sizeof *shard + (size_t)claimed->count * sizeof *shard->metadata);
    if (!shard)
        return fail_memory(err);
    *shard = (struct shard){.item = {.epoch = claimed->epoch,
                                     .first_position = claimed->first_position,
                                     .count = claimed->count,
                                     .metadata = shard->metadata},
                            .pending_segment = -1,
                            .claimed = claimed};
    claimed->shard = shard;
    return store->has_objects ? work_item_add_objects(&shard->item, err) : 0;
}

static void free_shard(struct shard *shard)
{
    if (shard)
        work_item_free_objects(&shard->item);
    free(shard);
}

/* A shard's `pending_segment` is set only once that segment is open, because none of the shard can
 * be written before. */
static int submit_shards(struct claims *claims, struct prong_error *err)
{
    for (struct claimed_shard *claimed = claims->dispatch.claimed_shards; claimed;
         claimed = claimed->next) {
        if (!claimed->shard && create_shard(claimed, claims->writer->spec->store, err) < 0)
            return -1;
        struct shard *shard = claimed->shard;
        if (shard->pending_segment < 0 && claimed->pending_segment >= 0 &&
            claimed->pending_segment < claims->opened) {
            shard->pending_segment = claimed->pending_segment;
            shard->index = claimed->index;
            shard->segment = claims->writer->segments[shard->pending_segment % QUEUE_RING_SIZE];
        }
        if (claimed->for_csd && !shard->was_sent_to_csd &&
            (shard->segment || !dispatch_csd_needs_open_segment(&claims->dispatch))) {
            shard->was_sent_to_csd = true;
            drive_submit(claims->drive, shard);
        }
        if (shard->item.was_added || !shard->segment || !claimed->for_host ||
            shard->item.reserved == shard->item.count)
            continue;
        if (!work_has_items(claims->work))
            claims->host_timed_until = clock_now();
        shard_writer_prepare(claims->writer, shard);
        engine_submit(claims->engine, &shard->item);
    }
    return 0;
}

static int64_t csd_backlog(const struct claims *claims)
{
    int64_t samples = drive_backlog(claims->drive);
    for (const struct claimed_shard *claimed = claims->dispatch.claimed_shards; claimed;
         claimed = claimed->next)
        if (claimed->for_csd && !claimed->shard->was_sent_to_csd)
            samples += claimed->count;
    return samples;
}

static bool choose_request(struct claims *claims)
{
    /* With one writer, the CSD's finished samples count too: while it is behind with them, more
     * from the host would only wait. */
    int64_t queued =
        work_untaken(claims->work) +
        (shard_writer_is_direct(claims->writer) ? 0 : drive_ready_samples(claims->drive));
    int64_t wanted = engine_target_backlog(claims->engine) +
                     (int64_t)(rate_estimate_get(&claims->dispatch.host_rate) * backlog_seconds);
    struct scheduler_inputs inputs = {.now = clock_now(),
                                      .opened = claims->opened,
                                      .synced = claims->synced,
                                      .host_shortfall = wanted - queued,
                                      .csd_backlog = csd_backlog(claims),
                                      .others_rate = claims->others_rate};
    return dispatch_next(&claims->dispatch, &inputs, &claims->request);
}

static void time_host(struct claims *claims)
{
    int64_t samples = claims->work->made[DEVICE_CPU] + claims->work->made[DEVICE_GPU];
    if (samples == claims->host_timed_samples)
        return;
    double now = clock_now();
    dispatch_time_host(&claims->dispatch, samples - claims->host_timed_samples,
                       now - claims->host_timed_until);
    claims->host_timed_until = now;
    claims->host_timed_samples = samples;
}

int claims_advance(struct claims *claims, struct prong_error *err)
{
    const struct request *request = &claims->request;
    uint64_t old_word;
    queue_serve();
    time_host(claims);
    int result = submit_shards(claims, err);
    while (result == 0 && (queue_is_claiming(&claims->queue) || choose_request(claims)) &&
           queue_poll_add(&claims->queue, request->word, request_increment(request), &old_word)) {
        result = dispatch_result(&claims->dispatch, request, old_word, clock_now(), err);
        if (result == 0)
            result = submit_shards(claims, err);
    }
    return result;
}

void claims_release(struct claims *claims, struct shard *shard)
{
    drive_remove_shard(claims->drive, shard);
    dispatch_done(&claims->dispatch, shard->claimed);
    free_shard(shard);
}

bool claims_is_idle(const struct claims *claims)
{
    return !work_has_items(claims->work) &&
           !(claims->dispatch.work_plan->strategy == STRATEGY_CSD_ONLY &&
             claims->dispatch.claimed_shards);
}

void claims_end(struct claims *claims)
{
    for (struct claimed_shard *claimed = claims->dispatch.claimed_shards; claimed;
         claimed = claimed->next)
        free_shard(claimed->shard);
    dispatch_end(&claims->dispatch);
}
