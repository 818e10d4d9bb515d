/* Tells the user how a dataset has been read. */
#ifndef PRONG_IO_DATASET_SOURCE_SUMMARY_H
#define PRONG_IO_DATASET_SOURCE_SUMMARY_H

#include "io/dataset/dataset.h"

/* Logs any warnings about its labels, and then one line with its samples, its classes, where the
 * labels came from, and its fields. It says nothing of a cache. */
void dataset_log_summary(const struct dataset *dataset, const struct logger *log);

#endif
