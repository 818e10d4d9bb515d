#include "src/engine/worker.h"

#include "src/base/clock.h"
#include "src/base/thread.h"
#include "src/engine/downloads.h"
#include "src/engine/feeder.h"
#include "src/engine/item_samples.h"
#include "src/engine/job_accelerator.h"
#include "src/engine/trace.h"

enum { FEW_SAMPLES = 16, RARE_SAMPLE_PERIOD = 1024 };

/* Touches the memory here, which places it near this thread's core and keeps its use flat. Where
 * sizes vary, most of it may never be needed. */
static int allocate_chunks(struct worker *worker, struct prong_error *err)
{
    const struct worker_context *context = worker->context;
    const struct engine_config *config = &context->config;
    size_t each = ROUND_UP((size_t)config->chunk_samples * config->pipeline->store.sample_bytes,
                           BUFFER_ALIGNMENT);
    bool needs_buffers = config->delivers_chunks || config->hooks.write_chunk;
    worker->free_list.is_shared = config->delivers_chunks;
    size_t bytes = each * (size_t)context->chunks_each;
    if (needs_buffers &&
        (config->pipeline->store.sizes_vary ? buffer_reserve(&worker->images, bytes, err)
                                            : buffer_append(&worker->images, NULL, bytes, err)) < 0)
        return -1;
    for (int i = 0; i < context->chunks_each; i++) {
        worker->chunks[i] =
            (struct chunk){.images = needs_buffers ? worker->images.data + each * (size_t)i : NULL,
                           .device = DEVICE_CPU,
                           .free_list = &worker->free_list,
                           .next = worker->free_list.first};
        worker->free_list.first = &worker->chunks[i];
    }
    return 0;
}

/* Renders into the slots at `out` or, if that is NULL, into `places`. */
static int render_range(struct worker *worker, struct sample_range range, uint8_t *out,
                        struct sample_places places, struct prong_error *err)
{
    const struct engine_config *config = &worker->context->config;
    const struct store *store = &config->pipeline->store;
    struct sampler *sampler = worker->sampler;
    long sleeps = clock_thread_sleeps();
    dataset_begin_reads(&sampler->reader);
    for (int64_t i = range.first; i < range.first + range.count; i++) {
        if (item_choose(sampler, range.item, i, err) < 0 ||
            item_report_choice(config, range.item, i, sampler, err) < 0 ||
            (out ? sampler_render(sampler, out, err)
                 : sampler_render_places(sampler, places, err)) < 0 ||
            item_keep_sample(range.item, i, sampler, err) < 0)
            return -1;
        if (out)
            out += store->sample_bytes;
        else
            places = store_places_after(store, places, 1);
    }
    read_ahead_notice_waits(worker->context->read_ahead, sleeps);
    return dataset_end_reads(&sampler->reader, err);
}

/* For a destination on the GPU. */
static int render_and_upload(struct worker *worker, struct sample_range range,
                             struct prong_error *err)
{
    const struct engine_config *config = &worker->context->config;
    struct destinations *destinations = &config->accelerator->destinations;
    uint8_t *buffer = destinations_buffer(destinations, worker->index, err);
    if (!buffer)
        return job_fail_with_gpu(err);
    while (range.count) {
        struct sample_range part = sample_range_split(&range, destinations->buffer_samples);
        if (render_range(worker, part, buffer, (struct sample_places){0}, err) < 0)
            return -1;
        if (destinations_upload(destinations, worker->index, item_destination(config, part),
                                part.count, part.item->gpu_fence, err) < 0)
            return job_fail_with_gpu(err);
    }
    return 0;
}

/* Returns the seconds since `*since`, and sets that to now. */
static double lap(double *since)
{
    double start = *since;
    *since = clock_now();
    return *since - start;
}

static double lap_waiting(enum trace_kind kind, double *since)
{
    trace_note(kind, *since, 0, NULL);
    return lap(since);
}

/* `time` is when the worker's seconds were last counted. */
static int make_chunk(struct worker *worker, struct chunk *chunk, double *time,
                      struct prong_error *err)
{
    const struct engine_config *config = &worker->context->config;
    const struct engine_hooks *hooks = &config->hooks;
    struct sample_seconds before = sampler_seconds(worker->sampler);
    const struct work_item *item = chunk->range.item;
    struct sample_places places = {0};
    if (hooks->place_range) {
        if (hooks->place_range(hooks->context, chunk->range, &places, err) < 0)
            return -1;
        worker->seconds.writing += lap(time);
    } else if (item->places) {
        places = store_places_after(&config->pipeline->store, *item->places, chunk->range.first);
    } else if (item->destination) {
        places.view[0] = item_destination(config, chunk->range);
    }
    uint8_t *in_place = places.view[0], *slots = in_place ? in_place : chunk->images;
    int made = item->gpu_fence
                   ? render_and_upload(worker, chunk->range, err)
                   : render_range(worker, chunk->range,
                                  places.view[1] || places.mask ? NULL : slots, places, err);
    if (made < 0)
        return -1;
    if (config->slowdown > 1)
        clock_sleep((clock_now() - *time) * (config->slowdown - 1));
    struct sample_seconds now = sampler_seconds(worker->sampler);
    struct sample_seconds parts = {.read = now.read - before.read,
                                   .decode = now.decode - before.decode,
                                   .ops = now.ops - before.ops};
    trace_note(TRACE_MAKE, *time, chunk->range.count, &parts);
    worker->seconds.busy += lap(time);
    int result = item_finish_chunk(config, chunk, in_place != NULL, err);
    double seconds = lap(time);
    /* After a delivery, this is time for which the writer has had the core. */
    worker->seconds.writing += hooks->write_chunk ? seconds : 0;
    return result;
}

static int64_t samples_to_take(const struct worker_context *context)
{
    const struct engine_config *config = &context->config;
    if (!context->shares_short_work)
        return config->chunk_samples;
    int64_t share = MAX(work_untaken(config->queue) / config->threads, 1);
    if (share > config->chunk_multiple)
        share -= share % config->chunk_multiple;
    return MIN(share, config->chunk_samples);
}

/* Finishes the accelerator's downloads first, as it may be waiting for their buffers. Returns 1
 * with samples to make, 0 if the queue is stopping, or -1. */
static int take_samples(struct worker *worker, struct sample_range *range, double *time,
                        struct prong_error *err)
{
    struct work_queue *queue = worker->context->config.queue;
    while (!queue->stopping) {
        int finished = downloads_finish_some(worker, err);
        if (finished < 0)
            return -1;
        if (finished) {
            lap(time);
            continue;
        }
        bool has_work = work_take(queue, range, samples_to_take(worker->context), true);
        worker->seconds.waiting_for_shards += lap_waiting(TRACE_WAIT_FOR_SHARD, time);
        if (has_work)
            return 1;
    }
    return 0;
}

/* A worker gets a free chunk before it takes samples, so that it never holds up any that another
 * could make. */
static int work_until_stopped(struct worker *worker, struct prong_error *err)
{
    const struct engine_config *config = &worker->context->config;
    double time = clock_now();
    for (struct chunk *chunk; (chunk = work_get_chunk(config->queue, &worker->free_list, true));) {
        worker->seconds.waiting_for_writer += lap_waiting(TRACE_WAIT_FOR_WRITER, &time);
        int taken = take_samples(worker, &chunk->range, &time, err);
        if (taken <= 0)
            return taken;
        if (make_chunk(worker, chunk, &time, err) < 0)
            return -1;
    }
    return 0;
}

/* Makes samples that the feeder has taken. */
static int make_range(struct worker *worker, struct sample_range range, struct prong_error *err)
{
    const struct engine_config *config = &worker->context->config;
    double time = clock_now();
    for (struct chunk *chunk;
         range.count && (chunk = work_get_chunk(config->queue, &worker->free_list, true));) {
        worker->seconds.waiting_for_writer += lap_waiting(TRACE_WAIT_FOR_WRITER, &time);
        chunk->range = sample_range_split(&range, config->chunk_samples);
        if (make_chunk(worker, chunk, &time, err) < 0)
            return -1;
    }
    return 0;
}

/* Spared cores are needed after all if more than a few images are too large for the device, since
 * each of those holds up a feeder for long. */
static bool needs_cores(const struct engine_config *config)
{
    const struct work_queue *queue = config->queue;
    return !config->spares_cores || config->accelerator->failed ||
           queue->made[DEVICE_CPU] > FEW_SAMPLES + queue->made[DEVICE_GPU] / RARE_SAMPLE_PERIOD;
}

/* Returns when the queue stops, or when the device has failed and all its work is redone. */
static int feed_accelerator(struct worker *worker, struct prong_error *err)
{
    worker->feeder = feeder_create(worker, err);
    if (!worker->feeder)
        return -1;
    for (bool has_posted = false;;) {
        struct sample_range for_cpu;
        enum feeder_outcome outcome = feeder_advance(worker->feeder, &for_cpu, err);
        if (!has_posted && (has_posted = needs_cores(&worker->context->config)))
            sem_post(&worker->context->cores_needed);
        if (outcome <= FEEDER_ENDED)
            return outcome == FEEDER_FAILED ? -1 : 0;
        if (outcome == FEEDER_NEEDS_CPU && make_range(worker, for_cpu, err) < 0)
            return -1;
    }
}

static int run_worker(struct worker *worker, struct prong_error *err)
{
    struct worker_context *context = worker->context;
    const struct accelerator *accelerator = context->config.accelerator;
    if (allocate_chunks(worker, err) < 0)
        return -1;
    if (accelerator && worker->index < accelerator->context_count) {
        if (feed_accelerator(worker, err) < 0)
            return -1;
    } else if (accelerator && !accelerator->failed) {
        sem_wait(&context->cores_needed);
        sem_post(&context->cores_needed);
    }
    return work_until_stopped(worker, err);
}

void *worker_main(void *argument)
{
    struct worker *worker = argument;
    const struct engine_config *config = &worker->context->config;
    const struct engine_hooks *hooks = &config->hooks;
    if (hooks->worker_started)
        hooks->worker_started(hooks->context, worker->index);
    trace_as_worker(worker->index);
    struct prong_error err;
    worker->sampler = sampler_create(config->pipeline, config->dataset, config->kernels);
    if ((worker->sampler ? run_worker(worker, &err) : fail_memory(&err)) < 0) {
        work_fail(config->queue, &err);
        if (hooks->worker_failed)
            hooks->worker_failed(hooks->context, &err);
    }
    feeder_drain(worker->feeder);
    if (worker->sampler) {
        worker->seconds.samples = sampler_seconds(worker->sampler);
        config->queue->bytes_from_mapping += worker->sampler->reader.tiled.crop.bytes_from_mapping;
    }
    worker->seconds.without_core = thread_seconds_without_core();
    sampler_destroy(worker->sampler);
    return NULL;
}
