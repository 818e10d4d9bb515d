/* Measures the cost of writing to the file system of a job's output. */
#ifndef PRONG_CLI_STORAGE_COST_H
#define PRONG_CLI_STORAGE_COST_H

#include "src/base/error.h"

struct storage_cost {
    double cpu_seconds_per_byte;
    double bytes_per_second; /* from one thread, including fsync */
    double free_bytes;
};

/* Writes up to 128 MiB to an unlinked file in `folder`, or in its nearest parent that exists. */
int storage_measure(struct storage_cost *cost, const char *folder, struct prong_error *err);

#endif
