/* Scratch memory that grows to the largest size asked of it, so that loops do not allocate. */
#ifndef PRONG_BASE_BUFFER_H
#define PRONG_BASE_BUFFER_H

#include "src/base/error.h"

#include <stddef.h>
#include <stdint.h>

enum {
    BUFFER_ALIGNMENT = 64,
    /* Kernels read whole vectors, so this much past the size asked for is always readable. */
    BUFFER_SLACK = 4096,
};

struct buffer {
    uint8_t *data;
    size_t capacity;
    size_t size; /* used by buffer_append alone */
};

/* Makes room for `size` bytes. The old contents are lost if the buffer grows. */
int buffer_reserve(struct buffer *buffer, size_t size, struct prong_error *err);

/* Adds `size` bytes to the end, or zeros if `bytes` is NULL. May move `data`. */
int buffer_append(struct buffer *buffer, const void *bytes, size_t size, struct prong_error *err);

void buffer_free(struct buffer *buffer);

#endif
