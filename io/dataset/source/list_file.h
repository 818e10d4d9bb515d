/* Scans a list: a text file in which each row has the path of a sample, and usually its label.
 * The rows are cells or JSON lines. */
#ifndef PRONG_IO_DATASET_SOURCE_LIST_FILE_H
#define PRONG_IO_DATASET_SOURCE_LIST_FILE_H

#include "io/dataset/scan.h"
#include "io/dataset/settings.h"

int list_file_scan(const struct dataset_settings *settings, struct scan_builder *builder,
                   struct prong_error *err);

#endif
