#include "src/run/staging.h"

#include "io/output/segment.h"
#include "mpi/agree.h"
#include "mpi/queue.h"
#include "mpi/rounds.h"
#include "src/base/clock.h"
#include "src/run/console.h"

#include <stdlib.h>

/* How long the loop may sleep: other ranks' claims and rounds advance only while it is awake. */
static const double eager_nap = 0.0005, nap = 0.004;

/* A span of the queue is a segment that this run has to make. They are numbered from 0, and each
 * is opened, left by all ranks, closed and published, in that order. */
struct staging {
    const struct rank *rank;
    const struct output *output;
    struct rank_record *record;
    struct segment_spec spec;
    bool is_root;

    struct queue queue;
    struct rounds rounds;
    struct work work;
    struct workers *workers;
    struct read_ahead *read_ahead;
    struct progress progress;

    int64_t spans, opened, claiming, closed, published;
    int64_t next_segment;
    struct span {
        struct segment_place place;
        struct segment *segment;
    } ring[QUEUE_SPANS];
};

static struct span *span_at(struct staging *staging, int64_t span)
{
    return &staging->ring[span % QUEUE_SPANS];
}

static int add_shard(struct staging *staging, int64_t index, struct prong_error *err)
{
    struct segment_place place = span_at(staging, staging->claiming)->place;
    int64_t first = index * staging->spec.batch_size;
    int64_t count = MIN(staging->spec.batch_size, place.samples - first);
    struct shard *shard = malloc(sizeof *shard + (size_t)count * sizeof *shard->facts);
    if (!shard)
        return fail_memory(err);
    *shard = (struct shard){staging->claiming, index, place.epoch, place.first_position + first,
                            .count = count};
    read_ahead_announce(staging->read_ahead, shard);
    work_add(&staging->work, shard);
    return 0;
}

static bool is_hungry(struct staging *staging)
{
    return work_untaken(&staging->work) < workers_appetite(staging->workers);
}

static int claim_shards(struct staging *staging, struct prong_error *err)
{
    struct claim claim;
    while (staging->claiming < staging->opened &&
           (queue_is_claiming(&staging->queue) || is_hungry(staging)) &&
           queue_poll_claim(&staging->queue, staging->claiming,
                            span_at(staging, staging->claiming)->place.shards, QUEUE_HEAD,
                            &claim)) {
        if (claim.index >= 0 && add_shard(staging, claim.index, err) < 0)
            return -1;
        staging->claiming += claim.left == 0;
    }
    return 0;
}

static int write_slice(struct staging *staging, struct slice *slice, struct prong_error *err)
{
    struct shard *shard = slice->shard;
    struct segment *segment = span_at(staging, shard->span)->segment;
    if (segment_write_images(segment, shard->index * staging->spec.batch_size + slice->first,
                             slice->count, slice->images, err) < 0)
        return -1;
    if (shard->written + slice->count == shard->count) {
        if (segment_write_facts(segment, shard->index, shard->facts, shard->count, err) < 0)
            return -1;
        staging->record->shards++;
    }
    staging->record->samples[slice->device] += slice->count;
    work_release(&staging->work, slice);
    return 0;
}

static int write_slices(struct staging *staging, struct slice *slices, struct prong_error *err)
{
    double start = clock_now();
    for (struct slice *slice = slices, *next; slice; slice = next) {
        next = slice->next;
        if (write_slice(staging, slice, err) < 0 || claim_shards(staging, err) < 0)
            return -1;
    }
    staging->record->writing_seconds += clock_now() - start;
    return 0;
}

static struct tally own_tally(struct staging *staging)
{
    /* Enough is kept open ahead for every rank to find a shard without waiting for a round. */
    int64_t span_shards = span_at(staging, MAX(staging->opened - 1, 0))->place.shards;
    int64_t ahead = DIVIDE_UP(comm_size(staging->rank->comm), MAX(span_shards, 1));
    const struct shard *oldest = staging->work.shards; /* only this thread changes the list */
    struct tally own = {.finished = oldest ? oldest->span : staging->claiming,
                        .settled = staging->closed,
                        .wanted = staging->claiming + 1 + (staging->opened ? ahead : 0),
                        .failed = work_has_failed(&staging->work)};
    for (int device = 0; device < DEVICE_COUNT; device++)
        own.samples += staging->record->samples[device];
    return own;
}

static int open_span(struct staging *staging, struct prong_error *err)
{
    while (staging->output->published.data[staging->next_segment])
        staging->next_segment++;
    struct span *span = span_at(staging, staging->opened);
    span->place = schedule_place(&staging->output->schedule, staging->next_segment++);
    span->segment = segment_create(staging->rank->comm, &staging->spec, span->place, err);
    staging->opened += span->segment != NULL;
    return span->segment ? 0 : -1;
}

/* Does what a round has made safe. Every rank makes the same collective calls whatever fails on it
 * alone, and the next round spreads that failure. */
static void follow_round(struct staging *staging, const struct tally *all)
{
    struct prong_error err;
    double start = clock_now();
    for (; staging->published < all->settled; staging->published++)
        if (staging->is_root &&
            segment_publish(staging->spec.output, span_at(staging, staging->published)->place,
                            &err) < 0)
            work_fail(&staging->work, &err);
    int64_t wanted = MIN(MIN(all->wanted, all->settled + QUEUE_SPANS), staging->spans);
    while (staging->opened < wanted)
        if (open_span(staging, &err) < 0) {
            work_fail(&staging->work, &err);
            return;
        }
    for (; staging->closed < all->finished; staging->closed++) {
        if (staging->is_root)
            queue_recycle(&staging->queue, staging->closed);
        if (segment_close(span_at(staging, staging->closed)->segment, &err) < 0)
            work_fail(&staging->work, &err);
    }
    staging->record->collective_seconds += clock_now() - start;
}

static void stage(struct staging *staging)
{
    struct prong_error err;
    for (double rest = 0; staging->published < staging->spans;) {
        struct slice *slices = work_collect(&staging->work, rest);
        if (!work_has_failed(&staging->work) &&
            (claim_shards(staging, &err) < 0 || write_slices(staging, slices, &err) < 0))
            work_fail(&staging->work, &err);

        struct tally own = own_tally(staging), all;
        bool waits_for_others = queue_is_claiming(&staging->queue) ||
                                own.finished > staging->published ||
                                staging->claiming == staging->opened;
        rest = waits_for_others && !staging->work.shards ? eager_nap : nap;
        if (rounds_poll(&staging->rounds, &own, &all)) {
            if (all.failed)
                return;
            follow_round(staging, &all);
            progress_update(&staging->progress, all.samples);
            rest = 0;
        }
    }
}

/* Counts the spans, and returns their samples. */
static int64_t survey(struct staging *staging, struct bad_files *bad_files)
{
    const struct schedule *schedule = &staging->output->schedule;
    int64_t samples = 0;
    for (int64_t segment = 0; segment < schedule_segments(schedule); segment++) {
        if (staging->output->published.data[segment])
            continue;
        struct segment_place place = schedule_place(schedule, segment);
        if (staging->spans++ == 0)
            bad_files->epoch_to_name = place.epoch;
        samples += place.samples;
    }
    return samples;
}

int staging_run(const struct rank *rank, const struct output *output, struct bad_files *bad_files,
                struct rank_record *record, struct prong_error *err)
{
    const struct job *job = rank->job;
    struct staging staging = {rank,
                              output,
                              record,
                              {job->output_path, &job->store, job->batch_size, output->deferred},
                              .is_root = comm_rank(rank->comm) == 0};
    int64_t samples = survey(&staging, bad_files);
    if (queue_begin(&staging.queue, rank->comm, err) < 0)
        return -1;
    rounds_begin(&staging.rounds, rank->comm);
    work_begin(&staging.work);
    staging.read_ahead = read_ahead_start(rank);
    staging.workers =
        workers_start(&(struct crew){rank, &staging.work, bad_files, staging.read_ahead}, err);
    if (!staging.workers)
        work_fail(&staging.work, err);

    progress_begin(&staging.progress, "samples", samples, staging.is_root);
    stage(&staging);
    record->staging_seconds = clock_now() - staging.progress.start;
    progress_end(&staging.progress);

    record->workers = workers_stop(staging.workers);
    read_ahead_stop(staging.read_ahead);
    *err = staging.work.error;
    int result = agree(rank->comm, staging.work.failed ? -1 : 0, err);
    for (; staging.closed < staging.opened; staging.closed++)
        segment_abandon(span_at(&staging, staging.closed)->segment);
    work_end(&staging.work);
    rounds_end(&staging.rounds);
    queue_end(&staging.queue);
    return result;
}
