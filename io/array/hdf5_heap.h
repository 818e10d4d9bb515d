/* HDF5's fractal heap, which holds the links of a large group and the attributes of an object
 * that has many. */
#ifndef PRONG_IO_ARRAY_HDF5_HEAP_H
#define PRONG_IO_ARRAY_HDF5_HEAP_H

#include "io/array/hdf5_file.h"

struct hdf5_heap {
    uint64_t root;
    int root_rows; /* 0 if the root is a direct block */
    /* Logarithms of the blocks in a row, and of the smallest and largest direct block's size. */
    int width_bits, first_bits, direct_bits;
    int offset_bytes, length_bytes; /* in an id */
    bool has_checksums;
};

int hdf5_heap_open(struct hdf5_file *file, uint64_t address, struct hdf5_heap *heap,
                   struct prong_error *err);

/* Gives an object's range in the heap. Returns false for one that the blocks do not hold. Those
 * have a few bytes or kilobytes, as neither a link nor an attribute of one number has. */
bool hdf5_heap_parse_id(const struct hdf5_heap *heap, struct hdf5_cursor id,
                        struct hdf5_range *object);

/* Turns that into its range in the file. */
int hdf5_heap_locate(struct hdf5_file *file, const struct hdf5_heap *heap,
                     struct hdf5_range *object, struct prong_error *err);

#endif
