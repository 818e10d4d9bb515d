/* One scan of a dataset for all ranks. */
#ifndef PRONG_MPI_SHARED_DATASET_H
#define PRONG_MPI_SHARED_DATASET_H

#include "io/dataset/dataset.h"
#include "src/base/log.h"

#include <mpi.h>

/* Collective. Rank 0 of `comm` scans the dataset, and all of `comm` open it, with one copy of its
 * description on each node. */
int shared_dataset_open(struct dataset *dataset, MPI_Comm comm,
                        const struct dataset_settings *settings, const struct logger *log,
                        struct prong_error *err);

/* Collective. Gives all ranks rank 0's `dataset_content_stamp`. */
int shared_dataset_content_stamp(const struct dataset *dataset, MPI_Comm comm, uint64_t *stamp,
                                 struct prong_error *err);

#endif
