#include "tests/csd/simulation.h"

#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdlib.h>

#include <cmocka.h>

enum { MAX_CLAIM_STEPS = 3, ROUND_STEPS = 2 };

/* Samples that each side has made, from its own end. */
struct shard {
    double by_host, by_csd;
};

struct rank {
    struct dispatch dispatch;
    double host_rate, csd_rate, csd_fails_at;
    bool csd_hangs; /* in place of dying, and is never found out */
    struct request request;
    int claim_steps; /* until the request is answered; 0 if there is none */
};

struct world {
    const struct scenario *scenario;
    uint64_t rng;
    struct work_plan work_plan;
    struct rank *ranks;
    double now, all_rate, csd_samples;

    uint64_t words[QUEUE_WORDS];
    int64_t recycled; /* queue ranges */
    int64_t opened, closed, settled;
    struct {
        int64_t finished, wanted, settled;
    } round;
    uint8_t *place_is_filled, *shard_is_made;
    struct outcome outcome;
};

double simulation_draw(uint64_t *state)
{
    *state = *state * 6364136223846793005u + 1442695040888963407u;
    return (double)(*state >> 11) * 0x1p-53;
}

static double draw(struct world *world)
{
    return simulation_draw(&world->rng);
}

static double unmade(const struct ticket *ticket)
{
    return (double)ticket->count - ticket->shard->by_host - ticket->shard->by_csd;
}

static bool is_open(const struct world *world, const struct ticket *ticket)
{
    return ticket->pending_segment >= 0 && ticket->pending_segment < world->opened;
}

static void write_shard(struct world *world, const struct ticket *ticket)
{
    const struct schedule *schedule = &world->work_plan.schedule;
    struct segment_place segment = work_plan_segment(&world->work_plan, ticket->pending_segment);
    int64_t row = segment.first_position + ticket->index * schedule->batch_size;
    assert_true(ticket->pending_segment >= world->closed);
    assert_in_range(ticket->index, 0, segment.shards - 1);
    assert_int_equal(ticket->epoch, segment.epoch);
    assert_int_equal(ticket->count, MIN(schedule->batch_size, schedule->samples - row));
    int64_t base = ticket->epoch * epoch_shards(schedule);
    assert_false(world->place_is_filled[base + row / schedule->batch_size]++);
    assert_false(world->shard_is_made[base + ticket->first_position / schedule->batch_size]++);
    world->outcome.shards++;
    world->outcome.moved_shards += row != ticket->first_position;
    bool is_csds = ticket->for_csd && !ticket->is_shared;
    world->outcome.csd_shards += is_csds;
    world->outcome.overdue_shards += is_csds && ticket->shard->by_host > 0;
    world->csd_samples += ticket->shard->by_csd;
}

/* Returns the seconds that it took. */
static double work_on(struct ticket *ticket, double *made, double rate, double seconds,
                      int64_t *whole_samples)
{
    double samples = MIN(unmade(ticket), rate * seconds), before = *made;
    *made += samples;
    *whole_samples += (int64_t)*made - (int64_t)before;
    return samples / rate;
}

static void run_devices(struct world *world, struct rank *rank)
{
    struct dispatch *dispatch = &rank->dispatch;
    bool csd_has_failed = world->now >= rank->csd_fails_at;
    if (csd_has_failed && !rank->csd_hangs && dispatch->has_csd) {
        for (struct ticket *ticket = dispatch->tickets; ticket; ticket = ticket->next)
            ticket->shard->by_csd = 0;
        dispatch_lose_csd(dispatch);
    }
    const double step = world->scenario->step_seconds, nothing = 1e-6;
    double host_used = 0, csd_used = 0;
    int64_t by_host = 0, by_csd = 0;
    for (struct ticket *ticket = dispatch->tickets, *next; ticket; ticket = next) {
        next = ticket->next;
        struct shard *shard = ticket->shard;
        if (ticket->for_csd && !csd_has_failed)
            csd_used += work_on(ticket, &shard->by_csd, rank->csd_rate, step - csd_used, &by_csd);
        ticket->is_spooled |= shard->by_csd > (double)ticket->count - nothing;
        if (!is_open(world, ticket))
            continue;
        if (ticket->for_host)
            host_used +=
                work_on(ticket, &shard->by_host, rank->host_rate, step - host_used, &by_host);
        if (unmade(ticket) < nothing) {
            write_shard(world, ticket);
            free(shard);
            dispatch_done(dispatch, ticket);
        }
    }
    dispatch_time_host(dispatch, by_host, host_used);
    dispatch_time_csd(dispatch, by_csd, csd_used);
}

static void answer_claim(struct world *world, struct rank *rank)
{
    const struct request *request = &rank->request;
    struct prong_error err;
    assert_in_range(request->range, world->recycled, world->recycled + QUEUE_RING_SIZE - 1);
    uint64_t old_word = world->words[request->word];
    world->words[request->word] += claim_increment(request->end);
    world->outcome.claims++;
    assert_int_equal(dispatch_result(&rank->dispatch, request, old_word, world->now, &err), 0);
    assert_true(rank->dispatch.csd_tickets <= world->scenario->spool_shards);
    for (struct ticket *ticket = rank->dispatch.tickets; ticket; ticket = ticket->next)
        if (!ticket->shard)
            ticket->shard = calloc(1, sizeof *ticket->shard);
}

static bool start_claim(struct world *world, struct rank *rank)
{
    double in_hand = 0, backlog = 0;
    for (struct ticket *ticket = rank->dispatch.tickets; ticket; ticket = ticket->next) {
        in_hand += ticket->for_host && is_open(world, ticket) ? unmade(ticket) : 0;
        backlog += ticket->for_csd ? unmade(ticket) : 0;
    }
    struct scheduler_inputs inputs = {
        .now = world->now,
        .opened = world->opened,
        .settled = world->settled,
        .host_is_hungry = in_hand < (double)world->work_plan.schedule.batch_size / 2,
        .csd_backlog = llround(backlog),
        .others_rate = MAX(world->all_rate - dispatch_rate(&rank->dispatch), 0)};
    return dispatch_next(&rank->dispatch, &inputs, &rank->request);
}

static void run_claims(struct world *world, struct rank *rank)
{
    if (rank->claim_steps && --rank->claim_steps == 0)
        answer_claim(world, rank);
    while (!rank->claim_steps && start_claim(world, rank)) {
        rank->claim_steps = (int)(draw(world) * MAX_CLAIM_STEPS);
        if (!rank->claim_steps)
            answer_claim(world, rank);
    }
}

/* Follows the status reduction that began some steps ago, as the writers do, and begins the next.
 */
static void run_round(struct world *world)
{
    const struct work_plan *work_plan = &world->work_plan;
    world->settled = world->round.settled;
    world->opened =
        MAX(world->opened, MIN(MIN(world->round.wanted, world->settled + QUEUE_RING_SIZE),
                               work_plan->pending_count));
    for (; world->closed < world->round.finished; world->closed++) {
        assert_true(world->closed < world->opened);
        if (!work_plan_ends_range(work_plan, world->closed))
            continue;
        world->words[claim_shards_word(world->recycled)] = 0;
        world->words[claim_places_word(world->recycled++)] = 0;
    }
    world->round.settled = world->closed;
    world->round.finished = work_plan->pending_count;
    world->all_rate = 0;
    for (int r = 0; r < world->scenario->ranks; r++) {
        const struct dispatch *dispatch = &world->ranks[r].dispatch;
        int64_t finished = dispatch_finished(dispatch);
        int64_t wanted = dispatch_wanted(dispatch, world->opened);
        world->round.finished = MIN(world->round.finished, finished);
        world->round.wanted = MAX(world->round.wanted, wanted);
        world->all_rate += dispatch_rate(dispatch);
    }
}

/* Returns the rate of the slowest device that the run may have to wait for. */
static double make_ranks(struct world *world)
{
    const struct scenario *scenario = world->scenario;
    double all_rate = 0, slowest = INFINITY;
    for (struct rank *rank = world->ranks; rank < world->ranks + scenario->ranks; rank++) {
        dispatch_begin(&rank->dispatch, &world->work_plan, scenario->ranks);
        rank->host_rate = scenario->host_rate * pow(scenario->spread, 2 * draw(world) - 1);
        rank->csd_fails_at = INFINITY;
        if (draw(world) < scenario->with_csd) {
            rank->csd_rate = scenario->csd_rate * pow(scenario->spread, 2 * draw(world) - 1);
            dispatch_add_csd(&rank->dispatch, scenario->spool_shards, 16);
        }
        all_rate += rank->host_rate + rank->csd_rate;
        bool csd_leads = rank->csd_rate > 0 && scenario->strategy == STRATEGY_CSD_ONLY;
        slowest = MIN(slowest, MIN(rank->host_rate, csd_leads ? rank->csd_rate : INFINITY));
    }
    world->outcome.ideal_seconds = (double)world->work_plan.samples / all_rate;
    for (struct rank *rank = world->ranks; rank < world->ranks + scenario->ranks; rank++)
        if (draw(world) < scenario->failing) {
            rank->csd_fails_at = draw(world) * world->outcome.ideal_seconds;
            rank->csd_hangs = scenario->strategy != STRATEGY_CSD_ONLY && draw(world) < 0.5;
        }
    return slowest;
}

static void make_work_plan(struct world *world, const struct buffer *orders)
{
    const struct scenario *scenario = world->scenario;
    const struct schedule *schedule = &scenario->schedule;
    struct prong_error err;
    uint8_t *published = calloc((size_t)schedule_segments(schedule), 1);
    for (int64_t segment = 0; segment < schedule_segments(schedule); segment++) {
        struct segment_place place = schedule_place(schedule, segment);
        int64_t first =
            place.epoch * epoch_shards(schedule) + place.first_position / schedule->batch_size;
        published[segment] = draw(world) < scenario->published;
        for (int64_t i = first; i < first + place.shards; i++)
            world->place_is_filled[i] = world->shard_is_made[i] = published[segment];
    }
    assert_int_equal(
        work_plan_make(&world->work_plan, schedule, published, orders, scenario->strategy, &err),
        0);
    free(published);
}

struct outcome simulate(const struct scenario *scenario)
{
    const struct buffer no_orders = {0};
    size_t shards = (size_t)(scenario->schedule.epochs * epoch_shards(&scenario->schedule));
    struct world world = {.scenario = scenario,
                          .rng = scenario->seed,
                          .ranks = calloc((size_t)scenario->ranks, sizeof *world.ranks),
                          .place_is_filled = calloc(shards, 1),
                          .shard_is_made = calloc(shards, 1)};
    make_work_plan(&world, &no_orders);
    double slowest = make_ranks(&world);
    double hung_after = (double)world.work_plan.samples / slowest +
                        (double)(shards + 10) * 20 * ROUND_STEPS * scenario->step_seconds;

    for (int64_t step = 0; world.settled < world.work_plan.pending_count; step++) {
        world.now = (double)step * scenario->step_seconds;
        assert_true(world.now < hung_after);
        int first = (int)(draw(&world) * scenario->ranks);
        for (int r = 0; r < scenario->ranks; r++) {
            struct rank *rank = &world.ranks[(first + r) % scenario->ranks];
            run_devices(&world, rank);
            run_claims(&world, rank);
        }
        if (step % ROUND_STEPS == 0)
            run_round(&world);
    }

    for (size_t i = 0; i < shards; i++)
        assert_true(world.place_is_filled[i] && world.shard_is_made[i]);
    for (int r = 0; r < scenario->ranks; r++)
        assert_null(world.ranks[r].dispatch.tickets);
    world.outcome.seconds = world.now;
    world.outcome.csd_share = world.csd_samples / (double)MAX(world.work_plan.samples, 1);
    work_plan_free(&world.work_plan);
    free(world.ranks);
    free(world.place_is_filled);
    free(world.shard_is_made);
    return world.outcome;
}
