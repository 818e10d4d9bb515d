#include "src/run/staging.h"

#include "io/output/segment.h"
#include "mpi/agree.h"
#include "mpi/status_reduction.h"
#include "src/base/activity.h"
#include "src/base/clock.h"
#include "src/base/stop.h"
#include "src/engine/trace.h"
#include "src/run/claims.h"
#include "src/run/shard_lists.h"

#include <stdlib.h>
#include <string.h>

/* How long the loop may sleep: other ranks' claims and status reductions advance only while it is
 * awake. */
static const double min_sleep_seconds = 0.0005, sleep_seconds = 0.004, max_sleep_seconds = 0.025;

enum { SECONDS_IN_AN_HOUR = 3600 };

/* Each pending segment of the work plan is opened, left by all ranks, closed and published, in that
 * order. */
struct staging {
    const struct rank *rank;
    const struct lease *lease;
    struct window *window;
    struct rank_record *record;
    struct segment_spec spec;
    bool is_root;

    struct buffer orders;
    struct work_plan work_plan;
    struct pack_name *csd_pack;
    struct file_notes *notes;
    struct claims claims;
    struct status_reduction reduction;
    struct work_queue work;
    const struct logger *progress; /* NULL on all ranks but the one that shows it */
    struct meter meter;

    bool is_halted;
    int64_t opened, closed, published;
    struct open_segment {
        struct segment *segment;
        struct buffer shards; /* what this rank has put in each place */
    } ring[QUEUE_RING_SIZE];
};

static struct open_segment *open_segment_at(struct staging *staging, int64_t pending_segment)
{
    return &staging->ring[pending_segment % QUEUE_RING_SIZE];
}

static int write_chunk(struct staging *staging, struct chunk *chunk, struct prong_error *err)
{
    double start = clock_now();
    struct shard *shard = shard_of(chunk);
    struct open_segment *pending_segment = open_segment_at(staging, shard->pending_segment);
    int64_t batch_size = staging->spec.batch_size;
    if (segment_write_images(pending_segment->segment,
                             shard->index * batch_size + chunk->range.first, chunk->range.count,
                             chunk->images, err) < 0)
        return -1;
    if (shard->item.done + chunk->range.count == shard->item.count) {
        if (segment_write_metadata(pending_segment->segment, shard->index, shard->metadata,
                                   shard->item.count, err) < 0)
            return -1;
        ((int64_t *)pending_segment->shards.data)[shard->index] =
            shard->item.first_position / batch_size;
        staging->record->shards++;
    }
    trace_note(TRACE_WRITE_CPU + chunk->device, start, chunk->range.count, NULL);
    staging->record->samples[chunk->device] += chunk->range.count;
    claims_release(&staging->claims, chunk);
    return claims_advance(&staging->claims, err);
}

static int write_chunks(struct staging *staging, struct chunk *chunks, struct prong_error *err)
{
    double start = clock_now();
    for (struct chunk *chunk = chunks, *next; chunk; chunk = next) {
        next = chunk->next;
        if (write_chunk(staging, chunk, err) < 0)
            return -1;
    }
    for (struct chunk spooled; drive_collect(staging->claims.drive, &spooled);)
        if (write_chunk(staging, &spooled, err) < 0)
            return -1;
    staging->record->writing_seconds += clock_now() - start;
    return 0;
}

static struct rank_status own_status(struct staging *staging)
{
    const struct dispatch *dispatch = &staging->claims.dispatch;
    struct prong_error ignored;
    struct rank_status own = {.finished = dispatch_finished_segments(dispatch),
                              .synced = staging->closed,
                              .wanted = dispatch_wanted_segments(dispatch, staging->opened),
                              .failed = work_has_failed(&staging->work),
                              .stopping = stop_check(&ignored) < 0,
                              .end_segment = staging->window ? staging->window->end : 0,
                              .halted = staging->is_halted,
                              .samples_per_hour =
                                  (int64_t)(dispatch_rate(dispatch) * SECONDS_IN_AN_HOUR)};
    for (int device = 0; device < DEVICE_COUNT; device++)
        own.samples += staging->record->samples[device];
    return own;
}

/* Tells the watchdog, and returns the time. */
static double note_segment(const char *verb, struct segment_location place)
{
    char name[64];
    snprintf(name, sizeof name, EPOCH_FOLDER "/" SEGMENT_FILE, (long long)place.epoch,
             (long long)place.index);
    activity_collective(verb, name);
    return clock_now();
}

/* Collective, and fails on all ranks or on none. */
static int open_segment(struct staging *staging, struct prong_error *err)
{
    struct open_segment *pending_segment = open_segment_at(staging, staging->opened);
    struct segment_location place = work_plan_segment(&staging->work_plan, staging->opened);
    lease_confirm(staging->lease);
    double start = note_segment("creating", place);
    pending_segment->segment = segment_create(staging->rank->comm, &staging->spec, place, err);
    trace_note(TRACE_CREATE, start, 0, NULL);
    if (!pending_segment->segment)
        return -1;
    memset(pending_segment->shards.data, 0, (size_t)place.shards * sizeof(int64_t));
    staging->claims.opened = ++staging->opened;
    return 0;
}

/* Collective. The list is saved first, so that no segment is ever published without it. */
static void close_segment(struct staging *staging)
{
    struct prong_error err;
    const struct work_plan *work_plan = &staging->work_plan;
    int64_t number = staging->closed++;
    struct open_segment *pending_segment = open_segment_at(staging, number);
    double start = note_segment("closing", work_plan_segment(work_plan, number));
    if (bad_files_gather(&staging->notes->bad, &err) < 0)
        work_fail(&staging->work, &err);
    if (staging->is_root && work_plan_ends_range(work_plan, number))
        queue_recycle(&staging->claims.queue, work_plan->pending_segment[number].range);
    if (work_plan_needs_list(work_plan, number) &&
        shard_list_save(staging->rank->comm, staging->spec.output, &work_plan->schedule,
                        work_plan_segment(work_plan, number),
                        (int64_t *)pending_segment->shards.data, &err) < 0)
        work_fail(&staging->work, &err);
    if (segment_close(pending_segment->segment, &err) < 0)
        work_fail(&staging->work, &err);
    trace_note(TRACE_CLOSE, start, 0, NULL);
}

static void publish_segment(struct staging *staging)
{
    struct prong_error err;
    struct segment_location place = work_plan_segment(&staging->work_plan, staging->published++);
    if (!staging->is_root)
        return;
    double start = note_segment("publishing", place);
    lease_confirm(staging->lease);
    if (segment_publish(staging->spec.output, place, &err) < 0)
        work_fail(&staging->work, &err);
    trace_note(TRACE_PUBLISH, start, 0, NULL);
}

/* Does what a status reduction has made safe. Every rank makes the same collective calls whatever
 * fails on it alone, and the next status reduction spreads that failure. */
static void act_on_status(struct staging *staging, const struct rank_status *all)
{
    struct prong_error err;
    double start = clock_now();
    staging->claims.synced = all->synced;
    staging->claims.others_rate =
        (double)(all->samples_per_hour - staging->reduction.sent.samples_per_hour) /
        SECONDS_IN_AN_HOUR;
    while (staging->published < all->synced)
        publish_segment(staging);
    int64_t wanted =
        MIN(MIN(all->wanted, all->synced + QUEUE_RING_SIZE), staging->work_plan.pending_count);
    while (staging->opened < wanted && !all->stopping &&
           staging->work_plan.pending_segment[staging->opened].segment < all->end_segment)
        if (open_segment(staging, &err) < 0) {
            work_fail(&staging->work, &err);
            return;
        }
    while (staging->closed < all->finished)
        close_segment(staging);
    staging->record->collective_seconds += clock_now() - start;
}

static void follow_window(struct staging *staging, int64_t samples)
{
    struct prong_error err;
    struct pass_state pass = {.unpublished =
                                  staging->work_plan.pending_segment[staging->published].segment,
                              .samples = samples,
                              .is_idle = staging->published == staging->opened};
    int verdict =
        staging->window && !staging->is_halted ? window_poll(staging->window, pass, &err) : 0;
    if (verdict < 0)
        work_fail(&staging->work, &err);
    staging->is_halted |= verdict > 0;
}

static void stage(struct staging *staging)
{
    struct prong_error err;
    struct claims *claims = &staging->claims;
    double last_news = clock_now();
    activity_collective("writing to", staging->spec.output);
    follow_window(staging, 0);
    for (double rest = 0; staging->published < staging->work_plan.pending_count;) {
        struct chunk *chunks = work_collect(&staging->work, rest);
        if (!work_has_failed(&staging->work)) {
            drive_poll(claims->drive);
            if (claims_advance(claims, &err) < 0 || write_chunks(staging, chunks, &err) < 0)
                work_fail(&staging->work, &err);
        }

        struct rank_status own = own_status(staging), all;
        bool waits_for_others = queue_is_claiming(&claims->queue) ||
                                own.finished > staging->published ||
                                dispatch_current_segment(&claims->dispatch) >= staging->opened;
        /* A rank with nothing to do is eager at first, and sleeps longer as the wait goes on. */
        bool is_idle = waits_for_others && claims_is_idle(claims);
        if (!is_idle)
            last_news = clock_now();
        rest = is_idle ? CLAMP((clock_now() - last_news) / 8, min_sleep_seconds, max_sleep_seconds)
                       : sleep_seconds;
        if (status_reduction_poll(&staging->reduction, &own, &all)) {
            if (all.failed || all.halted)
                return;
            int64_t steps = staging->opened + staging->closed + staging->published;
            act_on_status(staging, &all);
            /* Segments that are whole are worth the status reduction that it takes to publish them.
             */
            if (all.stopping && staging->published == staging->closed)
                return;
            activity_collective("writing to", staging->spec.output);
            follow_window(staging, all.samples);
            log_progress_update(staging->progress, all.samples);
            meter_poll(&staging->meter);
            if (steps != staging->opened + staging->closed + staging->published) {
                last_news = clock_now();
                rest = 0;
            }
        }
    }
}

/* Collective. Ranks with no CSD follow the strategy of those that have one. Returns 1 if any has.
 */
static int agree_on_strategy(const struct rank *rank, enum strategy *strategy,
                             struct prong_error *err)
{
    unsigned chosen = rank->job->csd.partition ? 1u << rank->job->csd.strategy : 0;
    MPI_Allreduce(MPI_IN_PLACE, &chosen, 1, MPI_UNSIGNED, MPI_BOR, rank->comm);
    if (chosen & (chosen - 1))
        return fail_with(err, "csd.strategy differs between ranks; give them all the same");
    *strategy = chosen ? (enum strategy)__builtin_ctz(chosen) : STRATEGY_MEET;
    return chosen != 0;
}

/* Collective. */
static int prepare(struct staging *staging, const struct output *output, struct prong_error *err)
{
    const struct rank *rank = staging->rank;
    const struct schedule *schedule = &output->schedule;
    int has_csds = agree_on_strategy(rank, &staging->record->strategy, err);
    bool needs_name = has_csds > 0 && !*staging->csd_pack->text;
    if (has_csds < 0 || (needs_name && cache_name_pack(rank, staging->csd_pack, err) < 0) ||
        shard_lists_load(rank->comm, staging->spec.output, output, &staging->orders, err) < 0)
        return -1;
    int result = work_plan_make(&staging->work_plan, schedule, output->published.data,
                                &staging->orders, staging->record->strategy, err);
    size_t list_bytes = (size_t)schedule_locate(schedule, 0).shards * sizeof(int64_t);
    for (int pending_segment = 0; result == 0 && pending_segment < QUEUE_RING_SIZE;
         pending_segment++)
        result = buffer_reserve(&staging->ring[pending_segment].shards, list_bytes, err);
    if (agree(rank->comm, result, err) < 0)
        return -1;
    return queue_begin(&staging->claims.queue, rank->comm, err);
}

static void bind_worker(void *context, int index)
{
    const struct staging *staging = context;
    placement_bind_worker(staging->rank->placement, index);
}

static int note_sample(void *context, struct work_item *item, int64_t index,
                       const struct sampler *sampler, struct prong_error *err)
{
    (void)item;
    (void)index;
    const struct staging *staging = context;
    return file_notes_add_sample(staging->notes, sampler, err);
}

static struct engine *start_engine(struct staging *staging, struct prong_error *err)
{
    const struct rank *rank = staging->rank;
    const char *slowdown = getenv("PRONG_TEST_SLOWDOWN");
    struct engine_config config = {
        .pipeline = &rank->job->pipeline,
        .dataset = &rank->dataset,
        .kernels = &rank->kernels,
        .accelerator = rank->accelerator,
        .queue = &staging->work,
        .hooks = {.worker_started = bind_worker, .sample_chosen = note_sample, .context = staging},
        .log = rank->log,
        .threads = placement_threads(rank->placement),
        .batch_size = rank->job->batch_size,
        .buffers_samples = true,
        .reads_ahead = true,
        .slowdown = slowdown ? strtod(slowdown, NULL) : 1};
    snprintf(config.log_prefix, sizeof config.log_prefix, "rank %d: ", rank->number);
    return engine_start(&config, err);
}

/* Collective. */
static void start_devices(struct staging *staging)
{
    struct file_notes *notes = staging->notes;
    const struct rank *rank = staging->rank;
    struct claims *claims = &staging->claims;
    struct prong_error err;
    claims->work = &staging->work;
    dispatch_begin(&claims->dispatch, &staging->work_plan, comm_size(rank->comm));
    activity_long("preparing", rank->job->csd.partition ? "its CSD's partition" : "its workers");
    claims->drive = drive_open(&(struct drive_parts){.rank = rank,
                                                     .work = claims->work,
                                                     .dispatch = &claims->dispatch,
                                                     .notes = notes,
                                                     .record = &staging->record->drive},
                               staging->csd_pack);
    /* Filling a partition can take long. That is no part of any rank's staging time, and an agent
     * that waited through it would take its rank for dead. */
    agree(rank->comm, 0, &err);
    drive_launch(claims->drive);
    claims->engine = start_engine(staging, &err);
    if (!claims->engine)
        work_fail(claims->work, &err);
}

static void stop_devices(struct staging *staging)
{
    struct claims *claims = &staging->claims;
    staging->record->workers = engine_stop(claims->engine);
    activity_long("ending", "its CSD");
    drive_stop(claims->drive);
    claims_end(claims);
}

static int run(struct staging *staging, struct prong_error *err)
{
    const struct rank *rank = staging->rank;
    status_reduction_begin(&staging->reduction, rank->comm);
    work_queue_init(&staging->work);
    start_devices(staging);

    meter_begin(&staging->meter, placement_local_rank(rank->placement) == 0);
    double start = clock_now();
    log_progress_begin(staging->progress, "samples", staging->work_plan.samples);
    stage(staging);
    staging->record->staging_seconds = clock_now() - start;
    staging->record->host = meter_end(&staging->meter);
    log_progress_end(staging->progress);

    stop_devices(staging);
    activity_long("closing the segments of", staging->spec.output);
    if (bad_files_gather(&staging->notes->bad, err) < 0)
        work_fail(&staging->work, err);
    *err = staging->work.error;
    bool is_cut_short = staging->published < staging->work_plan.pending_count;
    int result = agree(rank->comm,
                       staging->work.failed || (is_cut_short && stop_check(err) < 0) ? -1 : 0, err);
    for (; staging->closed < staging->opened; staging->closed++)
        segment_abandon(open_segment_at(staging, staging->closed)->segment);
    lease_confirm(staging->lease);
    for (int64_t pending_segment = staging->published;
         staging->is_root && pending_segment < staging->opened; pending_segment++)
        segment_discard(staging->spec.output,
                        work_plan_segment(&staging->work_plan, pending_segment));
    work_queue_destroy(&staging->work);
    status_reduction_end(&staging->reduction);
    queue_end(&staging->claims.queue);
    activity_long("looking at", staging->spec.output);
    return result;
}

void rank_record_add(struct rank_record *sum, const struct rank_record *record)
{
    for (int device = 0; device < DEVICE_COUNT; device++)
        sum->samples[device] += record->samples[device];
    sum->shards += record->shards;
    worker_seconds_add(&sum->workers, &record->workers);
    sum->host.seconds_without_core += record->host.seconds_without_core;
    sum->writing_seconds += record->writing_seconds;
    sum->collective_seconds += record->collective_seconds;
}

int staging_run(const struct rank *rank, const struct output *output, struct window *window,
                struct pack_name *csd_pack, struct file_notes *notes, struct rank_record *record,
                struct prong_error *err)
{
    const struct job *job = rank->job;
    struct staging staging = {.rank = rank,
                              .lease = output->lease,
                              .window = window,
                              .record = record,
                              .spec = {.output = job->output_path,
                                       .store = &job->pipeline.store,
                                       .batch_size = job->batch_size,

                                       .striping = output->striping},
                              .is_root = comm_rank(rank->comm) == 0,
                              .progress = comm_rank(rank->comm) == 0 ? rank->log : NULL,
                              .csd_pack = csd_pack,
                              .notes = notes};
    int result = prepare(&staging, output, err) < 0 ? -1 : run(&staging, err);
    for (int pending_segment = 0; pending_segment < QUEUE_RING_SIZE; pending_segment++)
        buffer_free(&staging.ring[pending_segment].shards);
    work_plan_free(&staging.work_plan);
    buffer_free(&staging.orders);
    return result;
}
