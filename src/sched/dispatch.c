#include "src/sched/dispatch.h"

#include "src/sched/strategies.h"

#include <stdlib.h>

/* The CSD's work in hand must outlast the writer's naps and the way to the drive and back. */
static const double csd_lead_seconds = 0.03;

void dispatch_begin(struct dispatch *dispatch, const struct agenda *agenda, int ranks)
{
    *dispatch = (struct dispatch){agenda, ranks};
    for (int i = 0; i < QUEUE_SPANS; i++)
        dispatch->sightings[i].stretch = -1;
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
    return TIMED_SHARDS * dispatch->agenda->schedule.batch_size;
}

void dispatch_time_host(struct dispatch *dispatch, int64_t samples, double seconds)
{
    pace_add(&dispatch->host_pace, samples, seconds, timed_samples(dispatch));
}

void dispatch_time_csd(struct dispatch *dispatch, int64_t samples, double seconds)
{
    pace_add(&dispatch->csd_pace, samples, seconds, timed_samples(dispatch));
}

double dispatch_rate(const struct dispatch *dispatch)
{
    return pace_rate(&dispatch->host_pace) +
           (dispatch->has_csd ? pace_rate(&dispatch->csd_pace) : 0);
}

int64_t dispatch_claiming(const struct dispatch *dispatch)
{
    return agenda_span_of(dispatch->agenda, dispatch->least_place);
}

int64_t dispatch_finished(const struct dispatch *dispatch)
{
    int64_t finished = dispatch_claiming(dispatch);
    for (const struct ticket *ticket = dispatch->tickets; ticket; ticket = ticket->next)
        if (ticket->span >= 0)
            finished = MIN(finished, ticket->span);
    return finished;
}

int64_t dispatch_wanted(const struct dispatch *dispatch, int64_t opened)
{
    /* Enough is kept open ahead for every rank to find a shard without waiting for a round. */
    int64_t ahead =
        opened ? DIVIDE_UP(dispatch->ranks, agenda_segment(dispatch->agenda, opened - 1).shards)
               : 0;
    return dispatch_claiming(dispatch) + 1 + ahead;
}

static struct ticket *find_placeless(const struct dispatch *dispatch)
{
    for (struct ticket *ticket = dispatch->tickets; ticket; ticket = ticket->next)
        if (ticket->span < 0 && (ticket->for_host || ticket->is_spooled))
            return ticket;
    return NULL;
}

static bool csd_is_hungry(const struct dispatch *dispatch, const struct outlook *outlook)
{
    double lead = pace_rate(&dispatch->csd_pace) * csd_lead_seconds;
    return dispatch->has_csd && dispatch->csd_tickets < dispatch->spool_shards &&
           (double)outlook->csd_backlog < MAX((double)dispatch->csd_appetite, lead);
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

bool dispatch_next(struct dispatch *dispatch, const struct outlook *outlook,
                   struct request *request)
{
    struct ticket *placeless = find_placeless(dispatch);
    if (placeless) {
        *request = (struct request){REQUEST_PLACE, placeless->stretch, QUEUE_HEAD, placeless,
                                    claim_places_word(placeless->stretch)};
        return true;
    }
    bool csd_leads = dispatch->has_csd && dispatch->agenda->strategy == STRATEGY_CSD_ONLY;
    bool head_is_wanted = csd_leads ? csd_is_hungry(dispatch, outlook) : outlook->host_is_hungry;
    if (head_is_wanted && dispatch_claiming(dispatch) < outlook->opened) {
        *request =
            (struct request){csd_leads ? REQUEST_CSD_SHARD : REQUEST_HOST_SHARD, dispatch->head,
                             QUEUE_HEAD, .word = claim_shards_word(dispatch->head)};
        return true;
    }
    if (outlook->csd_backlog)
        dispatch->csd_busy_time = outlook->now;
    if (!csd_is_hungry(dispatch, outlook))
        return false;
    int64_t stretch = strategy_choose(dispatch, outlook);
    if (stretch >= 0)
        *request = (struct request){REQUEST_CSD_SHARD, stretch, QUEUE_TAIL,
                                    .word = claim_shards_word(stretch)};
    else if (strategy_shares(dispatch, outlook))
        share_newest(dispatch);
    return stretch >= 0;
}

static void give_place(const struct agenda *agenda, struct ticket *ticket, int64_t place)
{
    ticket->span = agenda_span_of(agenda, place);
    ticket->index = place - agenda->span[ticket->span].first_place;
}

/* Stops short of the next stretch: a word must not be reused while this rank may still add to it.
 */
static void pass_place(struct dispatch *dispatch, int64_t place)
{
    int64_t last = agenda_first_place(dispatch->agenda, dispatch->head + 1) - 1;
    dispatch->least_place = MIN(place + 1, last);
}

static int add_ticket(struct dispatch *dispatch, const struct request *request, int64_t place,
                      struct prong_error *err)
{
    const struct agenda *agenda = dispatch->agenda;
    const struct schedule *schedule = &agenda->schedule;
    struct ticket *ticket = malloc(sizeof *ticket);
    if (!ticket)
        return fail_memory(err);
    int64_t first = agenda_shard_for(agenda, place) * schedule->batch_size;
    bool for_csd = request->kind == REQUEST_CSD_SHARD;
    *ticket = (struct ticket){request->stretch,
                              agenda_segment(agenda, agenda->first_span[request->stretch]).epoch,
                              first,
                              MIN(schedule->batch_size, schedule->samples - first),
                              .span = -1,
                              .for_host = !for_csd || !dispatch->has_csd,
                              .for_csd = for_csd};
    bool is_free = agenda_order_is_free(agenda, request->stretch);
    /* Only the epoch's last place fits its short shard. */
    if (!is_free || ticket->count < schedule->batch_size)
        give_place(agenda, ticket, place);
    if (!is_free && request->end == QUEUE_HEAD)
        pass_place(dispatch, place);
    dispatch->csd_tickets += for_csd;
    struct ticket **end = &dispatch->tickets;
    while (*end)
        end = &(*end)->next;
    *end = ticket;
    return 0;
}

/* What the CSD still has of a stretch is overdue when the host finds no more in it: from then on
 * it would hold up the writer. */
static void leave_head(struct dispatch *dispatch)
{
    bool all_placed = true;
    for (struct ticket *ticket = dispatch->tickets; ticket; ticket = ticket->next) {
        if (ticket->stretch != dispatch->head)
            continue;
        ticket->for_host |= dispatch->agenda->strategy != STRATEGY_CSD_ONLY;
        all_placed &= ticket->span >= 0;
    }
    if (!all_placed)
        return;
    dispatch->is_leaving_head = false;
    dispatch->least_place = agenda_first_place(dispatch->agenda, ++dispatch->head);
}

int dispatch_result(struct dispatch *dispatch, const struct request *request, uint64_t old_word,
                    double now, struct prong_error *err)
{
    const struct agenda *agenda = dispatch->agenda;
    int64_t stretch = request->stretch;
    struct claim claim =
        claim_result(old_word, request->end, agenda_stretch_length(agenda, stretch));
    int64_t place = agenda_first_place(agenda, stretch) + claim.index;
    if (request->kind == REQUEST_PLACE) {
        /* There are as many places as shards, so this claim always holds. */
        give_place(agenda, request->ticket, place);
        if (stretch == dispatch->head)
            pass_place(dispatch, place);
    } else {
        if (claim.index >= 0 && add_ticket(dispatch, request, place, err) < 0)
            return -1;
        struct sighting seen = dispatch_sighting(dispatch, stretch);
        seen.left = claim.left;
        seen.csd_shards += request->kind == REQUEST_CSD_SHARD && claim.index >= 0;
        dispatch->sightings[stretch % QUEUE_SPANS] = seen;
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
