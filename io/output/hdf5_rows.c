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

/* Exactly one of `from` and `to` is set. */
static int transfer(hid_t dataset, hid_t type, int64_t first, int64_t count, const void *from,
                    void *to, const char *path, struct prong_error *err)
{
    hsize_t start[H5S_MAX_RANK] = {(hsize_t)first}, shape[H5S_MAX_RANK];
    hid_t in_file = H5Dget_space(dataset);
    int rank = H5Sget_simple_extent_dims(in_file, shape, NULL);
    shape[0] = (hsize_t)count;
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
    return transfer(dataset, type, first, count, values, NULL, path, err);
}

int hdf5_read_rows(hid_t dataset, hid_t type, int64_t first, int64_t count, void *values,
                   const char *path, struct prong_error *err)
{
    return transfer(dataset, type, first, count, NULL, values, path, err);
}
