/* Takes an output folder for a job, without ever overwriting what belongs to another. */
#ifndef PRONG_IO_OUTPUT_FOLDER_H
#define PRONG_IO_OUTPUT_FOLDER_H

#include "io/output/manifest.h"

#include <mpi.h>

struct output {
    struct schedule schedule;
    struct buffer published; /* a byte for each segment: whether an earlier run finished it */
    char *deferred;          /* the steps left to the reader, as JSON */
    int lock;
};

/* Collective. Locks the folder, checks that it is new or this job's and that all ranks share it,
 * and writes the manifest. Close the output after a failure too. */
int output_open(struct output *output, MPI_Comm comm, const struct job *job,
                const struct dataset *dataset, struct prong_error *err);
void output_close(struct output *output);

/* Fills `published` as above. */
int output_find_published(const char *folder, const struct schedule *schedule,
                          struct buffer *published, struct prong_error *err);

#endif
