/* The bad images that a job has found. Any thread of any rank may add one. Rank 0 warns of each
 * once, and enforces dataset.bad_budget. */
#ifndef PRONG_IO_OUTPUT_BAD_FILES_H
#define PRONG_IO_OUTPUT_BAD_FILES_H

#include "io/output/json.h"
#include "mpi/rank.h"
#include "src/base/bitset.h"

#include <pthread.h>

/* A line of JSON for each bad file, in the output's folder. It keeps the count across restarts. */
#define BAD_FILES_NAME "bad_files.jsonl"

struct bad_file {
    int64_t id;
    char reason[200];
};

struct bad_files {
    const struct rank *rank;
    struct bitset added;
    pthread_mutex_t lock;
    struct buffer ungathered; /* of struct bad_file */
    /* On rank 0, those of all ranks. */
    struct bitset listed;
    struct buffer all; /* of struct bad_file */
};

/* Rank 0 loads the files that earlier runs listed and that are still bad, and fails if they exceed
 * the budget. Call `bad_files_close` after a failure too. */
int bad_files_open(struct bad_files *files, const struct rank *rank, struct prong_error *err);
void bad_files_close(struct bad_files *files);

/* Returns 1 if a file that an earlier run listed opens now, 0 if none does, or -1. */
int bad_files_any_is_fixed(const struct rank *rank, struct prong_error *err);

/* Ignores an id that the dataset lacks, as it may come from a CSD. */
int bad_files_add(struct bad_files *files, int64_t id, const char *reason, struct prong_error *err);

/* Collective, and may fail on rank 0 alone. Sends rank 0 the bad files added since the last call.
 * Call it before publishing a segment, so that the output never exceeds the budget. */
int bad_files_gather(struct bad_files *files, struct prong_error *err);

/* On rank 0: a JSON array of the gathered files, by id. */
json_t *bad_files_describe(const struct bad_files *files);

#endif
