/* The bad images that a rank has met, each once. Threads may share the list. */
#ifndef PRONG_RUN_BAD_FILES_H
#define PRONG_RUN_BAD_FILES_H

#include "src/render/sampler.h"

#include <pthread.h>

struct bad_file {
    int64_t id;
    char reason[200];
};

struct bad_files {
    pthread_mutex_t lock;
    /* Each image comes up once in an epoch, so naming those of one epoch names each once. */
    int64_t epoch_to_name;
    struct buffer list; /* of struct bad_file, by id */
};

/* Notes the bad image that the sampler's choice stands in for, if there is one. */
int bad_files_note(struct bad_files *files, const struct sampler *sampler, int64_t epoch,
                   struct prong_error *err);

/* The same for one that the CSD has met. */
int bad_files_add(struct bad_files *files, const struct dataset *dataset, int64_t id,
                  const char *reason, int64_t epoch, struct prong_error *err);

/* Adds a file to a list, unless it is there. */
int bad_files_insert(struct buffer *list, const struct bad_file *file, struct prong_error *err);

#endif
