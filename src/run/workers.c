#include "src/run/workers.h"

#include "src/base/activity.h"
#include "src/base/clock.h"
#include "src/run/feeder.h"
#include "src/run/meter.h"
#include "src/run/trace.h"

#include <semaphore.h>
#include <stdlib.h>
#include <string.h>

enum {
    CHUNK_BYTES = 1 << 20,
    /* What a rank's workers can fill while its writer is held up in a close or a sync. */
    RANK_BUFFER_BYTES = 48 << 20,
    MIN_CHUNKS = 4,
    MAX_CHUNKS = 64,
};

struct worker {
    struct workers *all;
    int index;
    pthread_t thread;
    struct free_list free_list;
    struct chunk chunks[MAX_CHUNKS];
    struct buffer images;
    struct feeder *feeder; /* NULL for a worker with no worker context of the accelerator */
    struct worker_seconds seconds;
};

struct workers {
    struct crew crew;
    int64_t chunk_samples;
    int chunks_each, started;
    double slowdown;
    /* Opens when the accelerator has work, so that it gets some of even the smallest job. */
    sem_t gate;
    struct worker worker[];
};

/* Touches the memory here, which places it near this thread's core and keeps its use flat. */
static int stock_free_list(struct worker *worker, struct prong_error *err)
{
    const struct workers *all = worker->all;
    size_t each = ROUND_UP((size_t)all->chunk_samples * all->crew.rank->job->store.sample_bytes,
                           BUFFER_ALIGNMENT);
    if (buffer_append(&worker->images, NULL, each * (size_t)all->chunks_each, err) < 0)
        return -1;
    for (int i = 0; i < all->chunks_each; i++) {
        worker->chunks[i] = (struct chunk){.images = worker->images.data + each * (size_t)i,
                                           .device = DEVICE_CPU,
                                           .home = &worker->free_list,
                                           .next = worker->free_list.free};
        worker->free_list.free = &worker->chunks[i];
    }
    return 0;
}

int crew_choose(struct sampler *sampler, const struct shard *shard, int64_t index,
                struct prong_error *err)
{
    int64_t position = shard->first_position + index;
    activity_short("reading or making",
                   catalog_name(&sampler->reader.dataset->catalog,
                                sampler_id_at(sampler, shard->epoch, position)));
    return sampler_choose(sampler, shard->epoch, position, err);
}

static int fill_chunk(const struct crew *crew, struct sampler *sampler, struct chunk *chunk,
                      struct prong_error *err)
{
    struct shard *shard = chunk->shard;
    uint8_t *out = chunk->images;
    long mark = clock_thread_sleeps();
    for (int64_t i = chunk->first; i < chunk->first + chunk->count; i++) {
        if (crew_choose(sampler, shard, i, err) < 0 ||
            bad_files_note_sample(crew->bad_files, sampler, err) < 0 ||
            sampler_render(sampler, out, err) < 0)
            return -1;
        shard->metadata[i] = sampler->metadata;
        out += sampler->job->store.sample_bytes;
    }
    read_ahead_notice_waits(crew->read_ahead, mark);
    return 0;
}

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
static int make_chunk(struct worker *worker, struct sampler *sampler, struct chunk *chunk,
                      double *time, struct prong_error *err)
{
    const struct workers *all = worker->all;
    struct sample_seconds before = sampler->seconds;
    if (fill_chunk(&all->crew, sampler, chunk, err) < 0)
        return -1;
    if (all->slowdown > 1)
        clock_sleep((clock_now() - *time) * (all->slowdown - 1));
    struct sample_seconds parts = {.read = sampler->seconds.read - before.read,
                                   .decode = sampler->seconds.decode - before.decode,
                                   .ops = sampler->seconds.ops - before.ops};
    trace_note(TRACE_MAKE, *time, chunk->count, &parts);
    worker->seconds.busy += lap(time);
    work_deliver(all->crew.work, chunk);
    lap(time); /* the writer may have had this core meanwhile */
    return 0;
}

static int work_until_stopped(struct worker *worker, struct sampler *sampler,
                              struct prong_error *err)
{
    const struct workers *all = worker->all;
    struct work_queue *work = all->crew.work;
    double time = clock_now();
    for (struct chunk *chunk; (chunk = work_get_chunk(work, &worker->free_list, true));) {
        worker->seconds.waiting_for_writer += lap_waiting(TRACE_WAIT_FOR_WRITER, &time);
        bool has_work = work_take(work, chunk, all->chunk_samples, true);
        worker->seconds.waiting_for_shards += lap_waiting(TRACE_WAIT_FOR_SHARD, &time);
        if (!has_work)
            break;
        if (make_chunk(worker, sampler, chunk, &time, err) < 0)
            return -1;
    }
    return 0;
}

static int make_portion(struct worker *worker, struct sampler *sampler, struct portion portion,
                        struct prong_error *err)
{
    const struct workers *all = worker->all;
    double time = clock_now();
    for (struct chunk *chunk;
         portion.count && (chunk = work_get_chunk(all->crew.work, &worker->free_list, true));) {
        worker->seconds.waiting_for_writer += lap_waiting(TRACE_WAIT_FOR_WRITER, &time);
        struct portion part = portion_split(&portion, all->chunk_samples);
        chunk->shard = part.shard;
        chunk->first = part.first;
        chunk->count = part.count;
        if (make_chunk(worker, sampler, chunk, &time, err) < 0)
            return -1;
    }
    return 0;
}

/* Returns when the work stops, or when the device has failed and all its work is redone. */
static int feed_accelerator(struct worker *worker, struct sampler *sampler,
                            struct gpu_context *context, struct prong_error *err)
{
    struct workers *all = worker->all;
    worker->feeder =
        feeder_create(&all->crew, context, sampler, all->chunk_samples, &worker->seconds);
    if (!worker->feeder)
        return fail_memory(err);
    struct portion for_cpu;
    enum feeder_outcome outcome = feeder_advance(worker->feeder, &for_cpu, err);
    sem_post(&all->gate);
    for (; outcome > FEEDER_ENDED; outcome = feeder_advance(worker->feeder, &for_cpu, err))
        if (outcome == FEEDER_NEEDS_CPU && make_portion(worker, sampler, for_cpu, err) < 0)
            return -1;
    return outcome == FEEDER_FAILED ? -1 : 0;
}

static int run_worker(struct worker *worker, struct sampler *sampler, struct prong_error *err)
{
    struct workers *all = worker->all;
    struct accelerator *accelerator = all->crew.rank->accelerator;
    if (stock_free_list(worker, err) < 0)
        return -1;
    if (accelerator && worker->index < accelerator->context_count) {
        if (feed_accelerator(worker, sampler, &accelerator->contexts[worker->index], err) < 0)
            return -1;
    } else if (accelerator) {
        sem_wait(&all->gate);
        sem_post(&all->gate);
    }
    return work_until_stopped(worker, sampler, err);
}

static void *worker_main(void *argument)
{
    struct worker *worker = argument;
    const struct crew *crew = &worker->all->crew;
    const struct rank *rank = crew->rank;
    placement_bind_worker(rank->placement, worker->index);
    trace_as_worker(worker->index);
    struct prong_error err;
    struct sampler *sampler = sampler_create(rank->job, &rank->dataset, &rank->kernels);
    if ((sampler ? run_worker(worker, sampler, &err) : fail_memory(&err)) < 0)
        work_fail(crew->work, &err);
    if (sampler)
        worker->seconds.samples = sampler->seconds;
    worker->seconds.without_core = meter_seconds_without_core();
    sampler_destroy(sampler);
    return NULL;
}

struct workers *workers_start(const struct crew *crew, struct prong_error *err)
{
    const struct job *job = crew->rank->job;
    int threads = placement_threads(crew->rank->placement);
    struct workers *workers = calloc(1, sizeof *workers + (size_t)threads * sizeof(struct worker));
    if (!workers) {
        (void)fail_memory(err);
        return NULL;
    }
    int64_t sample_bytes = (int64_t)job->store.sample_bytes;
    workers->crew = *crew;
    workers->chunk_samples =
        CLAMP(CHUNK_BYTES / sample_bytes, 1, DIVIDE_UP(job->batch_size, threads));
    int64_t chunks = RANK_BUFFER_BYTES / threads / (workers->chunk_samples * sample_bytes);
    workers->chunks_each = (int)CLAMP(chunks, MIN_CHUNKS, MAX_CHUNKS);
    const char *slowdown = getenv("PRONG_TEST_SLOWDOWN");
    workers->slowdown = slowdown ? strtod(slowdown, NULL) : 1;
    sem_init(&workers->gate, 0, 0);

    for (; workers->started < threads; workers->started++) {
        struct worker *worker = &workers->worker[workers->started];
        worker->all = workers;
        worker->index = workers->started;
        int status = pthread_create(&worker->thread, NULL, worker_main, worker);
        if (status != 0) {
            error_set(err, PRONG_ERROR_OTHER,
                      "cannot start worker thread %d: %s; set threads lower", workers->started + 1,
                      strerror(status));
            workers_stop(workers);
            return NULL;
        }
    }
    return workers;
}

int64_t workers_appetite(const struct workers *workers)
{
    const struct rank *rank = workers->crew.rank;
    const struct accelerator *accelerator = rank->accelerator;
    int64_t batches = accelerator && !accelerator->failed
                          ? accelerator->context_count * accelerator->batch_samples
                          : 0;
    return batches + MAX(rank->job->batch_size / 2, 2 * workers->chunk_samples * workers->started);
}

void worker_seconds_add(struct worker_seconds *sum, const struct worker_seconds *seconds)
{
    sum->busy += seconds->busy;
    sum->waiting_for_shards += seconds->waiting_for_shards;
    sum->waiting_for_writer += seconds->waiting_for_writer;
    sum->samples.read += seconds->samples.read;
    sum->samples.decode += seconds->samples.decode;
    sum->samples.ops += seconds->samples.ops;
    sum->without_core += seconds->without_core;
    sum->accelerator += seconds->accelerator;
}

struct worker_seconds workers_stop(struct workers *workers)
{
    struct worker_seconds sum = {0};
    if (!workers)
        return sum;
    work_stop(workers->crew.work);
    sem_post(&workers->gate);
    for (struct worker *worker = workers->worker; worker < workers->worker + workers->started;
         worker++) {
        pthread_join(worker->thread, NULL);
        buffer_free(&worker->images);
        worker_seconds_add(&sum, &worker->seconds);
    }
    /* Until the last thread has ended, the list of delivered chunks may end in any feeder. */
    for (int i = 0; i < workers->started; i++)
        feeder_destroy(workers->worker[i].feeder);
    sem_destroy(&workers->gate);
    free(workers);
    return sum;
}
