#include "src/engine/feeder.h"

#include "src/base/clock.h"
#include "src/engine/batch_check.h"
#include "src/engine/downloads.h"
#include "src/engine/gpu_sample.h"
#include "src/engine/item_samples.h"
#include "src/engine/trace.h"

#include <stdlib.h>
#include <string.h>

struct running_batch {
    struct chunk *chunk;
    enum batch_target target;
    double submitted_at;
    struct buffer takes_new_path; /* a flag for each sample */
};

struct feeder {
    struct worker *worker;
    const struct engine_config *config;
    struct accelerator *accelerator;
    struct gpu_context *context;
    struct worker_seconds *seconds;
    double time; /* up to which `seconds` is counted */

    struct sample_range taken; /* taken, and not yet in a batch */
    struct free_list free_list;
    struct chunk chunks[CONTEXT_BUFFERS];
    struct buffer image_sizes; /* of the chunks */
    struct chunk *spare;       /* off the free list, and unused */
    /* Batch n runs on stream n % CONTEXT_STREAMS. */
    int64_t submitted, collected;
    struct running_batch running[CONTEXT_STREAMS];
    struct batch_check check;
};

struct feeder *feeder_create(struct worker *worker, struct prong_error *err)
{
    struct feeder *feeder = malloc(sizeof *feeder);
    if (!feeder) {
        (void)fail_memory(err);
        return NULL;
    }
    const struct engine_config *config = &worker->context->config;
    *feeder = (struct feeder){.worker = worker,
                              .config = config,
                              .accelerator = config->accelerator,
                              .context = &config->accelerator->contexts[worker->index],
                              .seconds = &worker->seconds,
                              .free_list = {.is_shared = true},
                              .check = {.worker = worker, .paths = config->check->paths}};
    size_t samples = (size_t)config->accelerator->batch_samples;
    if (buffer_reserve(&feeder->image_sizes, CONTEXT_BUFFERS * samples * sizeof(struct extent),
                       err) < 0) {
        feeder_destroy(feeder);
        return NULL;
    }
    for (size_t i = 0; i < CONTEXT_BUFFERS; i++) {
        feeder->chunks[i] =
            (struct chunk){.image_sizes = (struct extent *)feeder->image_sizes.data + i * samples,
                           .device = DEVICE_GPU,
                           .free_list = &feeder->free_list,
                           .next = feeder->free_list.first};
        feeder->free_list.first = &feeder->chunks[i];
    }
    for (int i = 0; i < CONTEXT_STREAMS; i++)
        if (buffer_reserve(&feeder->running[i].takes_new_path, samples, err) < 0) {
            feeder_destroy(feeder);
            return NULL;
        }
    return feeder;
}

static struct context_stream *stream_of(const struct feeder *feeder, int64_t batch)
{
    return &feeder->context->streams[batch % CONTEXT_STREAMS];
}

void feeder_drain(struct feeder *feeder)
{
    for (; feeder && feeder->collected < feeder->submitted; feeder->collected++) {
        activity_short("waiting for the accelerator at", feeder->accelerator->device.bus_id);
        feeder->accelerator->backend->drain(stream_of(feeder, feeder->collected)->stream);
    }
}

void feeder_destroy(struct feeder *feeder)
{
    if (!feeder)
        return;
    for (int i = 0; i < CONTEXT_STREAMS; i++)
        buffer_free(&feeder->running[i].takes_new_path);
    buffer_free(&feeder->image_sizes);
    batch_check_free(&feeder->check);
    free(feeder);
}

static void add_elapsed(struct feeder *feeder, double *total)
{
    double start = feeder->time;
    feeder->time = clock_now();
    *total += feeder->time - start;
}

static void disable_device(struct feeder *feeder, const struct prong_error *why)
{
    cross_check_disable(feeder->config->check, feeder->accelerator, why);
}

/* Adds the chosen sample, and counts the CPU's part of it as what it is. Returns as `batch_add`. */
static int add_sample(struct sampler *sampler, struct batch_builder *builder,
                      struct prong_error *err)
{
    struct renderer *renderer = &sampler->renderer;
    struct tiled_source *tiled = &sampler->reader.tiled;
    double resized = batch_resize_seconds(builder);
    int added = gpu_sample_add(sampler, builder, err);
    if (added < 0)
        return -1;
    if (tiled_crop_confirm(&tiled->crop, renderer->kernels, err) < 0)
        return sampler_add_path(sampler, err);
    bool decodes = added && sampler->source && builder->last_input == INPUT_PIXELS;
    renderer_add_time(renderer, decodes ? WORK_DECODE : WORK_READ);
    resized = batch_resize_seconds(builder) - resized;
    renderer->seconds[WORK_DECODE] -= resized;
    renderer->seconds[STAGE_PASS] += resized;
    return added;
}

/* Adds as many of the taken samples as fit. The spare chunk will be theirs. */
static int fill_batch(struct feeder *feeder, struct batch_builder *builder, uint8_t *takes_new_path,
                      struct prong_error *err)
{
    struct sampler *sampler = feeder->worker->sampler;
    struct sample_range range = feeder->taken;
    struct work_item *item = range.item;
    long sleeps = clock_thread_sleeps();
    batch_begin(builder, item->gpu_fence ? item_destination(feeder->config, range) : NULL);
    dataset_begin_reads(&sampler->reader);
    for (int64_t i = range.first; i < range.first + range.count; i++) {
        int added = item_choose(sampler, item, i, err) < 0 ? -1 : add_sample(sampler, builder, err);
        if (added < 0)
            return -1;
        if (!added)
            break;
        if (item_report_choice(feeder->config, item, i, sampler, err) < 0)
            return -1;
        item->metadata[i] = sampler->metadata;
        feeder->spare->image_sizes[i - range.first] = sampler->input.image;
        takes_new_path[i - range.first] = batch_check_is_new_path(&feeder->check, builder);
    }
    read_ahead_notice_waits(feeder->worker->context->read_ahead, sleeps);
    return dataset_end_reads(&sampler->reader, err);
}

/* Whether a write of these samples would wait for the caller's stream. A feeder does not upload
 * such samples while it has a batch running: the caller may need that batch to keep its stream
 * busy. */
static bool waits_for_caller(const struct feeder *feeder, struct sample_range range)
{
    const struct gpu_fence *fence = range.count ? range.item->gpu_fence : NULL;
    return fence && feeder->accelerator->backend->fence_is_pending(fence);
}

static enum feeder_outcome collect_batch(struct feeder *feeder, struct sample_range *for_cpu,
                                         struct prong_error *err);

/* Sets the batch's target, and where its chunk is downloaded to. */
static int place_batch(struct feeder *feeder, struct running_batch *batch, struct prong_error *err)
{
    const struct engine_hooks *hooks = &feeder->config->hooks;
    struct chunk *chunk = batch->chunk;
    chunk->images = NULL;
    if (hooks->place_download) {
        add_elapsed(feeder, &feeder->seconds->busy);
        if (hooks->place_download(hooks->context, chunk->range, &chunk->images, err) < 0)
            return -1;
        add_elapsed(feeder, &feeder->seconds->writing);
    }
    chunk->is_in_place = chunk->images != NULL;
    batch->target = chunk->range.item->gpu_fence ? TARGET_GPU
                    : chunk->is_in_place         ? TARGET_IN_PLACE
                                                 : TARGET_BUFFER;
    if (batch->target == TARGET_BUFFER)
        chunk->images = feeder->context->downloads[chunk - feeder->chunks];
    return 0;
}

static enum feeder_outcome submit_batch(struct feeder *feeder, struct sample_range *for_cpu,
                                        struct prong_error *err)
{
    struct context_stream *stream = stream_of(feeder, feeder->submitted);
    struct running_batch *batch = &feeder->running[feeder->submitted % CONTEXT_STREAMS];
    const struct gpu_fence *fence = feeder->taken.item->gpu_fence;
    double start = clock_now();
    struct prong_error why;
    if (!fence && accelerator_pin_downloads(feeder->accelerator, feeder->context, &why) < 0) {
        disable_device(feeder, &why);
        return FEEDER_ADVANCED;
    }
    if (fill_batch(feeder, &stream->builder, batch->takes_new_path.data, err) < 0)
        return FEEDER_FAILED;
    if (stream->builder.samples == 0) { /* this one is too large */
        if (feeder->submitted > feeder->collected && waits_for_caller(feeder, feeder->taken))
            return collect_batch(feeder, for_cpu, err);
        *for_cpu = sample_range_split(&feeder->taken, 1);
        return FEEDER_NEEDS_CPU;
    }
    batch->chunk = feeder->spare;
    feeder->spare = NULL;
    batch->chunk->range = sample_range_split(&feeder->taken, stream->builder.samples);
    if (place_batch(feeder, batch, err) < 0)
        return FEEDER_FAILED;
    batch->submitted_at = clock_now();
    feeder->submitted++;

    activity_short("giving a batch to the accelerator at", feeder->accelerator->device.bus_id);
    struct gpu_command_list commands = batch_finish(&stream->builder, batch->chunk->images);
    commands.after = fence;
    if (feeder->accelerator->backend->submit(stream->stream, &commands, &why) < 0)
        disable_device(feeder, &why);
    trace_note(TRACE_FEED, start, stream->builder.samples, NULL);
    return FEEDER_ADVANCED;
}

static int hand_over(struct feeder *feeder, const struct running_batch *batch,
                     struct prong_error *err)
{
    struct gpu_counts *counts = &feeder->seconds->gpu;
    counts->batches++;
    counts->downloaded_in_place += batch->chunk->is_in_place ? batch->chunk->range.count : 0;
    if (batch->target == TARGET_GPU && !feeder->config->pipeline->store.has_objects)
        return item_finish_chunk(feeder->config, batch->chunk, true, err);
    return downloads_add(feeder->worker, batch->chunk, err);
}

static enum feeder_outcome collect_batch(struct feeder *feeder, struct sample_range *for_cpu,
                                         struct prong_error *err)
{
    struct accelerator *accelerator = feeder->accelerator;
    const struct running_batch *batch = &feeder->running[feeder->collected % CONTEXT_STREAMS];
    const struct context_stream *stream = stream_of(feeder, feeder->collected);
    struct gpu_seconds device_seconds = {0};
    struct prong_error why;
    activity_short("waiting for the accelerator at", accelerator->device.bus_id);
    if (!accelerator->failed &&
        accelerator->backend->finish(stream->stream, &device_seconds, &why) < 0)
        disable_device(feeder, &why);
    feeder->seconds->accelerator += accelerator_count_busy(
        accelerator, batch->submitted_at, batch->submitted_at + device_seconds.total);
    trace_note(TRACE_WAIT_FOR_ACCELERATOR, feeder->time, 0, NULL);
    feeder->time = clock_now(); /* it may have slept */
    struct made_batch made = {.chunk = batch->chunk,
                              .target = batch->target,
                              .kernels = batch_kernels(&stream->builder),
                              .takes_new_path = batch->takes_new_path.data};
    int is_good = batch_check_run(&feeder->check, &made, err);
    if (is_good < 0)
        return FEEDER_FAILED;
    feeder->collected++;
    if (is_good)
        return hand_over(feeder, batch, err) < 0 ? FEEDER_FAILED : FEEDER_ADVANCED;
    /* The device must not write over what the CPU puts there, nor after that has been published. A
     * buffer is simply never used again. */
    activity_short("waiting for the accelerator at", accelerator->device.bus_id);
    if (batch->target != TARGET_BUFFER)
        accelerator->backend->drain(stream->stream);
    *for_cpu = batch->chunk->range;
    return FEEDER_NEEDS_CPU;
}

/* For a feeder whose streams are all busy. If its newest batch still waits for the caller, later
 * samples would too, so it takes none. */
static bool take_for_cpu(struct feeder *feeder, struct sample_range *for_cpu)
{
    const struct engine_config *config = feeder->config;
    const struct chunk *newest = feeder->running[(feeder->submitted - 1) % CONTEXT_STREAMS].chunk;
    if (!feeder->taken.count && !waits_for_caller(feeder, newest->range))
        work_take(config->queue, &feeder->taken, config->chunk_samples, false);
    if (!feeder->taken.count || waits_for_caller(feeder, feeder->taken))
        return false;
    *for_cpu = sample_range_split(&feeder->taken, config->chunk_samples);
    return true;
}

/* Gets a buffer and samples for the next batch, and returns whether it has both. */
static bool prepare_batch(struct feeder *feeder, bool wait)
{
    const struct engine_config *config = feeder->config;
    const struct accelerator *accelerator = feeder->accelerator;
    bool others_take = !config->spares_cores && config->threads > accelerator->context_count;
    if (!feeder->spare)
        feeder->spare = work_get_chunk(config->queue, &feeder->free_list, wait);
    trace_note(TRACE_WAIT_FOR_WRITER, feeder->time, 0, NULL);
    add_elapsed(feeder, &feeder->seconds->waiting_for_writer);
    if (feeder->spare && !feeder->taken.count)
        (others_take ? work_take_batch : work_take)(config->queue, &feeder->taken,
                                                    accelerator->batch_samples, wait);
    trace_note(TRACE_WAIT_FOR_SHARD, feeder->time, 0, NULL);
    add_elapsed(feeder, &feeder->seconds->waiting_for_shards);
    return feeder->spare && feeder->taken.count;
}

/* A feeder keeps its streams busy first, then finishes downloads, and last makes samples on the
 * CPU. It does not wait for a buffer or for work while it could collect a batch or finish a
 * download: those may be what the others wait for. */
static enum feeder_outcome advance(struct feeder *feeder, struct sample_range *for_cpu,
                                   struct prong_error *err)
{
    const struct accelerator *accelerator = feeder->accelerator;
    const struct work_queue *queue = feeder->config->queue;
    int64_t running = feeder->submitted - feeder->collected;
    if (running && (accelerator->failed || !accelerator->backend->is_running(
                                               stream_of(feeder, feeder->collected)->stream)))
        return collect_batch(feeder, for_cpu, err);
    if (accelerator->failed) {
        *for_cpu = sample_range_split(&feeder->taken, feeder->taken.count);
        return for_cpu->count ? FEEDER_NEEDS_CPU : FEEDER_ENDED;
    }
    if (running < CONTEXT_STREAMS && prepare_batch(feeder, !running && !queue->downloads) &&
        !accelerator->failed)
        return submit_batch(feeder, for_cpu, err);
    int finished = downloads_finish_some(feeder->worker, err);
    if (finished) {
        feeder->time = clock_now();
        return finished < 0 ? FEEDER_FAILED : FEEDER_ADVANCED;
    }
    if (running == CONTEXT_STREAMS && !feeder->config->spares_cores &&
        take_for_cpu(feeder, for_cpu))
        return FEEDER_NEEDS_CPU;
    if (running)
        return collect_batch(feeder, for_cpu, err);
    return queue->stopping ? FEEDER_ENDED : FEEDER_ADVANCED;
}

enum feeder_outcome feeder_advance(struct feeder *feeder, struct sample_range *for_cpu,
                                   struct prong_error *err)
{
    feeder->time = clock_now();
    enum feeder_outcome outcome = advance(feeder, for_cpu, err);
    add_elapsed(feeder, &feeder->seconds->busy);
    return outcome;
}
