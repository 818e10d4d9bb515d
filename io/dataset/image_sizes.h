/* The size of each image as a recipe gets it. A pack's index has these. Other images are opened, so
 * that a source and its pack agree on which are bad. */
#ifndef PRONG_IO_DATASET_IMAGE_SIZES_H
#define PRONG_IO_DATASET_IMAGE_SIZES_H

#include "io/dataset/dataset.h"

/* Sets `sizes[i]` for the id `first + i`, to zeros for a bad image. */
int image_sizes_read(const struct dataset *dataset, int64_t first, int64_t count,
                     struct extent *sizes, struct prong_error *err);

/* Warns if reading all sizes opens so many images that the start will be slow. */
void image_sizes_warn_if_slow(const struct dataset *dataset, const struct logger *log);

#endif
