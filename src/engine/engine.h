/* The worker threads that make samples, on the CPU and on a GPU. `prong run`, the CSD's agent and
 * prong.h all make their samples here. The caller says which positions to make, as work items. */
#ifndef PRONG_ENGINE_ENGINE_H
#define PRONG_ENGINE_ENGINE_H

#include "src/base/log.h"
#include "src/engine/cross_check.h"
#include "src/engine/sampler.h"
#include "src/engine/work_queue.h"
#include "src/gpu/accelerator.h"

/* Each is optional, and is called on a worker's thread. An error stops the engine. */
struct engine_hooks {
    /* Before the worker allocates anything, so that it can be bound to its cores. */
    void (*worker_started)(void *context, int index);
    /* The sampler has opened the image for sample `index` of the item, or its replacement. A sample
     * that a failed GPU leaves to the CPU comes twice. */
    int (*sample_chosen)(void *context, struct work_item *item, int64_t index,
                         const struct sampler *sampler, struct prong_error *err);
    /* For items with no destination, unless chunks are delivered. The first may set where the
     * CPU is to render a range: `view[0]` alone for whole slots, or each part of arrays. Otherwise
     * the second gets the samples in a buffer. */
    int (*place_range)(void *context, struct sample_range range, struct sample_places *out,
                       struct prong_error *err);
    int (*write_chunk)(void *context, const struct chunk *chunk, struct prong_error *err);
    /* Likewise for a batch of the GPU's, but only to memory that is registered with its driver.
     * Nothing writes there once the range is done, or the engine has stopped. */
    int (*place_download)(void *context, struct sample_range range, uint8_t **out,
                          struct prong_error *err);
    /* The samples are where they belong, and are about to count as done. */
    void (*release_range)(void *context, struct sample_range range);
    /* The item is about to get samples from the GPU that were not compared with the CPU's. The lock
     * of the `cross_check` is held. */
    int (*unchecked_batch)(void *context, struct work_item *item, struct prong_error *err);
    /* A worker has completed an item, which has left the queue. */
    int (*item_done)(void *context, struct work_item *item, struct prong_error *err);
    void (*worker_failed)(void *context, const struct prong_error *err);
    void *context;
};

/* All that it points to must outlive the engine. */
struct engine_config {
    const struct pipeline *pipeline;
    const struct dataset *dataset;
    const struct kernels *kernels;
    struct accelerator *accelerator; /* opened for this pipeline, or NULL */
    struct cross_check *check;       /* of the accelerator */
    /* While the accelerator works, the CPU makes only the samples that it cannot. */
    bool spares_cores;
    struct work_queue *queue;
    struct engine_hooks hooks;
    const struct logger *log;

    int threads;
    const char *threads_key; /* of the job, if another than "threads" sets them */
    int64_t batch_size;      /* of a usual item */
    /* What a thread takes at a time. With 0, that is about `chunk_bytes`, or less when work is so
     * short that other threads would get none, and a multiple of `chunk_multiple` if it can be. */
    int64_t chunk_samples;
    int64_t chunk_bytes, chunk_multiple; /* 0 for the defaults */
    bool delivers_chunks;                /* to the caller's `work_collect` */
    bool reads_ahead;
    double slowdown; /* for tests: above 1, the CPU takes so many times as long */
};

struct gpu_counts {
    int64_t batches;
    int64_t compared, downloaded_in_place; /* samples */
};

void gpu_counts_add(struct gpu_counts *sum, const struct gpu_counts *counts);

/* Summed over the workers. */
struct worker_seconds {
    double busy, writing, waiting_for_shards, waiting_for_writer;
    struct sample_seconds samples; /* parts of `busy` */
    double without_core;
    double accelerator; /* for which at least one batch was on the device */
    struct gpu_counts gpu;
};

void worker_seconds_add(struct worker_seconds *sum, const struct worker_seconds *seconds);

struct engine;

struct engine *engine_start(const struct engine_config *config, struct prong_error *err);

/* The item is the engine's until it is done, or the engine has stopped. */
void engine_submit(struct engine *engine, struct work_item *item);

/* How many untaken samples the queue should hold, so that no worker waits for the next item. */
int64_t engine_target_backlog(const struct engine *engine);

/* Stops the queue, waits for the threads, and frees them and their chunks. Accepts NULL. */
struct worker_seconds engine_stop(struct engine *engine);

#endif
