#include "src/sched/dispatch.h"

#include "src/sched/strategies.h"

#include <stdlib.h>

/* The CSD's work in hand must outlast the writer's naps and the way to the drive and back. */
static const double csd_lead_seconds = 0.03;

void dispatch_begin(struct dispatch *dispatch, const struct work_plan *work_plan, int ranks)
{
    *dispatch = (struct dispatch){.work_plan = work_plan, .ranks = ranks};
    for (int i = 0; i < QUEUE_RING_SIZE; i++)
        dispatch->snapshots[i].range = -1;
}

void dispatch_end(struct dispatch *dispatch)
{
    while (dispatch->tickets)
        dispatch_done(dispatch, dispatch->tickets);
}

void dispatch_add_csd(struct dispatch *dispatch, int64_t spool_shards, int64_t appetite)
{
    dispatch->has_csd = true;
    dispatch->spool_shards = spool_shards;
    dispatch->csd_appetite = appetite;
}

void dispatch_lose_csd(struct dispatch *dispatch)
{
    dispatch->has_csd = false;
    for (struct ticket *ticket = dispatch->tickets; ticket; ticket = ticket->next)
        ticket->for_host = true;
}

static int64_t timed_samples(const struct dispatch *dispatch)
{
    return TIMED_SHARDS * dispatch->work_plan->schedule.batch_size;
}

void dispatch_time_host(struct dispatch *dispatch, int64_t samples, double seconds)
{
    rate_estimate_add(&dispatch->host_rate, samples, seconds, timed_samples(dispatch));
}

void dispatch_time_csd(struct dispatch *dispatch, int64_t samples, double seconds)
{
    rate_estimate_add(&dispatch->csd_rate, samples, seconds, timed_samples(dispatch));
}

double dispatch_rate(const struct dispatch *dispatch)
{
    return rate_estimate_get(&dispatch->host_rate) +
           (dispatch->has_csd ? rate_estimate_get(&dispatch->csd_rate) : 0);
}

int64_t dispatch_claiming(const struct dispatch *dispatch)
{
    return work_plan_pending_segment_of(dispatch->work_plan, dispatch->min_place);
}

int64_t dispatch_finished(const struct dispatch *dispatch)
{
    int64_t finished = dispatch_claiming(dispatch);
    for (const struct ticket *ticket = dispatch->tickets; ticket; ticket = ticket->next)
        if (ticket->pending_segment >= 0)
            finished = MIN(finished, ticket->pending_segment);
    return finished;
}

int64_t dispatch_wanted(const struct dispatch *dispatch, int64_t opened)
{
    /* Enough is kept open ahead for every rank to find a shard without waiting for a status
     * reduction. */
    int64_t ahead = opened ? DIVIDE_UP(dispatch->ranks,
                                       work_plan_segment(dispatch->work_plan, opened - 1).shards)
                           : 0;
    return dispatch_claiming(dispatch) + 1 + ahead;
}

static struct ticket *find_placeless(const struct dispatch *dispatch)
{
    for (struct ticket *ticket = dispatch->tickets; ticket; ticket = ticket->next)
        if (ticket->pending_segment < 0 && (ticket->for_host || ticket->is_spooled))
            return ticket;
    return NULL;
}

static bool csd_is_hungry(const struct dispatch *dispatch, const struct scheduler_inputs *inputs)
{
    double lead = rate_estimate_get(&dispatch->csd_rate) * csd_lead_seconds;
    return dispatch->has_csd && dispatch->csd_tickets < dispatch->spool_shards &&
           (double)inputs->csd_backlog < MAX((double)dispatch->csd_appetite, lead);
}

static void share_newest(struct dispatch *dispatch)
{
    struct ticket *newest = NULL;
    for (struct ticket *ticket = dispatch->tickets; ticket; ticket = ticket->next)
        newest = ticket->for_csd ? newest : ticket;
    if (!newest)
        return;
    newest->for_csd = newest->is_shared = true;
    dispatch->csd_tickets++;
}

bool dispatch_next(struct dispatch *dispatch, const struct scheduler_inputs *inputs,
                   struct request *request)
{
    struct ticket *placeless = find_placeless(dispatch);
    if (placeless) {
        *request = (struct request){.kind = REQUEST_PLACE,
                                    .range = placeless->range,
                                    .end = QUEUE_HEAD,
                                    .ticket = placeless,
                                    .word = claim_places_word(placeless->range)};
        return true;
    }
    bool csd_leads = dispatch->has_csd && dispatch->work_plan->strategy == STRATEGY_CSD_ONLY;
    bool head_is_wanted = csd_leads ? csd_is_hungry(dispatch, inputs) : inputs->host_is_hungry;
    if (head_is_wanted && dispatch_claiming(dispatch) < inputs->opened) {
        *request = (struct request){.kind = csd_leads ? REQUEST_CSD_SHARD : REQUEST_HOST_SHARD,
                                    .range = dispatch->head,
                                    .end = QUEUE_HEAD,
                                    .word = claim_shards_word(dispatch->head)};
        return true;
    }
    if (inputs->csd_backlog)
        dispatch->csd_busy_time = inputs->now;
    if (!csd_is_hungry(dispatch, inputs))
        return false;
    int64_t range = strategy_choose(dispatch, inputs);
    if (range >= 0)
        *request = (struct request){.kind = REQUEST_CSD_SHARD,
                                    .range = range,
                                    .end = QUEUE_TAIL,
                                    .word = claim_shards_word(range)};
    else if (strategy_shares(dispatch, inputs))
        share_newest(dispatch);
    return range >= 0;
}

static void give_place(const struct work_plan *work_plan, struct ticket *ticket, int64_t place)
{
    ticket->pending_segment = work_plan_pending_segment_of(work_plan, place);
    ticket->index = place - work_plan->pending_segment[ticket->pending_segment].first_place;
}

/* Stops short of the next queue range: a word must not be reused while this rank may still add to
 * it.
 */
static void pass_place(struct dispatch *dispatch, int64_t place)
{
    int64_t last = work_plan_first_place(dispatch->work_plan, dispatch->head + 1) - 1;
    dispatch->min_place = MIN(place + 1, last);
}

static int add_ticket(struct dispatch *dispatch, const struct request *request, int64_t place,
                      struct prong_error *err)
{
    const struct work_plan *work_plan = dispatch->work_plan;
    const struct schedule *schedule = &work_plan->schedule;
    struct ticket *ticket = malloc(sizeof *ticket);
    if (!ticket)
        return fail_memory(err);
    int64_t first = work_plan_shard_for(work_plan, place) * schedule->batch_size;
    bool for_csd = request->kind == REQUEST_CSD_SHARD;
    *ticket = (struct ticket){
        .range = request->range,
        .epoch = work_plan_segment(work_plan, work_plan->first_pending[request->range]).epoch,
        .first_position = first,
        .count = MIN(schedule->batch_size, schedule->samples - first),
        .pending_segment = -1,
        .for_host = !for_csd || !dispatch->has_csd,
        .for_csd = for_csd};
    bool is_free = work_plan_order_is_free(work_plan, request->range);
    /* Only the epoch's last place fits its short shard. */
    if (!is_free || ticket->count < schedule->batch_size)
        give_place(work_plan, ticket, place);
    if (!is_free && request->end == QUEUE_HEAD)
        pass_place(dispatch, place);
    dispatch->csd_tickets += for_csd;
    struct ticket **end = &dispatch->tickets;
    while (*end)
        end = &(*end)->next;
    *end = ticket;
    return 0;
}

/* What the CSD still has of a queue range is overdue when the host finds no more in it: from then
 * on it would hold up the writer. */
static void leave_head(struct dispatch *dispatch)
{
    bool all_placed = true;
    for (struct ticket *ticket = dispatch->tickets; ticket; ticket = ticket->next) {
        if (ticket->range != dispatch->head)
            continue;
        ticket->for_host |= dispatch->work_plan->strategy != STRATEGY_CSD_ONLY;
        all_placed &= ticket->pending_segment >= 0;
    }
    if (!all_placed)
        return;
    dispatch->is_leaving_head = false;
    dispatch->min_place = work_plan_first_place(dispatch->work_plan, ++dispatch->head);
}

int dispatch_result(struct dispatch *dispatch, const struct request *request, uint64_t old_word,
                    double now, struct prong_error *err)
{
    const struct work_plan *work_plan = dispatch->work_plan;
    int64_t range = request->range;
    struct claim claim =
        claim_result(old_word, request->end, work_plan_range_length(work_plan, range));
    int64_t place = work_plan_first_place(work_plan, range) + claim.index;
    if (request->kind == REQUEST_PLACE) {
        /* There are as many places as shards, so this claim always holds. */
        give_place(work_plan, request->ticket, place);
        if (range == dispatch->head)
            pass_place(dispatch, place);
    } else {
        if (claim.index >= 0 && add_ticket(dispatch, request, place, err) < 0)
            return -1;
        struct queue_snapshot seen = dispatch_snapshot(dispatch, range);
        seen.left = claim.left;
        seen.csd_shards += request->kind == REQUEST_CSD_SHARD && claim.index >= 0;
        dispatch->snapshots[range % QUEUE_RING_SIZE] = seen;
        if (request->end == QUEUE_HEAD) {
            dispatch->head_claim_time = now;
            dispatch->is_leaving_head = claim.left == 0;
        }
    }
    if (dispatch->is_leaving_head)
        leave_head(dispatch);
    return 0;
}

void dispatch_done(struct dispatch *dispatch, struct ticket *ticket)
{
    struct ticket **link = &dispatch->tickets;
    while (*link != ticket)
        link = &(*link)->next;
    *link = ticket->next;
    dispatch->csd_tickets -= ticket->for_csd;
    free(ticket);
}
