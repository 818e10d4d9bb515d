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
    struct gpu_context *context;
    struct sampler *sampler;
    int64_t cpu_samples;
    struct worker_seconds *seconds;
    double time; /* up to which `seconds` is counted */

    struct portion in_hand; /* taken, and not yet in a batch */
    struct free_list free_list;
    struct chunk chunks[CONTEXT_BUFFERS];
    struct chunk *spare; /* off the free list, and unused */
    /* Batch n runs on stream n % CONTEXT_STREAMS. */
    int64_t submitted, collected;
    struct chunk *running[CONTEXT_STREAMS];
    double submitted_at[CONTEXT_STREAMS];
    struct buffer spot_sample;
};

struct feeder *feeder_create(const struct crew *crew, struct gpu_context *context,
                             struct sampler *sampler, int64_t cpu_samples,
                             struct worker_seconds *seconds)
{
    struct feeder *feeder = malloc(sizeof *feeder);
    if (!feeder)
        return NULL;
    *feeder = (struct feeder){.crew = crew,
                              .accelerator = crew->rank->accelerator,
                              .context = context,
                              .sampler = sampler,
                              .cpu_samples = cpu_samples,
                              .seconds = seconds};
    for (int i = 0; i < CONTEXT_BUFFERS; i++) {
        feeder->chunks[i] = (struct chunk){.images = context->downloads[i],
                                           .device = DEVICE_GPU,
                                           .home = &feeder->free_list,
                                           .next = feeder->free_list.free};
        feeder->free_list.free = &feeder->chunks[i];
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

static bool take_portion(struct feeder *feeder, struct portion *portion, int64_t max, bool wait)
{
    struct chunk taken;
    if (!work_take(feeder->crew->work, &taken, max, wait))
        return false;
    *portion = (struct portion){.shard = taken.shard, .first = taken.first, .count = taken.count};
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
static int fill_batch(struct feeder *feeder, struct batch_builder *builder, struct prong_error *err)
{
    struct sampler *sampler = feeder->sampler;
    struct portion portion = feeder->in_hand;
    struct shard *shard = portion.shard;
    long mark = clock_thread_sleeps();
    batch_begin(builder);
    for (int64_t i = portion.first; i < portion.first + portion.count; i++) {
        if (crew_choose(sampler, shard, i, err) < 0)
            return -1;
        int added =
            batch_add(builder, sampler->source, &sampler->reader.tiled, &sampler->plan, err);
        if (added < 0)
            return sampler_add_path(sampler, err);
        if (!added)
            break;
        if (bad_files_note_sample(feeder->crew->bad_files, sampler, err) < 0)
            return -1;
        shard->metadata[i] = sampler->metadata;
    }
    read_ahead_notice_waits(feeder->crew->read_ahead, mark);
    return 0;
}

static enum feeder_outcome submit_batch(struct feeder *feeder, struct portion *for_cpu,
                                        struct prong_error *err)
{
    struct context_stream *stream = &feeder->context->streams[feeder->submitted % CONTEXT_STREAMS];
    double start = clock_now();
    if (fill_batch(feeder, &stream->builder, err) < 0)
        return FEEDER_FAILED;
    if (stream->builder.samples == 0) { /* this one is too large */
        *for_cpu = portion_split(&feeder->in_hand, 1);
        return FEEDER_NEEDS_CPU;
    }
    struct portion batch = portion_split(&feeder->in_hand, stream->builder.samples);
    struct chunk *chunk = feeder->spare;
    feeder->spare = NULL;
    chunk->shard = batch.shard;
    chunk->first = batch.first;
    chunk->count = batch.count;
    feeder->submitted_at[feeder->submitted % CONTEXT_STREAMS] = clock_now();
    feeder->running[feeder->submitted++ % CONTEXT_STREAMS] = chunk;

    struct prong_error why;
    activity_short("giving a batch to the accelerator at", feeder->accelerator->device.bus_id);
    struct gpu_command_list commands = batch_finish(&stream->builder, chunk->images);
    if (feeder->accelerator->backend->submit(stream->stream, &commands, &why) < 0)
        give_up_device(feeder, &why);
    trace_note(TRACE_FEED, start, batch.count, NULL);
    return FEEDER_ADVANCED;
}

static int spot_check(struct feeder *feeder, const struct chunk *chunk, struct prong_error *err)
{
    struct sampler *sampler = feeder->sampler;
    const struct shard *shard = chunk->shard;
    int64_t i = chunk->first + feeder->collected / SPOT_CHECK_PERIOD % chunk->count;
    int64_t position = shard->first_position + i;
    if (buffer_reserve(&feeder->spot_sample, sampler->job->store.sample_bytes, err) < 0 ||
        crew_choose(sampler, shard, i, err) < 0 ||
        sampler_render(sampler, feeder->spot_sample.data, err) < 0)
        return -1;
    if (sampler->metadata.image_hash != shard->metadata[i].image_hash) {
        struct prong_error why;
        error_set(&why, PRONG_ERROR_OTHER,
                  "its bytes differ from the CPU's at position %lld of epoch %lld",
                  (long long)position, (long long)shard->epoch);
        give_up_device(feeder, &why);
    }
    return 0;
}

static int check_batch(struct feeder *feeder, const struct chunk *chunk, struct prong_error *err)
{
    const struct rank *rank = feeder->crew->rank;
    size_t sample_bytes = rank->job->store.sample_bytes;
    for (int64_t i = 0; i < chunk->count; i++)
        chunk->shard->metadata[chunk->first + i].image_hash =
            rank->kernels.hash(chunk->images + (size_t)i * sample_bytes, sample_bytes);
    return feeder->collected % SPOT_CHECK_PERIOD == 0 ? spot_check(feeder, chunk, err) : 0;
}

static struct gpu_stream *oldest_stream(const struct feeder *feeder)
{
    return feeder->context->streams[feeder->collected % CONTEXT_STREAMS].stream;
}

/* After a failure the chunk is never used again, as the device may still write to it. */
static enum feeder_outcome collect_batch(struct feeder *feeder, struct portion *for_cpu,
                                         struct prong_error *err)
{
    struct accelerator *accelerator = feeder->accelerator;
    struct chunk *chunk = feeder->running[feeder->collected % CONTEXT_STREAMS];
    struct gpu_seconds device_seconds = {0};
    struct prong_error why;
    activity_short("waiting for the accelerator at", accelerator->device.bus_id);
    if (!accelerator->failed &&
        accelerator->backend->finish(oldest_stream(feeder), &device_seconds, &why) < 0)
        give_up_device(feeder, &why);
    double start = feeder->submitted_at[feeder->collected % CONTEXT_STREAMS];
    feeder->seconds->accelerator +=
        accelerator_count_busy(accelerator, start, start + device_seconds.total);
    trace_note(TRACE_WAIT_FOR_ACCELERATOR, feeder->time, 0, NULL);
    feeder->time = clock_now(); /* it may have slept */
    if (!accelerator->failed && check_batch(feeder, chunk, err) < 0)
        return FEEDER_FAILED;
    feeder->collected++;
    if (accelerator->failed) {
        *for_cpu =
            (struct portion){.shard = chunk->shard, .first = chunk->first, .count = chunk->count};
        return FEEDER_NEEDS_CPU;
    }
    work_deliver(feeder->crew->work, chunk);
    return FEEDER_ADVANCED;
}

/* Reading a sample for the device costs a small part of making it, so the CPU makes samples only
 * while both streams are busy. Nothing here waits for the writer or for a shard while a batch is
 * running: those may be waiting for that batch. */
static enum feeder_outcome advance(struct feeder *feeder, struct portion *for_cpu,
                                   struct prong_error *err)
{
    const struct accelerator *accelerator = feeder->accelerator;
    int64_t running = feeder->submitted - feeder->collected;
    if (running &&
        (accelerator->failed || !accelerator->backend->is_running(oldest_stream(feeder))))
        return collect_batch(feeder, for_cpu, err);
    if (accelerator->failed) {
        *for_cpu = portion_split(&feeder->in_hand, feeder->in_hand.count);
        return for_cpu->count ? FEEDER_NEEDS_CPU : FEEDER_ENDED;
    }
    if (running == CONTEXT_STREAMS) {
        *for_cpu = portion_split(&feeder->in_hand, feeder->cpu_samples);
        return for_cpu->count || take_portion(feeder, for_cpu, feeder->cpu_samples, false)
                   ? FEEDER_NEEDS_CPU
                   : collect_batch(feeder, for_cpu, err);
    }

    if (!feeder->spare)
        feeder->spare = work_get_chunk(feeder->crew->work, &feeder->free_list, !running);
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
