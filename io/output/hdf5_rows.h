/* HDF5's start-up and errors, and reading and writing rows of a dataset. */
#ifndef PRONG_IO_OUTPUT_HDF5_ROWS_H
#define PRONG_IO_OUTPUT_HDF5_ROWS_H

#include "io/output/segment_format.h"

#include <hdf5.h>
#include <stdint.h>

/* Stops HDF5 from printing errors, and from closing files at exit, where it crashes on one that
 * failed to close. Call it before MPI starts, or HDF5 hooks its exit into MPI_Finalize. */
void hdf5_begin(void);

/* Fails with "cannot ACTION PATH: " and the innermost cause on HDF5's error stack. Call it before
 * any other HDF5 function, which would clear that. */
#define fail_hdf5(err, action, path) (hdf5_set_error(err, action, path), error_result())
void hdf5_set_error(struct prong_error *err, const char *action, const char *path);

/* The HDF5 type of a column's values in struct prong_sample_metadata. */
static inline hid_t hdf5_column_type(const struct metadata_column *column)
{
    return column->type == COLUMN_UNSIGNED ? H5T_STD_U64LE : H5T_STD_I64LE;
}

/* Transfer `count` rows of a dataset, from row `first`. `type` is that of the values in memory. */
int hdf5_write_rows(hid_t dataset, hid_t type, int64_t first, int64_t count, const void *values,
                    const char *path, struct prong_error *err);
int hdf5_read_rows(hid_t dataset, hid_t type, int64_t first, int64_t count, void *values,
                   const char *path, struct prong_error *err);

/* The same for the first `bytes` of one row, in a dataset of two axes. */
int hdf5_write_row_start(hid_t dataset, hid_t type, int64_t row, size_t bytes, const void *values,
                         const char *path, struct prong_error *err);
int hdf5_read_row_start(hid_t dataset, hid_t type, int64_t row, size_t bytes, void *values,
                        const char *path, struct prong_error *err);

/* Returns false unless the dataset has so many rows, of a size that can be counted. */
bool hdf5_measure_rows(hid_t dataset, int64_t rows, size_t *row_bytes);

/* A contiguous dataset that is not filled, and has no times. Negative after a failure. */
hid_t hdf5_create_dataset(hid_t file, const char *name, hid_t link_settings, hid_t type, int rank,
                          const hsize_t *shape);

#endif
