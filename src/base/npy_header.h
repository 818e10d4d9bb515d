/* The header of NumPy's .npy format, versions 1 to 3, for arrays of real numbers. */
#ifndef PRONG_BASE_NPY_HEADER_H
#define PRONG_BASE_NPY_HEADER_H

#include "src/base/array.h"

#define NPY_MAGIC "\x93NUMPY"

enum { NPY_MAX_DIMENSIONS = 8 };

struct npy_header {
    int dimensions;
    int64_t shape[NPY_MAX_DIMENSIONS];
    struct element_format format; /* booleans are uint8 */
    bool is_fortran;
    size_t offset, count; /* of the values */
};

/* Parses the first `size` bytes of a file, and checks that the values fill the rest of its
 * `file_size`. The message does not name the file. */
int npy_header_parse(const uint8_t *bytes, size_t size, uint64_t file_size,
                     struct npy_header *header, struct prong_error *err);

#endif
