/* A file of arrays in any of the formats, which its content tells apart. One thread's state.
 * Errors name the file. */
#ifndef PRONG_IO_ARRAY_ARRAY_FILE_H
#define PRONG_IO_ARRAY_ARRAY_FILE_H

#include "io/array/hdf5_array.h"
#include "io/array/npy_array.h"
#include "io/array/tiff_array.h"
#include "io/decode/decoder.h"

#include <limits.h>
#include <sys/stat.h>

enum array_file_format { FILE_NPY, FILE_HDF5, FILE_TIFF, FILE_PNG };

enum { MAX_ARRAY_NAME = 256 };

/* Starts as zeros, and must not move. */
struct array_file {
    char path[PATH_MAX];
    bool is_open, has_fd;
    int fd;
    struct stat status; /* when it was opened, if it has an `fd` */
    enum array_file_format format;
    struct stored_array stored; /* in an HDF5 file, the one that was last chosen */

    struct npy_source npy;
    struct tiff_source tiff;

    struct hdf5_file hdf5;
    char name[MAX_ARRAY_NAME];
    struct hdf5_dataset dataset;
    struct hdf5_array *hdf5_array;

    struct decoder png;
    struct buffer png_file, widened;
    struct memory_array pixels;
};

/* These close the file that was open. The second takes a TIFF or PNG whose bytes outlive it. */
int array_file_open(struct array_file *file, const char *path, struct prong_error *err);
int array_file_open_image(struct array_file *file, const char *path, struct bytes bytes,
                          struct prong_error *err);

/* Chooses a dataset of an HDF5 file. The other formats hold one array, and ignore the name. */
int array_file_choose(struct array_file *file, const char *name, struct prong_error *err);

int array_file_shape(const struct array_file *file, struct array_axes axes,
                     struct array_shape *shape, struct prong_error *err);

/* The source lasts until the next call. Pass its errors through `array_file_fail`. */
struct array_source *array_file_source(struct array_file *file, struct array_axes axes,
                                       int64_t index, struct prong_error *err);

/* Copies the whole of a .npy or HDF5 array with at most two sizes above 1, in C order. */
int array_file_read_table(struct array_file *file, uint8_t *out, struct prong_error *err);

/* Makes an error name the file, and be no bad image. Returns -1. */
int array_file_fail(const struct array_file *file, struct prong_error *err);

void array_file_free(struct array_file *file);

#endif
