/* The loop of the writer: the one thread in each rank that calls MPI and HDF5. It claims shards
 * ahead of the workers, and opens and closes segments together with the other ranks. It writes the
 * samples too under WRITE_HDF5. */
#ifndef PRONG_RUN_STAGING_H
#define PRONG_RUN_STAGING_H

#include "io/output/folder.h"
#include "src/run/rank_stats.h"
#include "src/run/window.h"

/* Collective. Stages one pass: every segment that `output->published` marks as missing, unless the
 * window halts the pass first. `window` is NULL except on rank 0. `csd_pack` starts as zeros and is
 * kept from pass to pass, because naming the pack visits every loose file. */
int staging_run(const struct rank *rank, const struct output *output, struct window *window,
                struct pack_name *csd_pack, struct file_notes *notes, struct rank_stats *stats,
                struct prong_error *err);

#endif
