/* Prints and saves the result of prong stats. */
#ifndef PRONG_CLI_STATS_SHOW_H
#define PRONG_CLI_STATS_SHOW_H

#include "src/cli/stats/totals.h"

/* Writes a recipe's item to standard output, after a table in comments. */
int stats_print(const struct totals *totals, const struct fixed_recipe *recipe,
                const struct logger *log, struct prong_error *err);

/* Writes mean.npy, std.npy, min.npy, max.npy and range.npy into a folder that exists. */
int stats_save(const struct totals *totals, int channels, const char *folder,
               struct prong_error *err);

#endif
