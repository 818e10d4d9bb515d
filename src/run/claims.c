#include "src/run/claims.h"

#include "src/base/clock.h"

#include <stdlib.h>

static int make_shard(struct ticket *ticket, struct prong_error *err)
{
    struct shard *shard = malloc(sizeof *shard + (size_t)ticket->count * sizeof *shard->metadata);
    if (!shard)
        return fail_memory(err);
    *shard = (struct shard){.item = {.epoch = ticket->epoch,
                                     .first_position = ticket->first_position,
                                     .count = ticket->count,
                                     .metadata = shard->metadata},
                            .pending_segment = -1,
                            .ticket = ticket};
    ticket->shard = shard;
    return 0;
}

/* A shard learns its pending segment only once that is open, since until then none of it can be
 * written. */
static int hand_out(struct claims *claims, struct prong_error *err)
{
    for (struct ticket *ticket = claims->dispatch.tickets; ticket; ticket = ticket->next) {
        if (!ticket->shard && make_shard(ticket, err) < 0)
            return -1;
        struct shard *shard = ticket->shard;
        if (ticket->for_csd && !shard->was_sent_to_csd) {
            shard->was_sent_to_csd = true;
            drive_order(claims->drive, shard);
        }
        if (shard->item.was_added || ticket->pending_segment < 0 ||
            ticket->pending_segment >= claims->opened)
            continue;
        shard->pending_segment = ticket->pending_segment;
        shard->index = ticket->index;
        if (!ticket->for_host || shard->item.reserved == shard->item.count)
            continue;
        if (!claims->work->items) /* only this thread changes the list */
            claims->host_timed_until = clock_now();
        engine_submit(claims->engine, &shard->item);
    }
    return 0;
}

static bool choose_request(struct claims *claims)
{
    /* While the writer is behind with the CSD's samples, more of the host's would only queue. */
    int64_t in_hand = work_untaken(claims->work) + drive_ready(claims->drive);
    struct scheduler_inputs inputs = {.now = clock_now(),
                                      .opened = claims->opened,
                                      .synced = claims->synced,
                                      .host_needs_work =
                                          in_hand < engine_target_backlog(claims->engine),
                                      .csd_backlog = drive_backlog(claims->drive),
                                      .others_rate = claims->others_rate};
    return dispatch_next(&claims->dispatch, &inputs, &claims->request);
}

int claims_advance(struct claims *claims, struct prong_error *err)
{
    const struct request *request = &claims->request;
    uint64_t old_word;
    int result = hand_out(claims, err);
    while (
        result == 0 && (queue_is_claiming(&claims->queue) || choose_request(claims)) &&
        queue_poll_add(&claims->queue, request->word, claim_increment(request->end), &old_word)) {
        result = dispatch_result(&claims->dispatch, request, old_word, clock_now(), err);
        if (result == 0)
            result = hand_out(claims, err);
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
    drive_forget(claims->drive, shard);
    dispatch_done(&claims->dispatch, shard->ticket);
    free(shard);
}

bool claims_is_idle(const struct claims *claims)
{
    return !claims->work->items &&
           !(claims->dispatch.work_plan->strategy == STRATEGY_CSD_ONLY && claims->dispatch.tickets);
}

void claims_end(struct claims *claims)
{
    for (struct ticket *ticket = claims->dispatch.tickets; ticket; ticket = ticket->next)
        free(ticket->shard);
    dispatch_end(&claims->dispatch);
}
