/* .npy files with any header, valid or not. */
#ifndef PRONG_TESTS_NPY_BYTES_H
#define PRONG_TESTS_NPY_BYTES_H

#include "src/base/buffer.h"

#include <stdlib.h>
#include <string.h>

/* Appends the file to `file`. NULL for `values` stands for zeros. */
static inline void npy_append(struct buffer *file, int version, const char *header,
                              const void *values, size_t value_bytes)
{
    struct prong_error err;
    size_t length = strlen(header);
    const uint8_t start[12] = {0x93, 'N',     'U', 'M',          'P',
                               'Y',  version, 0,   length & 255, length >> 8};
    if (buffer_append(file, start, version == 1 ? 10 : 12, &err) < 0 ||
        buffer_append(file, header, length, &err) < 0 ||
        buffer_append(file, values, value_bytes, &err) < 0)
        abort();
}

#endif
