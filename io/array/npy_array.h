/* A .npy file, of which only what lies under a box is read. */
#ifndef PRONG_IO_ARRAY_NPY_ARRAY_H
#define PRONG_IO_ARRAY_NPY_ARRAY_H

#include "io/array/stored_array.h"
#include "src/base/npy_header.h"
#include "src/base/retry.h"

/* Starts as zeros. Messages do not name the file, unless reading it fails. */
struct npy_source {
    struct array_source source;
    struct opened_file file;
    struct npy_header header;

    uint64_t offset; /* of the open sample */
    ptrdiff_t stride[ARRAY_AXES];
    int order[ARRAY_AXES]; /* the axes, from the shortest stride to the longest */

    struct array_box box;
    const bool *wanted;
    int step[ARRAY_AXES], next[ARRAY_AXES]; /* the size of a piece, and the start of the next */
    bool is_done;
    struct buffer bytes;
};

/* The file stays the caller's. */
int npy_open(struct npy_source *npy, const struct opened_file *file, struct stored_array *stored,
             struct prong_error *err);

/* `shape` is that of `stored_sample_shape`, and `index` lies within the stack. */
struct array_source *npy_open_sample(struct npy_source *npy, struct array_axes axes,
                                     struct array_shape shape, int64_t index);

/* Copies all values, in C order, for an array with at most two sizes above 1. */
int npy_read_table(struct npy_source *npy, uint8_t *out, struct prong_error *err);

void npy_free(struct npy_source *npy);

#endif
