/* What a job finds out about its files as it meets them: which are bad, and which carry an
 * orientation. Any thread of any rank may note a file. Rank 0 names each bad one once, and holds
 * the job to its budget. */
#ifndef PRONG_IO_OUTPUT_BAD_FILES_H
#define PRONG_IO_OUTPUT_BAD_FILES_H

#include "io/output/json.h"
#include "mpi/rank.h"
#include "src/engine/sampler.h"

#include <pthread.h>

/* A line of JSON for each bad file, in the output's folder. It carries the count over a restart. */
#define BAD_FILES_NAME "bad_files.jsonl"

struct bad_file {
    int64_t id;
    char reason[200];
};

/* Starts as zeros but for `lock`. */
struct bad_files {
    pthread_mutex_t lock;
    const struct rank *rank;
    struct buffer noted, oriented; /* a bit for each id */
    struct buffer news;            /* of struct bad_file: noted, and not yet settled */
    /* On rank 0, those of all ranks. */
    struct buffer listed; /* a bit for each id */
    struct buffer all;    /* of struct bad_file */
};

/* Rank 0 takes over the files that earlier runs listed and that are still bad, and fails if those
 * are past the budget. Close the files after a failure too. */
int bad_files_open(struct bad_files *files, const struct rank *rank, struct prong_error *err);
void bad_files_close(struct bad_files *files);

/* Returns 1 if a file that an earlier run listed opens now, 0 if none does, or -1. */
int bad_files_any_is_mended(const struct rank *rank, struct prong_error *err);

/* Notes the sampler's choice, and the bad image that it stands in for if there is one. */
int bad_files_note_sample(struct bad_files *files, const struct sampler *sampler,
                          struct prong_error *err);

/* The same for what the CSD has met. An id that the dataset lacks is passed over. */
int bad_files_note_bad(struct bad_files *files, int64_t id, const char *reason,
                       struct prong_error *err);
void bad_files_note_orientation(struct bad_files *files, int64_t id, int orientation);

/* Collective, and may fail on rank 0 alone. Brings it the bad files that have been noted. A segment
 * that is published only after this can never take the output past the budget. */
int bad_files_settle(struct bad_files *files, struct prong_error *err);

/* On rank 0: a JSON array of the settled files, by id. */
json_t *bad_files_describe(const struct bad_files *files);

/* Collective, once the workers have stopped. Counts the files whose orientation is not upright. */
int64_t bad_files_count_oriented(struct bad_files *files);

/* Fails if `bad` of `count` files are more than the settings allow. */
int bad_budget_check(const struct dataset_settings *settings, int64_t count, int64_t bad,
                     struct prong_error *err);

#endif
