/* Stages a job as the passes that src/run/window.h describes. */
#ifndef PRONG_RUN_PASSES_H
#define PRONG_RUN_PASSES_H

#include "src/run/staging.h"

/* Collective. Returns when nothing more is needed: with a window, when every consumer has finished.
 * The result is 1 if anything was staged, 0 if not, or -1.
 * `record` gets the sum of the passes. `rank->job` and the accelerator follow the phases. */
int passes_run(struct rank *rank, const struct phases *phases, struct output *output,
               struct file_notes *notes, struct rank_record *record, struct prong_error *err);

#endif
