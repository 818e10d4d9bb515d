/* Finding a chunk of an HDF5 dataset. Only the parts of the index that lead to it are read. */
#ifndef PRONG_IO_ARRAY_HDF5_INDEX_H
#define PRONG_IO_ARRAY_HDF5_INDEX_H

#include "io/array/hdf5_dataset.h"

/* `place` counts chunks along each axis. */
int hdf5_chunk_find(struct hdf5_file *file, const struct hdf5_dataset *dataset,
                    const uint64_t *place, struct hdf5_chunk *chunk, struct prong_error *err);

#endif
