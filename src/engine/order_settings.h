/* The `sampler` and `buckets` sections of a job. docs/sampling.md explains them. */
#ifndef PRONG_ENGINE_ORDER_SETTINGS_H
#define PRONG_ENGINE_ORDER_SETTINGS_H

#include "src/base/image.h"
#include "src/config/attachments.h"
#include "src/config/fields.h"

enum { MAX_BUCKETS = 256 };

#define WEIGHTS_UNIFORM "uniform"
#define WEIGHTS_BALANCED "balanced"

struct sampling {
    const struct node *node; /* NULL if the job has no sampler */
    const char *weights;
    int64_t samples; /* 0 for as many as the dataset has */
};

struct buckets {
    const struct node *node; /* NULL if the job has no buckets */
    const struct node *sizes_node;
    int64_t run;

    int count;
    struct bucket {
        struct extent size;
        struct bucket_recipe *recipe;
    } bucket[MAX_BUCKETS]; /* from the tallest shape to the widest */
};

extern const struct field sampling_fields[], bucket_fields[];

struct job;

/* Checks what `fields_read` has stored, once the job's recipe is read. */
int order_settings_complete(struct job *job, struct prong_error *err);
void order_settings_free(struct job *job);

bool sampling_reads_file(const struct sampling *sampling);

#endif
