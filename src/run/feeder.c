#include "src/run/feeder.h"

#include "src/base/activity.h"
#include "src/base/clock.h"
#include "src/run/trace.h"

#include <stdlib.h>

/* One sample of a feeder's first batch, and of one in this many after it, is also made on the CPU.
 * A compiler or a card that gives other bytes must not go on unnoticed. */
enum { SPOT_CHECK_PERIOD = 64 };

struct feeder {
    const struct crew *crew;
    struct accelerator *accelerator;
    struct station *station;
    struct sampler *sampler;
    int64_t cpu_samples;
    struct worker_seconds *seconds;
    double time; /* up to which `seconds` is counted */

    struct portion in_hand; /* taken, and not yet in a batch */
    struct shelf shelf;
    struct slice slices[STATION_TRAYS];
    struct slice *spare; /* off the shelf, and unused */
    /* Batch n runs on lane n % STATION_LANES. */
    int64_t submitted, collected;
    struct slice *running[STATION_LANES];
    double submitted_at[STATION_LANES];
    struct buffer spot_sample;
};

struct feeder *feeder_create(const struct crew *crew, struct station *station,
                             struct sampler *sampler, int64_t cpu_samples,
                             struct worker_seconds *seconds)
{
    struct feeder *feeder = malloc(sizeof *feeder);
    if (!feeder)
        return NULL;
    *feeder =
        (struct feeder){crew, crew->rank->accelerator, station, sampler, cpu_samples, seconds};
    for (int i = 0; i < STATION_TRAYS; i++) {
        feeder->slices[i] = (struct slice){.images = station->trays[i],
                                           .device = DEVICE_GPU,
                                           .home = &feeder->shelf,
                                           .next = feeder->shelf.free};
        feeder->shelf.free = &feeder->slices[i];
    }
    return feeder;
}

void feeder_destroy(struct feeder *feeder)
{
    if (feeder)
        buffer_free(&feeder->spot_sample);
    free(feeder);
}

static void charge(struct feeder *feeder, double *account)
{
    double start = feeder->time;
    feeder->time = clock_now();
    *account += feeder->time - start;
}

/* A GPU's errors last as long as the process, so the device is not tried again. */
static void give_up_device(struct feeder *feeder, const struct prong_error *why)
{
    struct accelerator *accelerator = feeder->accelerator;
    if (atomic_exchange(&accelerator->failed, true))
        return;
    accelerator->failure = *why;
    log_warning(feeder->crew->rank->log,
                "rank %d: the accelerator at %s failed (%s); the CPU redoes its batches and makes "
                "the rest",
                feeder->crew->rank->number, accelerator->device.bus_id, why->text);
}

static bool take_portion(struct feeder *feeder, struct portion *portion, int64_t most, bool wait)
{
    struct slice taken;
    if (!work_take(feeder->crew->work, &taken, most, wait))
        return false;
    *portion = (struct portion){taken.shard, taken.first, taken.count};
    return true;
}

struct portion portion_split(struct portion *portion, int64_t count)
{
    struct portion front = *portion;
    front.count = MIN(count, portion->count);
    portion->first += front.count;
    portion->count -= front.count;
    return front;
}

/* Adds as many of the samples in hand as fit. */
static int fill_draft(struct feeder *feeder, struct draft *draft, struct prong_error *err)
{
    struct sampler *sampler = feeder->sampler;
    struct portion portion = feeder->in_hand;
    struct shard *shard = portion.shard;
    long mark = clock_thread_sleeps();
    draft_begin(draft);
    for (int64_t i = portion.first; i < portion.first + portion.count; i++) {
        if (crew_choose(sampler, shard, i, err) < 0)
            return -1;
        int added = draft_add(draft, sampler->source, &sampler->reader.tiled, &sampler->plan, err);
        if (added < 0)
            return sampler_blame(sampler, err);
        if (!added)
            break;
        if (bad_files_note_sample(feeder->crew->bad_files, sampler, err) < 0)
            return -1;
        shard->facts[i] = sampler->facts;
    }
    read_ahead_notice_waits(feeder->crew->read_ahead, mark);
    return 0;
}

static enum feeder_outcome submit_batch(struct feeder *feeder, struct portion *for_cpu,
                                        struct prong_error *err)
{
    struct station_lane *lane = &feeder->station->lanes[feeder->submitted % STATION_LANES];
    double start = clock_now();
    if (fill_draft(feeder, &lane->draft, err) < 0)
        return FEEDER_FAILED;
    if (lane->draft.samples == 0) { /* this one is too large */
        *for_cpu = portion_split(&feeder->in_hand, 1);
        return FEEDER_NEEDS_CPU;
    }
    struct portion batch = portion_split(&feeder->in_hand, lane->draft.samples);
    struct slice *slice = feeder->spare;
    feeder->spare = NULL;
    slice->shard = batch.shard;
    slice->first = batch.first;
    slice->count = batch.count;
    feeder->submitted_at[feeder->submitted % STATION_LANES] = clock_now();
    feeder->running[feeder->submitted++ % STATION_LANES] = slice;

    struct prong_error why;
    activity_step("giving a batch to the accelerator at", feeder->accelerator->device.bus_id);
    struct gpu_order order = draft_finish(&lane->draft, slice->images);
    if (feeder->accelerator->backend->submit(lane->lane, &order, &why) < 0)
        give_up_device(feeder, &why);
    trace_note(TRACE_FEED, start, batch.count, NULL);
    return FEEDER_ADVANCED;
}

static int spot_check(struct feeder *feeder, const struct slice *slice, struct prong_error *err)
{
    struct sampler *sampler = feeder->sampler;
    const struct shard *shard = slice->shard;
    int64_t i = slice->first + feeder->collected / SPOT_CHECK_PERIOD % slice->count;
    int64_t position = shard->first_position + i;
    if (buffer_reserve(&feeder->spot_sample, sampler->job->store.sample_bytes, err) < 0 ||
        crew_choose(sampler, shard, i, err) < 0 ||
        sampler_render(sampler, feeder->spot_sample.data, err) < 0)
        return -1;
    if (sampler->facts.image_hash != shard->facts[i].image_hash) {
        struct prong_error why;
        error_set(&why, false, "its bytes differ from the CPU's at position %lld of epoch %lld",
                  (long long)position, (long long)shard->epoch);
        give_up_device(feeder, &why);
    }
    return 0;
}

static int check_batch(struct feeder *feeder, const struct slice *slice, struct prong_error *err)
{
    const struct rank *rank = feeder->crew->rank;
    size_t sample_bytes = rank->job->store.sample_bytes;
    for (int64_t i = 0; i < slice->count; i++)
        slice->shard->facts[slice->first + i].image_hash =
            rank->kernels.hash(slice->images + (size_t)i * sample_bytes, sample_bytes);
    return feeder->collected % SPOT_CHECK_PERIOD == 0 ? spot_check(feeder, slice, err) : 0;
}

static struct gpu_lane *oldest_lane(const struct feeder *feeder)
{
    return feeder->station->lanes[feeder->collected % STATION_LANES].lane;
}

/* After a failure the slice is never used again, as the device may still write to it. */
static enum feeder_outcome collect_batch(struct feeder *feeder, struct portion *for_cpu,
                                         struct prong_error *err)
{
    struct accelerator *accelerator = feeder->accelerator;
    struct slice *slice = feeder->running[feeder->collected % STATION_LANES];
    struct gpu_seconds device_seconds = {0};
    struct prong_error why;
    activity_step("waiting for the accelerator at", accelerator->device.bus_id);
    if (!accelerator->failed &&
        accelerator->backend->finish(oldest_lane(feeder), &device_seconds, &why) < 0)
        give_up_device(feeder, &why);
    double start = feeder->submitted_at[feeder->collected % STATION_LANES];
    feeder->seconds->accelerator +=
        accelerator_count_busy(accelerator, start, start + device_seconds.total);
    trace_note(TRACE_WAIT_FOR_ACCELERATOR, feeder->time, 0, NULL);
    feeder->time = clock_now(); /* it may have slept */
    if (!accelerator->failed && check_batch(feeder, slice, err) < 0)
        return FEEDER_FAILED;
    feeder->collected++;
    if (accelerator->failed) {
        *for_cpu = (struct portion){slice->shard, slice->first, slice->count};
        return FEEDER_NEEDS_CPU;
    }
    work_deliver(feeder->crew->work, slice);
    return FEEDER_ADVANCED;
}

/* Reading a sample for the device costs a small part of making it, so the CPU makes samples only
 * while both lanes are busy. Nothing here waits for the writer or for a shard while a batch is
 * running: those may be waiting for that batch. */
static enum feeder_outcome advance(struct feeder *feeder, struct portion *for_cpu,
                                   struct prong_error *err)
{
    const struct accelerator *accelerator = feeder->accelerator;
    int64_t running = feeder->submitted - feeder->collected;
    if (running && (accelerator->failed || !accelerator->backend->is_running(oldest_lane(feeder))))
        return collect_batch(feeder, for_cpu, err);
    if (accelerator->failed) {
        *for_cpu = portion_split(&feeder->in_hand, feeder->in_hand.count);
        return for_cpu->count ? FEEDER_NEEDS_CPU : FEEDER_ENDED;
    }
    if (running == STATION_LANES) {
        *for_cpu = portion_split(&feeder->in_hand, feeder->cpu_samples);
        return for_cpu->count || take_portion(feeder, for_cpu, feeder->cpu_samples, false)
                   ? FEEDER_NEEDS_CPU
                   : collect_batch(feeder, for_cpu, err);
    }

    if (!feeder->spare)
        feeder->spare = work_get_slice(feeder->crew->work, &feeder->shelf, !running);
    trace_note(TRACE_WAIT_FOR_WRITER, feeder->time, 0, NULL);
    charge(feeder, &feeder->seconds->waiting_for_writer);
    if (feeder->spare && !feeder->in_hand.count)
        take_portion(feeder, &feeder->in_hand, accelerator->batch_samples, !running);
    trace_note(TRACE_WAIT_FOR_SHARD, feeder->time, 0, NULL);
    charge(feeder, &feeder->seconds->waiting_for_shards);
    if (feeder->spare && feeder->in_hand.count)
        return submit_batch(feeder, for_cpu, err);
    return running ? collect_batch(feeder, for_cpu, err) : FEEDER_ENDED;
}

enum feeder_outcome feeder_advance(struct feeder *feeder, struct portion *for_cpu,
                                   struct prong_error *err)
{
    feeder->time = clock_now();
    enum feeder_outcome outcome = advance(feeder, for_cpu, err);
    charge(feeder, &feeder->seconds->busy);
    return outcome;
}
