/* Tar shards, listed many at a time. Samples are numbered in the order of the shards, and within
 * each in the order of their images. */
#ifndef PRONG_IO_SOURCE_TAR_SHARDS_H
#define PRONG_IO_SOURCE_TAR_SHARDS_H

#include "io/dataset_settings.h"
#include "io/scan.h"
#include "io/source/pattern.h"

int tar_shards_scan(const struct file_set *files, const struct dataset_settings *settings,
                    struct scan_builder *builder, struct prong_error *err);

#endif
