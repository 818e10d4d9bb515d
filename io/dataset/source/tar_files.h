/* Scans tar shards, many at a time. Samples are numbered in the order of the tar files, and within
 * each in the order of their images. */
#ifndef PRONG_IO_DATASET_SOURCE_TAR_FILES_H
#define PRONG_IO_DATASET_SOURCE_TAR_FILES_H

#include "io/dataset/scan.h"
#include "io/dataset/settings.h"
#include "io/dataset/source/pattern.h"

int tar_files_scan(const struct file_set *files, const struct dataset_settings *settings,
                   struct scan_builder *builder, struct prong_error *err);

#endif
