/* The larger files that samples are read from in place, such as tar shards. A scan's offsets and
 * labels hold only for the bytes that it saw, so reads are followed by a check that the file
 * is still that one. Thread-safe. */
#ifndef PRONG_IO_DATASET_CONTAINERS_H
#define PRONG_IO_DATASET_CONTAINERS_H

#include "io/dataset/scan.h"

struct containers;

/* Fails if a file has changed since the scan came to it. For the process that made the scan. */
int containers_check_scan(const char *folder, const struct scan *scan, struct prong_error *err);

/* The arguments must outlive the result. Files are opened when first used. `folder` may hold a copy
 * of the files that were scanned. */
struct containers *containers_open(const char *folder, const struct scan *scan,
                                   struct prong_error *err);
void containers_close(struct containers *containers);

/* Keeps fewer files open, for one of `users` datasets that are open at once. Call it before any
 * read. It accepts NULL. */
void containers_share_descriptors(struct containers *containers, int users);

/* For a reader that opens an input itself. The second is the check that must follow its reads. */
const char *containers_path(const struct containers *containers, uint32_t input);
int containers_check_fd(struct containers *containers, uint32_t input, int fd,
                        struct prong_error *err);

enum { MAX_DEFERRED_CHECKS = 8 };

/* One thread's files that have been read and not yet checked. A check takes a tenth of the time of
 * a whole CIFAR sample, so a run of samples shares one. Zero-initialise it. */
struct deferred_checks {
    bool is_enabled;
    int count;
    uint32_t files[MAX_DEFERRED_CHECKS];
};

/* Reads `size` bytes of a sample's location from `offset` on, with retries. `deferred` may be NULL.
 */
int containers_read(struct containers *containers, int64_t id, void *bytes, size_t size,
                    uint64_t offset, struct deferred_checks *deferred, struct prong_error *err);

/* Reads all of a sample whose coding is not plain, and unpacks it into `out`. */
int containers_unpack(struct containers *containers, int64_t id, struct buffer *out,
                      struct deferred_checks *deferred, struct prong_error *err);

/* Makes the checks, and empties the list. It leaves `err` alone if they pass. */
int containers_confirm(struct containers *containers, struct deferred_checks *deferred,
                       struct prong_error *err);

#endif
