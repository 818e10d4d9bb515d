/* Merges the classes of several datasets by their names. */
#ifndef PRONG_IO_DATASET_SOURCE_JOIN_CLASSES_H
#define PRONG_IO_DATASET_SOURCE_JOIN_CLASSES_H

#include "io/dataset/dataset.h"
#include "io/dataset/source/names.h"

/* Fills the empty `classes`, and `labels` for the samples of one member after another. */
int join_classes(const struct dataset *members, int count, struct names *classes, int64_t *labels,
                 const struct logger *log, struct prong_error *err);

#endif
