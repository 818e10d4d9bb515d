#include "src/run/claims.h"

#include "src/base/clock.h"

#include <stdlib.h>

void claims_begin(struct claims *claims, struct work_queue *work, const struct work_plan *work_plan,
                  int ranks)
{
    claims->work = work;
    dispatch_begin(&claims->dispatch, work_plan, ranks);
}

static int create_shard(struct claimed_shard *claimed, struct prong_error *err)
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
    return 0;
}

/* A shard's `pending_segment` is set only once that segment is open, because none of the shard can
 * be written before. */
static int submit_shards(struct claims *claims, struct prong_error *err)
{
    for (struct claimed_shard *claimed = claims->dispatch.claimed_shards; claimed;
         claimed = claimed->next) {
        if (!claimed->shard && create_shard(claimed, err) < 0)
            return -1;
        struct shard *shard = claimed->shard;
        if (claimed->for_csd && !shard->was_sent_to_csd) {
            shard->was_sent_to_csd = true;
            drive_submit(claims->drive, shard);
        }
        if (shard->item.was_added || claimed->pending_segment < 0 ||
            claimed->pending_segment >= claims->opened)
            continue;
        shard->pending_segment = claimed->pending_segment;
        shard->index = claimed->index;
        if (!claimed->for_host || shard->item.reserved == shard->item.count)
            continue;
        if (!claims->work->items) /* only this thread changes the list */
            claims->host_timed_until = clock_now();
        engine_submit(claims->engine, &shard->item);
    }
    return 0;
}

static bool choose_request(struct claims *claims)
{
    /* The CSD's finished samples count too: while the writer is behind with them, more from the
     * host would only wait. */
    int64_t queued = work_untaken(claims->work) + drive_ready_samples(claims->drive);
    struct scheduler_inputs inputs = {.now = clock_now(),
                                      .opened = claims->opened,
                                      .synced = claims->synced,
                                      .host_needs_work =
                                          queued < engine_target_backlog(claims->engine),
                                      .csd_backlog = drive_backlog(claims->drive),
                                      .others_rate = claims->others_rate};
    return dispatch_next(&claims->dispatch, &inputs, &claims->request);
}

int claims_advance(struct claims *claims, struct prong_error *err)
{
    const struct request *request = &claims->request;
    uint64_t old_word;
    int result = submit_shards(claims, err);
    while (
        result == 0 && (queue_is_claiming(&claims->queue) || choose_request(claims)) &&
        queue_poll_add(&claims->queue, request->word, claim_increment(request->end), &old_word)) {
        result = dispatch_result(&claims->dispatch, request, old_word, clock_now(), err);
        if (result == 0)
            result = submit_shards(claims, err);
    }
    return result;
}

void claims_release(struct claims *claims, struct chunk *chunk)
{
    struct shard *shard = shard_of(chunk);
    if (chunk->device != DEVICE_CSD) {
        double now = clock_now();
        dispatch_time_host(&claims->dispatch, chunk->range.count, now - claims->host_timed_until);
        claims->host_timed_until = now;
    }
    if (!work_release(claims->work, chunk))
        return;
    drive_remove_shard(claims->drive, shard);
    dispatch_done(&claims->dispatch, shard->claimed);
    free(shard);
}

bool claims_is_idle(const struct claims *claims)
{
    return !claims->work->items && !(claims->dispatch.work_plan->strategy == STRATEGY_CSD_ONLY &&
                                     claims->dispatch.claimed_shards);
}

void claims_end(struct claims *claims)
{
    for (struct claimed_shard *claimed = claims->dispatch.claimed_shards; claimed;
         claimed = claimed->next)
        free(claimed->shard);
    dispatch_end(&claims->dispatch);
}
