/* What a rank has set up before its work starts, and that does not change while it works. */
#ifndef PRONG_RUN_RANK_H
#define PRONG_RUN_RANK_H

#include "io/dataset.h"
#include "mpi/placement.h"
#include "src/job/job.h"

struct rank {
    MPI_Comm comm;
    struct kernels kernels;
    struct placement *placement;
    struct dataset dataset;
    struct job *job; /* NULL for prong pack */
};

/* Collective. Chooses the kernels, and places `threads` workers (0 for auto). */
int rank_place(struct rank *rank, int threads, struct prong_error *err);

/* Collective. Rank 0 of `comm` scans the dataset, and all of `comm` open it. */
int rank_open_dataset(struct dataset *dataset, MPI_Comm comm, const char *path,
                      struct prong_error *err);

/* For the report: the accelerator and how it fared, or "none". */
void rank_describe_accelerator(const struct rank *rank, char *text, size_t size);

void rank_free(struct rank *rank);

#endif
