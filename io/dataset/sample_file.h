/* Reads the bytes of a sample that is not in a pack: a loose file, or a part of a container. Reads
 * that fail are retried. */
#ifndef PRONG_IO_DATASET_SAMPLE_FILE_H
#define PRONG_IO_DATASET_SAMPLE_FILE_H

#include "io/dataset/dataset.h"

/* Reads into `reader->bytes`. A large file whose start is no image's is a bad image, and is read no
 * further. */
int sample_file_read(struct dataset_reader *reader, int64_t id, struct prong_error *err);

/* The `hash_bytes` of all of it, which takes little memory for a file of any size. A sample that
 * would have to be unpacked gets a hash of its stored form instead. */
int sample_file_hash(const struct dataset *dataset, int64_t id, uint64_t *hash,
                     struct prong_error *err);

#endif
