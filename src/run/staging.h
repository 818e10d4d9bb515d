/* The loop of the one thread in each rank that calls MPI and HDF5. It claims shards ahead of the
 * workers, writes what they deliver, and opens and closes segments in step with the other ranks. */
#ifndef PRONG_RUN_STAGING_H
#define PRONG_RUN_STAGING_H

#include "io/output/folder.h"
#include "src/csd/host/drive.h"
#include "src/engine/engine.h"
#include "src/run/meter.h"
#include "src/run/window.h"

/* What one rank did. */
struct rank_record {
    int64_t samples[DEVICE_COUNT], shards;
    struct worker_seconds workers;
    double staging_seconds, writing_seconds, collective_seconds;
    /* Rank 0's: all waiting for trainers, and the part of it that is no part of staging. */
    double trainer_seconds, seconds_between_passes;
    enum strategy strategy;
    struct drive_record drive;
    struct host_costs host;
};

/* Adds the samples, and the seconds that threads spent. */
void rank_record_add(struct rank_record *sum, const struct rank_record *record);

/* Collective. Stages one pass: every segment that `output` does not pass over, unless the window,
 * which rank 0 alone has, halts it first. `csd_pack` starts as zeros and is kept from pass to pass,
 * as naming it looks at every loose file. */
int staging_run(const struct rank *rank, const struct output *output, struct window *window,
                struct pack_name *csd_pack, struct file_notes *notes, struct rank_record *record,
                struct prong_error *err);

#endif
