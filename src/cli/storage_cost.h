/* Measures the cost of writing to a job's output, in the way that the job would. */
#ifndef PRONG_CLI_STORAGE_COST_H
#define PRONG_CLI_STORAGE_COST_H

#include "io/output/write_mode.h"

struct storage_cost {
    struct write_mode mode;
    double cpu_seconds_per_byte;
    double bytes_per_second; /* from one thread, including fsync */
    double free_bytes;
};

/* Writes up to 128 MiB to an unlinked file in the output's folder, or in its nearest parent that
 * exists. Where segments are recycled, it times a second filling of that file. */
int storage_measure(struct storage_cost *cost, const struct job *job, struct prong_error *err);

#endif
