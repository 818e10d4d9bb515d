/* The bytes of one image in a pack, in a file or in memory. */
#ifndef PRONG_IO_PACK_RECORD_H
#define PRONG_IO_PACK_RECORD_H

#include "io/pack/format.h"
#include "src/pixel/kernels.h"

#include <time.h>

struct record {
    struct pack_entry entry;
    const struct pack *pack; /* NULL for a record that is in none */
    int64_t id;              /* in that pack */
    const char *path;        /* of the part */
    int fd;
    const uint8_t *memory; /* if set, the part is read from here and not from `fd` */
    bool is_mapped;        /* `memory` goes on for BUFFER_SLACK after it, so kernels may read it */
    struct timespec changed; /* the part's change time when it was mapped */
};

/* Reads bytes [offset, offset + size) of the record to the start of `out`. */
int record_read(const struct record *record, size_t offset, size_t size, struct buffer *out,
                struct prong_error *err);

/* The same into the caller's memory, for bytes that are known to lie within the record. */
int record_copy(const struct record *record, size_t offset, size_t size, void *out,
                struct prong_error *err);

/* Reads the first `size` bytes, and checks them against the entry's checksum. */
int record_read_head(const struct record *record, size_t size, const struct kernels *kernels,
                     struct buffer *out, struct prong_error *err);

/* For a mapped record: false only if nothing has been written to its part since it was mapped. */
bool record_may_have_changed(const struct record *record);

/* Asks the kernel to read bytes in the background. */
void record_prefetch(const struct record *record, size_t offset, size_t size);

void record_set_damaged(const struct record *record, size_t offset, size_t size,
                        struct prong_error *err);
#define fail_damaged(record, offset, size, err) \
    (record_set_damaged(record, offset, size, err), error_result())

#endif
