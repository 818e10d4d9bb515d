/* What a selection does for arrays: checking that its paths agree, and dataset.steps_ahead. */
#ifndef PRONG_IO_DATASET_SOURCE_ARRAY_JOIN_H
#define PRONG_IO_DATASET_SOURCE_ARRAY_JOIN_H

#include "io/dataset/source/join.h"

/* Fails unless all hold images, or all hold arrays that differ at most in size. */
int array_join_check(const struct dataset *members, int count, struct prong_error *err);

/* Removes from `rows` those that have no sample `steps` later in their file. */
int array_join_keep_inputs(const struct join *join, int64_t steps, struct buffer *rows,
                           struct prong_error *err);

/* Adds ARRAY_FIELD for the chosen rows. `steps` is dataset.steps_ahead, or 0. */
int array_join_add_field(const struct join *join, int64_t steps, const int64_t *rows, int64_t count,
                         struct field_builder *fields, struct prong_error *err);

#endif
