#include "src/recipe/npy.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Where Fortran keeps the value that C keeps at `index`. */
static size_t fortran_index(const struct npy_array *array, size_t index)
{
    size_t result = 0;
    for (int d = array->dimensions - 1; d >= 0; d--) {
        size_t length = (size_t)array->shape[d];
        result = result * length + index % length;
        index /= length;
    }
    return result;
}

int npy_parse(const uint8_t *bytes, size_t size, struct npy_array *array, struct prong_error *err)
{
    struct npy_header header;
    *array = (struct npy_array){0};
    if (npy_header_parse(bytes, size, size, &header, err) < 0)
        return -1;
    array->dimensions = header.dimensions;
    array->count = header.count;
    memcpy(array->shape, header.shape, sizeof array->shape);
    size_t value_bytes = (size_t)element_bytes(header.format.type);
    float *values = malloc(array->count * sizeof *values);
    if (!values)
        return fail_memory(err);
    for (size_t i = 0; i < array->count; i++) {
        size_t stored = header.is_fortran ? fortran_index(array, i) : i;
        double value = element_value(bytes + header.offset + stored * value_bytes, header.format);
        if (!(fabs(value) <= FLT_MAX)) {
            free(values);
            return fail_with(
                err, "its value at flat index %zu is %g; each must be a finite float32", i, value);
        }
        values[i] = (float)value;
    }
    array->values = values;
    return 0;
}

const char *npy_shape_text(const struct npy_array *array, char *text, size_t size)
{
    return sizes_text(array->shape, array->dimensions, text, size);
}
