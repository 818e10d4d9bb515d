/* Hashes that tell whether a dataset has changed. A pack has those of its source. */
#ifndef PRONG_IO_DATASET_STAMPS_H
#define PRONG_IO_DATASET_STAMPS_H

#include "io/dataset/dataset.h"

/* Stands for the names and labels, and the sizes and times of the files. Looks at each loose one.
 */
int dataset_stamp(const struct dataset *dataset, uint64_t *stamp, struct prong_error *err);

/* Stands for the sizes of up to 16,384 samples and the bytes of up to 64, evenly spaced, so it is
 * quick at any size, and a copy has the same. It is 0 for a pack of format 1. */
int dataset_content_stamp(const struct dataset *dataset, uint64_t *stamp, struct prong_error *err);

#endif
