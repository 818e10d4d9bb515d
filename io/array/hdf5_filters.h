/* Undoing the filters of an HDF5 chunk: deflate, shuffle and fletcher32. */
#ifndef PRONG_IO_ARRAY_HDF5_FILTERS_H
#define PRONG_IO_ARRAY_HDF5_FILTERS_H

#include "io/array/hdf5_dataset.h"

/* Starts as zeros. */
struct hdf5_filters {
    struct libdeflate_decompressor *inflater;
    struct buffer spare;
};

/* Reads a chunk, and leaves its `chunk_bytes` in `out`, which may swap memory with `filters`. */
int hdf5_chunk_read(struct hdf5_filters *filters, const struct hdf5_file *file,
                    const struct hdf5_dataset *dataset, struct hdf5_chunk chunk, struct buffer *out,
                    struct prong_error *err);
void hdf5_filters_free(struct hdf5_filters *filters);

#endif
