/* The files that hold a scan's samples, such as tar shards, read in place. Threads may share them.
 */
#ifndef PRONG_IO_DATASET_CONTAINERS_H
#define PRONG_IO_DATASET_CONTAINERS_H

#include "io/dataset/scan.h"

struct containers;

/* The arguments must outlive the result. Files are opened when first used. */
struct containers *containers_open(const char *folder, const struct scan *scan,
                                   struct prong_error *err);
void containers_close(struct containers *containers);

/* Makes one try to read a sample's bytes, and sets `out->size`. */
int containers_read(struct containers *containers, int64_t id, struct buffer *out,
                    struct prong_error *err);

#endif
