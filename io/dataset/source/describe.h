/* From a dataset's settings to its description: plain bytes that hold a scan or a pack's index, so
 * that only one rank need look at the file system. */
#ifndef PRONG_IO_DATASET_SOURCE_DESCRIBE_H
#define PRONG_IO_DATASET_SOURCE_DESCRIBE_H

#include "io/dataset/dataset.h"
#include "src/base/log.h"

/* Scans or reads what the settings name. The result is for `dataset_open`. */
int dataset_describe(const struct dataset_settings *settings, struct buffer *description,
                     const struct logger *log, struct prong_error *err);

#endif
