/* The record of a sample's arrays, in chunks that are read and checked one by one.
 * docs/pack-format.md gives the layout. */
#ifndef PRONG_IO_PACK_ARRAY_RECORD_H
#define PRONG_IO_PACK_ARRAY_RECORD_H

#include "io/pack/array_kinds.h"
#include "io/pack/record.h"

struct array_record_head {
    uint64_t digest; /* of all the chunks, which ties them to this record */
    struct array_head {
        uint32_t size[ARRAY_AXES]; /* zeros if the record lacks this array */
        uint8_t type, big_endian, has_depth, unused[5];
    } role[ROLE_COUNT];
};

/* Reads the sources, of which only the input's may not be NULL, into a record. Fills all of `entry`
 * but its offset. The same values in the same byte order give the same record. */
int array_record_encode(struct array_source *const sources[ROLE_COUNT],
                        const struct kernels *kernels, struct buffer *out, struct pack_entry *entry,
                        struct prong_error *err);

struct chunk_grid {
    int size[ARRAY_AXES], chunk[ARRAY_AXES];
    size_t element_bytes, offset;
};

/* One thread's state. Starts as zeros. */
struct array_record_source {
    struct array_source source;
    struct record record;
    const struct kernels *kernels;
    uint64_t digest;
    struct chunk_grid grid;

    struct array_box box;
    const bool *wanted;
    int next[ARRAY_AXES];
    bool is_done;
    struct buffer bytes;
};

struct array_source *array_record_open(struct array_record_source *reader,
                                       const struct record *record, enum sample_role role,
                                       const struct kernels *kernels, struct prong_error *err);

#endif
