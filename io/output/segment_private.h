/* What the files that implement segment.h share. */
#ifndef PRONG_IO_OUTPUT_SEGMENT_PRIVATE_H
#define PRONG_IO_OUTPUT_SEGMENT_PRIVATE_H

#include "io/output/segment.h"

#include <stdatomic.h>

struct segment {
    const struct segment_spec *spec;
    struct segment_location location;
    bool is_root, is_exposed;
    char path[PATH_MAX];
    /* Rank 0 sends this to the others, unless all ranks have laid the file out. */
    struct {
        struct segment_layout layout;
        struct pool_choice choice;
    } shared;
    struct access_name name;
    struct hdf5_segment hdf5;           /* open only under WRITE_HDF5 */
    struct output_file *file, own_file; /* the first is that one, or the pool's */
    /* The tail of each sample's slot, kept so that a shard's erasing draws and sizes take one write
     * each. The pages of other ranks' shards are never touched. */
    struct buffer tails;
    struct buffer records;       /* of this rank's rows, for annotations.h */
    struct buffer shared_rows;   /* their numbers */
    struct buffer gathered;      /* for the thread that calls MPI */
    _Atomic int64_t reached_row; /* by this rank's workers, roughly */
    atomic_int preparations;     /* that are waiting or running */
};

static inline struct byte_range rows_of(const struct segment *segment, int dataset, int64_t first,
                                        int64_t count)
{
    const struct dataset_layout *layout = &segment->shared.layout.dataset[dataset];
    return (struct byte_range){.offset = layout->offset + (uint64_t)first * layout->row_bytes,
                               .size = (size_t)count * layout->row_bytes};
}

static inline struct byte_range all_rows_of(const struct segment *segment, int dataset)
{
    return rows_of(segment, dataset, 0, (int64_t)segment->shared.layout.dataset[dataset].rows);
}

/* NULL if slots have no tail. */
static inline uint8_t *tail_of(const struct segment *segment, int64_t row)
{
    size_t bytes = store_tail_bytes(segment->spec->store);
    return bytes ? segment->tails.data + (size_t)row * bytes : NULL;
}

#endif
