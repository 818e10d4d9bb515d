/* Reads samples in place from the larger files that hold them, such as tar shards. Thread-safe. */
#ifndef PRONG_IO_DATASET_CONTAINERS_H
#define PRONG_IO_DATASET_CONTAINERS_H

#include "io/dataset/scan.h"

struct containers;

/* The arguments must outlive the result. Files are opened when first used. */
struct containers *containers_open(const char *folder, const struct scan *scan,
                                   struct prong_error *err);
void containers_close(struct containers *containers);

/* Reads a sample's bytes, with no retry, and sets `out->size`. */
int containers_read(struct containers *containers, int64_t id, struct buffer *out,
                    struct prong_error *err);

#endif
