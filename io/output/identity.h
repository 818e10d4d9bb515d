/* What decides the bytes of an output, so that two runs, or two ranks, must agree on it. */
#ifndef PRONG_IO_OUTPUT_IDENTITY_H
#define PRONG_IO_OUTPUT_IDENTITY_H

#include "io/dataset/dataset.h"
#include "src/engine/phases.h"

#include <jansson.h>
#include <mpi.h>

struct difference {
    const char *key;
    char detail[700]; /* such as "seed is 0 there and 1 here" */
};

/* Finds the first thing in which the samples of `job`, whose manifest is `current`, would differ
 * from those of a saved manifest. */
bool identity_differs(const struct job *job, const json_t *current, const json_t *saved,
                      struct difference *difference);

/* Collective. A launcher can give each rank different arguments. Paths and devices may differ, but
 * not the keys that decide the samples or that ranks act on together. */
int identity_check_ranks(MPI_Comm comm, const struct phases *phases, struct prong_error *err);

/* The same for what is known only once the job is bound to its dataset. */
int identity_check_bound_ranks(MPI_Comm comm, const struct phases *phases,
                               const struct dataset *dataset, struct prong_error *err);

#endif
