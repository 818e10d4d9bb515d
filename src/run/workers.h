/* A rank's worker threads. They only compute, into buffers that they allocated at their start. */
#ifndef PRONG_RUN_WORKERS_H
#define PRONG_RUN_WORKERS_H

#include "io/output/bad_files.h"
#include "src/run/read_ahead.h"

/* Summed over the workers. */
struct worker_seconds {
    double busy, waiting_for_shards, waiting_for_writer;
    struct sample_seconds samples; /* parts of `busy` */
    double without_core;
    double accelerator; /* for which at least one batch was on the device */
};

void worker_seconds_add(struct worker_seconds *sum, const struct worker_seconds *seconds);

/* What the workers share, all of which must outlive them. */
struct crew {
    const struct rank *rank;
    struct work_queue *work;
    struct bad_files *bad_files;
    struct read_ahead *read_ahead;
};

/* `sampler_choose` for a worker, which also tells the watchdog what image it is at. */
int crew_choose(struct sampler *sampler, const struct shard *shard, int64_t index,
                struct prong_error *err);

struct workers;

struct workers *workers_start(const struct crew *crew, struct prong_error *err);

/* The untaken samples that the rank should keep in hand, so that no worker waits for a claim. */
int64_t workers_appetite(const struct workers *workers);

/* Stops the work, waits for the threads, and frees them and their chunks. Accepts NULL. */
struct worker_seconds workers_stop(struct workers *workers);

#endif
