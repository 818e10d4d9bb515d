/* NumPy's .npy format, versions 1 to 3, for arrays of real numbers. */
#ifndef PRONG_RECIPE_NPY_H
#define PRONG_RECIPE_NPY_H

#include "src/base/npy_header.h"

struct npy_array {
    int dimensions;
    int64_t shape[NPY_MAX_DIMENSIONS];
    size_t count;
    float *values; /* in C order, and finite; the caller frees them */
};

/* Leaves nothing to free after a failure. The message does not name the file. */
int npy_parse(const uint8_t *bytes, size_t size, struct npy_array *array, struct prong_error *err);

/* Writes the shape as NumPy would, in square brackets, and returns `text`. */
const char *npy_shape_text(const struct npy_array *array, char *text, size_t size);

#endif
