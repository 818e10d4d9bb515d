/* What writing costs where a job's output will lie. */
#ifndef PRONG_CLI_STORAGE_COST_H
#define PRONG_CLI_STORAGE_COST_H

#include "src/base/error.h"

struct storage_cost {
    double cpu_seconds_per_byte;
    double bytes_per_second; /* from one thread, as far as the disk */
    double free_bytes;
};

/* Writes some MB to a file with no name, in `folder` or in the nearest one above that exists. */
int storage_measure(struct storage_cost *cost, const char *folder, struct prong_error *err);

#endif
