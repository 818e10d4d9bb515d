/* Applies dataset.annotations and dataset.masks to the images of any source. */
#ifndef PRONG_IO_DATASET_SOURCE_TARGET_SCAN_H
#define PRONG_IO_DATASET_SOURCE_TARGET_SCAN_H

#include "io/dataset/dataset.h"

/* Chooses the samples of `base`, which is a scan or a pack. Their ids there go to `ids` as int64_t,
 * and their catalog, with the targets' fields, to `out`. Both must be empty. */
int target_scan_apply(const struct dataset_settings *settings, const struct dataset *base,
                      struct buffer *ids, struct catalog_builder *out, const struct logger *log,
                      struct prong_error *err);

#endif
