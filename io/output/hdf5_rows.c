#include "io/output/hdf5_rows.h"

#include "io/output/output_file.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

enum { CAUSE_BYTES = 300 };

void hdf5_begin(void)
{
    H5dont_atexit();
    H5open();
    H5Eset_auto2(H5E_DEFAULT, NULL, NULL);
}

static herr_t take_innermost(unsigned depth, const H5E_error2_t *entry, void *cause)
{
    if (depth == 0)
        snprintf(cause, CAUSE_BYTES, "%.*s", (int)strcspn(entry->desc, "\n"), entry->desc);
    return 0;
}

void hdf5_set_error(struct prong_error *err, const char *action, const char *path)
{
    char cause[CAUSE_BYTES] = "HDF5 gives no reason";
    if (errno_is_out_of_space())
        snprintf(cause, sizeof cause, "%s" MAKE_ROOM_ADVICE, strerror(errno));
    else
        H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, take_innermost, cause);
    error_set(err, PRONG_ERROR_OTHER, "cannot %s %.1500s: %s", action, path, cause);
}

/* Exactly one of `from` and `to` is set. `bytes` of each row, or all of it if that is 0. */
static int transfer(hid_t dataset, hid_t type, int64_t first, int64_t count, size_t bytes,
                    const void *from, void *to, const char *path, struct prong_error *err)
{
    hsize_t start[H5S_MAX_RANK] = {(hsize_t)first}, shape[H5S_MAX_RANK];
    hid_t in_file = H5Dget_space(dataset);
    int rank = H5Sget_simple_extent_dims(in_file, shape, NULL);
    shape[0] = (hsize_t)count;
    if (bytes && rank != 2)
        rank = 0;
    else if (bytes)
        shape[1] = bytes / H5Tget_size(type);
    hid_t in_memory = rank > 0 ? H5Screate_simple(rank, shape, NULL) : H5I_INVALID_HID;
    errno = 0;
    int result = 0;
    if (in_memory < 0 ||
        H5Sselect_hyperslab(in_file, H5S_SELECT_SET, start, NULL, shape, NULL) < 0 ||
        (from ? H5Dwrite(dataset, type, in_memory, in_file, H5P_DEFAULT, from)
              : H5Dread(dataset, type, in_memory, in_file, H5P_DEFAULT, to)) < 0)
        result = fail_hdf5(err, from ? "write" : "read", path);
    H5Sclose(in_memory);
    H5Sclose(in_file);
    return result;
}

int hdf5_write_rows(hid_t dataset, hid_t type, int64_t first, int64_t count, const void *values,
                    const char *path, struct prong_error *err)
{
    return transfer(dataset, type, first, count, 0, values, NULL, path, err);
}

int hdf5_read_rows(hid_t dataset, hid_t type, int64_t first, int64_t count, void *values,
                   const char *path, struct prong_error *err)
{
    return transfer(dataset, type, first, count, 0, NULL, values, path, err);
}

int hdf5_write_row_start(hid_t dataset, hid_t type, int64_t row, size_t bytes, const void *values,
                         const char *path, struct prong_error *err)
{
    return transfer(dataset, type, row, 1, bytes, values, NULL, path, err);
}

int hdf5_read_row_start(hid_t dataset, hid_t type, int64_t row, size_t bytes, void *values,
                        const char *path, struct prong_error *err)
{
    return transfer(dataset, type, row, 1, bytes, NULL, values, path, err);
}

bool hdf5_measure_rows(hid_t dataset, int64_t rows, size_t *row_bytes)
{
    hid_t type = H5Dget_type(dataset), space = H5Dget_space(dataset);
    hsize_t shape[H5S_MAX_RANK] = {0};
    int rank = H5Sget_simple_extent_dims(space, shape, NULL);
    *row_bytes = H5Tget_size(type);
    H5Sclose(space);
    H5Tclose(type);
    bool fits = rank > 0 && shape[0] == (hsize_t)rows;
    for (int i = 1; fits && i < rank; i++)
        fits = !__builtin_mul_overflow(*row_bytes, shape[i], row_bytes);
    return fits;
}

hid_t hdf5_create_dataset(hid_t file, const char *name, hid_t link_settings, hid_t type, int rank,
                          const hsize_t *shape)
{
    hid_t space = H5Screate_simple(rank, shape, NULL), settings = H5Pcreate(H5P_DATASET_CREATE);
    H5Pset_fill_time(settings, H5D_FILL_TIME_NEVER);
    H5Pset_obj_track_times(settings, false);
    hid_t dataset = H5Dcreate2(file, name, type, space, link_settings, settings, H5P_DEFAULT);
    H5Pclose(settings);
    H5Sclose(space);
    return dataset;
}
