/* Joins the open paths of a job, and applies `select`, `split` and `limit`, in that order. */
#ifndef PRONG_IO_DATASET_SOURCE_SELECTION_H
#define PRONG_IO_DATASET_SOURCE_SELECTION_H

#include "io/dataset/source/select_list.h"
#include "io/dataset/source/split.h"

/* Starts as zeros. */
struct selection {
    struct select_list list;
    struct split split;
    int64_t limit, steps_ahead;
};

/* Free the selection after a failure too. */
int selection_read(struct selection *selection, const struct dataset_settings *settings,
                   struct prong_error *err);
void selection_free(struct selection *selection);

/* Makes the description of `view`, whose members are open. */
int selection_describe(const struct selection *selection, const struct dataset *view,
                       struct buffer *description, const struct logger *log,
                       struct prong_error *err);

#endif
