/* The loop of the writer: the one thread in each rank that calls MPI and HDF5. It claims shards
 * ahead of the workers, writes what they deliver, and opens and closes segments together with the
 * other ranks. */
#ifndef PRONG_RUN_STAGING_H
#define PRONG_RUN_STAGING_H

#include "io/output/folder.h"
#include "src/csd/host/drive.h"
#include "src/engine/engine.h"
#include "src/run/meter.h"
#include "src/run/window.h"

/* What one rank did. */
struct rank_stats {
    int64_t samples[DEVICE_COUNT], shards;
    struct worker_seconds workers;
    double staging_seconds, writing_seconds, collective_seconds;
    /* Rank 0's: all waiting for trainers, and the part of it that is no part of staging. */
    double trainer_wait_seconds, seconds_between_passes;
    enum strategy strategy;
    struct drive_stats drive;
    struct host_costs host;
};

/* Adds the samples, and the seconds that threads spent. */
void rank_stats_add(struct rank_stats *sum, const struct rank_stats *stats);

/* Collective. Stages one pass: every segment that `output->published` marks as missing, unless the
 * window halts the pass first. `window` is NULL except on rank 0. `csd_pack` starts as zeros and is
 * kept from pass to pass, because naming the pack visits every loose file. */
int staging_run(const struct rank *rank, const struct output *output, struct window *window,
                struct pack_name *csd_pack, struct file_notes *notes, struct rank_stats *stats,
                struct prong_error *err);

#endif
