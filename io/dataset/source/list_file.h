/* A text file with a sample on each row: its path, and mostly its label. */
#ifndef PRONG_IO_DATASET_SOURCE_LIST_FILE_H
#define PRONG_IO_DATASET_SOURCE_LIST_FILE_H

#include "io/dataset/scan.h"
#include "io/dataset/settings.h"

int list_file_scan(const struct dataset_settings *settings, struct scan_builder *builder,
                   struct prong_error *err);

#endif
