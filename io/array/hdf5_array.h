/* The elements of an HDF5 dataset: a sample as an array source, or whole rows. Only the chunks
 * under a box are read, and of those with no filter only what the box needs. */
#ifndef PRONG_IO_ARRAY_HDF5_ARRAY_H
#define PRONG_IO_ARRAY_HDF5_ARRAY_H

#include "io/array/hdf5_dataset.h"

/* Buffers and the state of one open sample, for one thread. */
struct hdf5_array;

struct hdf5_array *hdf5_array_create(struct prong_error *err);
void hdf5_array_destroy(struct hdf5_array *array);

/* `axes` has a letter of "cdhw" for each of the dataset's axes, or for each but the first, which
 * then counts samples. Fails if that does not fit, or if a size is beyond those of array.h.
 *
 * Opens the sample `index`, which is 0 if no axis counts samples. The dataset is copied, and the
 * file must stay open. Inflated chunks that hold several samples are kept for the next sample. */
struct array_source *hdf5_array_open(struct hdf5_array *array, struct hdf5_file *file,
                                     const struct hdf5_dataset *dataset, const char *axes,
                                     uint64_t index, struct prong_error *err);

/* Copies `count` steps along the first axis to `out`, in C order and the stored format. A dataset
 * with no axis has one row. */
int hdf5_copy_rows(struct hdf5_array *array, struct hdf5_file *file,
                   const struct hdf5_dataset *dataset, uint64_t first, uint64_t count, void *out,
                   struct prong_error *err);

#endif
