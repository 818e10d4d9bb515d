#include "src/run/staging.h"

#include "io/output/segment.h"
#include "io/output/segment_replace.h"
#include "mpi/agree.h"
#include "mpi/status_reduction.h"
#include "src/base/activity.h"
#include "src/base/clock.h"
#include "src/base/host.h"
#include "src/base/stop.h"
#include "src/engine/trace.h"
#include "src/run/claims.h"
#include "src/run/devices.h"
#include "src/run/peak_memory.h"
#include "src/run/segment_syncer.h"
#include "src/run/shard_lists.h"

#include <string.h>

/* How long the loop may sleep: other ranks' claims and status reductions advance only while it is
 * awake. */
static const double min_sleep_seconds = 0.0005, sleep_seconds = 0.004, max_sleep_seconds = 0.025;

enum { SECONDS_IN_AN_HOUR = 3600 };

/* Each pending segment of the work plan is opened, finished by all ranks, closed, synced and
 * published, in that order. */
struct staging {
    const struct rank *rank;
    const struct lease *lease;
    struct window *window;
    struct rank_stats *stats;
    struct segment_spec spec;
    bool is_root, has_csds;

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
    struct file_pool *pool; /* NULL unless segments are recycled */
    struct shard_writer writer;
    struct segment_syncer syncer;
    /* For each open segment, the shard that this rank wrote to each slot. */
    struct buffer shard_lists[QUEUE_RING_SIZE];
    /* For each closed segment, whether any rank's agent may still write to its file. */
    bool is_exposed[QUEUE_RING_SIZE];
};

static struct segment **segment_at(struct staging *staging, int64_t pending)
{
    return &staging->writer.segments[pending % QUEUE_RING_SIZE];
}

static int64_t *shard_list_at(struct staging *staging, int64_t pending)
{
    return (int64_t *)staging->shard_lists[pending % QUEUE_RING_SIZE].data;
}

/* For a chunk that has come to this thread: any under WRITE_HDF5, or else a CSD's, which is already
 * written. */
static int accept_chunk(struct staging *staging, struct chunk *chunk, struct prong_error *err)
{
    const struct shard_writer *writer = &staging->writer;
    struct sample_range range = chunk->range;
    if (!shard_writer_is_direct(writer) && shard_writer_write(writer, chunk, err) < 0)
        return -1;
    bool is_done = work_count_done(&staging->work, range, chunk->device);
    work_return_chunk(&staging->work, chunk);
    if (is_done && shard_writer_finish(writer, range.item, err) < 0)
        return -1;
    if (is_done && shard_writer_is_direct(writer)) /* which has named another activity */
        activity_collective("writing to", staging->spec.output);
    return claims_advance(&staging->claims, err);
}

static int accept_results(struct staging *staging, struct work_results results,
                          struct prong_error *err)
{
    for (struct work_item *item = results.handed_back, *next; item; item = next) {
        next = item->next;
        struct shard *shard = shard_of(item);
        shard_list_at(staging, shard->pending_segment)[shard->index] =
            item->first_position / staging->spec.batch_size;
        if (segment_keep_annotations(shard->segment, shard->index, item, err) < 0)
            return -1;
        staging->stats->shards++;
        claims_release(&staging->claims, shard);
    }
    drive_poll(staging->claims.drive);
    if (claims_advance(&staging->claims, err) < 0)
        return -1;
    double start = clock_now();
    for (struct chunk *chunk = results.delivered, *next; chunk; chunk = next) {
        next = chunk->next;
        if (accept_chunk(staging, chunk, err) < 0)
            return -1;
    }
    for (struct chunk spooled; drive_collect(staging->claims.drive, &spooled);)
        if (accept_chunk(staging, &spooled, err) < 0)
            return -1;
    staging->stats->writing_seconds += clock_now() - start;
    return 0;
}

static void count_samples(struct staging *staging)
{
    for (int device = 0; device < DEVICE_COUNT; device++)
        staging->stats->samples[device] = staging->work.made[device];
}

static struct rank_status local_status(struct staging *staging)
{
    const struct dispatch *dispatch = &staging->claims.dispatch;
    struct prong_error ignored;
    int64_t synced = staging->syncer.synced; /* first, so that a failed sync shows as a failure */
    int64_t finished =
        MIN(dispatch_finished_segments(dispatch), drive_first_held_segment(staging->claims.drive));
    count_samples(staging);
    return (struct rank_status){.finished = finished,
                                .synced = synced,
                                .wanted = dispatch_wanted_segments(dispatch, staging->opened),
                                .failed = work_has_failed(&staging->work),
                                .stopping = stop_check(&ignored) < 0,
                                .end_segment = staging->window ? staging->window->open_end : 0,
                                .halted = staging->is_halted,
                                .samples = rank_stats_samples(staging->stats),
                                .samples_per_hour =
                                    (int64_t)(dispatch_rate(dispatch) * SECONDS_IN_AN_HOUR)};
}

/* Sets the thread's activity for the watchdog, and returns the time. */
static double begin_segment_activity(const char *verb, struct segment_location location)
{
    activity_collective(verb, segment_name(location).text);
    return clock_now();
}

/* Collective, and fails on all ranks or on none. */
static int open_segment(struct staging *staging, struct prong_error *err)
{
    struct segment_location location = work_plan_segment(&staging->work_plan, staging->opened);
    lease_confirm(staging->lease);
    double start = begin_segment_activity("creating", location);
    struct segment *segment =
        segment_create(staging->rank->comm, &staging->spec, staging->pool, location, err);
    trace_note(TRACE_CREATE, start, 0, NULL);
    if (!segment)
        return -1;
    *segment_at(staging, staging->opened) = segment;
    memset(shard_list_at(staging, staging->opened), 0, (size_t)location.shards * sizeof(int64_t));
    staging->stats->segments++;
    staging->stats->recycled_segments += segment_is_recycled(segment);
    staging->claims.opened = ++staging->opened;
    return 0;
}

/* Collective. The list is saved first, so that no segment is ever published without it. */
static void close_segment(struct staging *staging)
{
    struct prong_error err;
    const struct work_plan *work_plan = &staging->work_plan;
    int64_t pending = staging->closed++;
    struct segment_location location = work_plan_segment(work_plan, pending);
    double start = begin_segment_activity("closing", location);
    if (bad_files_gather(&staging->notes->bad, &err) < 0)
        work_fail(&staging->work, &err);
    if (staging->is_root && work_plan_ends_range(work_plan, pending))
        queue_recycle(&staging->claims.queue, work_plan->pending_segment[pending].range);
    if (work_plan_needs_list(work_plan, pending) &&
        shard_list_save(staging->rank->comm, staging->spec.output, work_plan, pending,
                        shard_list_at(staging, pending), &err) < 0)
        work_fail(&staging->work, &err);
    if (segment_check_shared_rows(*segment_at(staging, pending), &staging->rank->kernels, &err) < 0)
        work_fail(&staging->work, &err);
    bool *is_exposed = &staging->is_exposed[pending % QUEUE_RING_SIZE];
    *is_exposed = segment_is_exposed(*segment_at(staging, pending));
    if (staging->has_csds)
        MPI_Allreduce(MPI_IN_PLACE, is_exposed, 1, MPI_C_BOOL, MPI_LOR, staging->rank->comm);
    if (segment_close(*segment_at(staging, pending), &err) < 0)
        work_fail(&staging->work, &err);
    if (segment_annotate(*segment_at(staging, pending), staging->rank->comm,
                         &staging->rank->kernels, &err) < 0)
        work_fail(&staging->work, &err);
    segment_syncer_add(&staging->syncer, *segment_at(staging, pending), location);
    trace_note(TRACE_CLOSE, start, 0, NULL);
}

/* For rank 0. */
static int replace_segment(struct staging *staging, struct segment_location location,
                           struct prong_error *err)
{
    const struct rank *rank = staging->rank;
    file_pool_forget(staging->pool, location);
    if (segment_replace(staging->spec.output, &staging->work_plan.schedule, location,
                        &rank->kernels, err) < 0) {
        segment_discard(staging->spec.output, location);
        return fail_in(err, "a CSD's agent did not close a segment, which cannot be saved; check "
                            "the drive, and run the job again to resume");
    }
    log_info(rank->log, "%s was copied to a new file, as a CSD's agent may still have it open",
             segment_name(location).text);
    staging->stats->replaced_segments++;
    lease_confirm(staging->lease);
    return 0;
}

static void publish_segment(struct staging *staging)
{
    struct prong_error err;
    int64_t pending = staging->published++;
    struct segment_location location = work_plan_segment(&staging->work_plan, pending);
    if (!staging->is_root)
        return;
    double start = begin_segment_activity("publishing", location);
    lease_confirm(staging->lease);
    if ((staging->is_exposed[pending % QUEUE_RING_SIZE] &&
         replace_segment(staging, location, &err) < 0) ||
        segment_publish(staging->spec.output, location, &err) < 0)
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
    staging->stats->collective_seconds += clock_now() - start;
}

static void follow_window(struct staging *staging, int64_t samples)
{
    struct prong_error err;
    struct pass_state pass = {.unpublished =
                                  staging->work_plan.pending_segment[staging->published].segment,
                              .samples = samples,
                              .is_idle = staging->published == staging->opened};
    int halt =
        staging->window && !staging->is_halted ? window_poll(staging->window, pass, &err) : 0;
    if (halt < 0)
        work_fail(&staging->work, &err);
    staging->is_halted |= halt > 0;
}

static void stage(struct staging *staging)
{
    struct prong_error err;
    struct claims *claims = &staging->claims;
    double last_progress = clock_now();
    activity_collective("writing to", staging->spec.output);
    follow_window(staging, 0);
    for (double timeout = 0; staging->published < staging->work_plan.pending_count;) {
        struct work_results results =
            work_collect(&staging->work, queue_limit_sleep(&claims->queue, timeout));
        if (!work_has_failed(&staging->work) && accept_results(staging, results, &err) < 0)
            work_fail(&staging->work, &err);

        struct rank_status local = local_status(staging), all;
        bool waits_for_others = queue_is_claiming(&claims->queue) ||
                                local.finished > staging->published ||
                                dispatch_current_segment(&claims->dispatch) >= staging->opened;
        /* An idle rank polls often at first, and sleeps longer as the wait continues. */
        bool is_idle = waits_for_others && claims_is_idle(claims);
        if (!is_idle)
            last_progress = clock_now();
        timeout =
            is_idle ? CLAMP((clock_now() - last_progress) / 8, min_sleep_seconds, max_sleep_seconds)
                    : sleep_seconds;
        if (status_reduction_poll(&staging->reduction, &local, &all)) {
            if (all.failed || all.halted)
                return;
            int64_t transitions = staging->opened + staging->closed + staging->published;
            act_on_status(staging, &all);
            /* After a stop signal, stay for the status reduction that publishes the closed
             * segments. */
            if (all.stopping && staging->published == staging->closed)
                return;
            activity_collective("writing to", staging->spec.output);
            follow_window(staging, all.samples);
            log_progress_update(staging->progress, all.samples);
            meter_poll(&staging->meter);
            peak_memory_sample(false);
            if (transitions != staging->opened + staging->closed + staging->published) {
                last_progress = clock_now();
                timeout = 0;
            }
        }
    }
}

/* Collective. Ranks with no CSD follow the strategy of those that have one. Returns 1 if any rank
 * has a CSD, 0 if none has, or -1. */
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

/* On a disk, a file is worth recycling only while its pages are in memory. Writing to the others
 * through a mapping would first read them. */
static int64_t files_to_keep(const struct segment_spec *spec, const struct schedule *schedule)
{
    size_t bytes = (size_t)schedule_locate(schedule, 0).samples * spec->store->sample_bytes;
    return spec->mode.file_system == FILE_SYSTEM_TMPFS
               ? schedule->window
               : MIN(schedule->window, (int64_t)(host_memory_bytes() / 4 / bytes));
}

/* Collective. */
static int prepare(struct staging *staging, const struct output *output, struct prong_error *err)
{
    const struct rank *rank = staging->rank;
    const struct schedule *schedule = &output->schedule;
    int has_csds = agree_on_strategy(rank, &staging->stats->strategy, err);
    staging->has_csds = has_csds > 0;
    bool needs_name = staging->has_csds && !*staging->csd_pack->text;
    if (has_csds < 0 || (needs_name && cache_name_pack(rank, staging->csd_pack, err) < 0) ||
        shard_lists_load(rank->comm, staging->spec.output, output, &staging->orders, err) < 0)
        return -1;
    int result = work_plan_make(&staging->work_plan, schedule, output->published.data,
                                &staging->orders, staging->stats->strategy, err);
    staging->work_plan.new_orders = output->new_orders;
    size_t list_bytes = (size_t)schedule_locate(schedule, 0).shards * sizeof(int64_t);
    for (int i = 0; result == 0 && i < QUEUE_RING_SIZE; i++)
        result = buffer_reserve(&staging->shard_lists[i], list_bytes, err);
    if (agree(rank->comm, result, err) < 0)
        return -1;
    if (staging->spec.mode.recycles &&
        !(staging->pool = file_pool_create(rank->comm, staging->spec.output,
                                           files_to_keep(&staging->spec, schedule), err)))
        return -1;
    return queue_begin(&staging->claims.queue, rank->comm, err);
}

static int run(struct staging *staging, struct prong_error *err)
{
    const struct rank *rank = staging->rank;
    status_reduction_begin(&staging->reduction, rank->comm);
    work_queue_init(&staging->work);
    claims_begin(&staging->claims, &staging->work, &staging->work_plan, comm_size(rank->comm));
    staging->writer =
        (struct shard_writer){.spec = &staging->spec,
                              .work = &staging->work,
                              .has_spare_cpu = placement_has_spare_cpu(rank->placement)};
    staging->claims.writer = &staging->writer;
    staging->syncer.work = &staging->work;
    if (staging->window)
        staging->window->pool = staging->pool;
    struct devices devices = {
        .rank = rank, .claims = &staging->claims, .notes = staging->notes, .stats = staging->stats};
    devices_start(&devices, staging->csd_pack);

    meter_begin(&staging->meter, placement_local_rank(rank->placement) == 0);
    double start = clock_now(), cpu_start = clock_thread_seconds();
    log_progress_begin(staging->progress, "samples", staging->work_plan.samples);
    stage(staging);
    staging->stats->staging_seconds = clock_now() - start;
    staging->stats->writer_cpu_seconds = clock_thread_seconds() - cpu_start;
    staging->stats->host = meter_end(&staging->meter);
    peak_memory_sample(true);
    log_progress_end(staging->progress);

    devices_stop(&devices);
    shard_writer_end(&staging->writer);
    claims_end(&staging->claims);
    count_samples(staging);
    staging->stats->host.bytes_read += staging->work.bytes_from_mapping;
    segment_syncer_finish(&staging->syncer);
    /* The two threads overlap, and the busier one is the limit. */
    staging->stats->collective_seconds =
        MAX(staging->stats->collective_seconds, staging->syncer.seconds);
    if (staging->window && window_end_pass(staging->window, err) < 0)
        work_fail(&staging->work, err);
    activity_long("closing the segments of", staging->spec.output);
    if (bad_files_gather(&staging->notes->bad, err) < 0)
        work_fail(&staging->work, err);
    *err = staging->work.error;
    bool is_unfinished = staging->published < staging->work_plan.pending_count;
    int result = agree(
        rank->comm, staging->work.failed || (is_unfinished && stop_check(err) < 0) ? -1 : 0, err);
    for (; staging->closed < staging->opened; staging->closed++)
        segment_abandon(*segment_at(staging, staging->closed));
    lease_confirm(staging->lease);
    for (int64_t pending = staging->published; staging->is_root && pending < staging->opened;
         pending++)
        segment_discard(staging->spec.output, work_plan_segment(&staging->work_plan, pending));
    work_queue_destroy(&staging->work);
    status_reduction_end(&staging->reduction);
    queue_end(&staging->claims.queue);
    activity_long("looking at", staging->spec.output);
    return result;
}

int staging_run(const struct rank *rank, const struct output *output, struct window *window,
                struct pack_name *csd_pack, struct file_notes *notes, struct rank_stats *stats,
                struct prong_error *err)
{
    const struct job *job = rank->job;
    const struct field_table *fields = &rank->dataset.catalog.fields;
    struct staging staging = {.rank = rank,
                              .lease = output->lease,
                              .window = window,
                              .stats = stats,
                              .spec = {.output = job->output_path,
                                       .store = &job->pipeline.store,
                                       .fields = fields,
                                       .version = output_version(&job->pipeline, fields),
                                       .is_annotated = output_is_annotated(&job->pipeline, fields),
                                       .batch_size = job->batch_size,
                                       .striping = output->striping,
                                       .mode = output->write_mode},
                              .is_root = comm_rank(rank->comm) == 0,
                              .progress = comm_rank(rank->comm) == 0 ? rank->log : NULL,
                              .csd_pack = csd_pack,
                              .notes = notes};
    int result = prepare(&staging, output, err) < 0 ? -1 : run(&staging, err);
    for (int i = 0; i < QUEUE_RING_SIZE; i++)
        buffer_free(&staging.shard_lists[i]);
    file_pool_destroy(staging.pool);
    work_plan_free(&staging.work_plan);
    buffer_free(&staging.orders);
    return result;
}
