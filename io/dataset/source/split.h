/* dataset.split and dataset.limit. */
#ifndef PRONG_IO_DATASET_SOURCE_SPLIT_H
#define PRONG_IO_DATASET_SOURCE_SPLIT_H

#include "io/dataset/source/join.h"

enum split_side { TAKE_REST, TAKE_HELD_OUT };

struct split {
    const struct node *node; /* NULL if the job has none */
    double held_out;         /* a share, or a number of images; 0 with `folds` */
    int64_t folds, fold, seed;
    enum split_side take;
};

/* `node` may be NULL. */
int split_read(struct split *split, const struct node *node, struct prong_error *err);

/* These remove some of `rows`, which holds int64_t rows of the join, and keep the order. */
int split_apply(const struct split *split, const struct join *join, struct buffer *rows,
                const struct logger *log, struct prong_error *err);
int limit_apply(int64_t limit, const struct join *join, struct buffer *rows,
                struct prong_error *err);

#endif
