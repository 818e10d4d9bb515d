/* Writes report.json and the trace, and logs the closing summary. */
#ifndef PRONG_RUN_REPORT_H
#define PRONG_RUN_REPORT_H

#include "io/output/folder.h"
#include "src/run/rank_stats.h"

/* Collective. `start` is when the command began, by `clock_now`. */
int report_write(const struct rank *rank, const struct output *output,
                 const struct rank_stats *stats, struct file_notes *notes, double start,
                 struct prong_error *err);

#endif
