#include "src/base/buffer.h"

#include "src/base/numbers.h"

#include <stdlib.h>
#include <string.h>

static int grow(struct buffer *buffer, size_t size, size_t keep, struct prong_error *err)
{
    if (buffer->data && size <= buffer->capacity)
        return 0;
    if (size > SIZE_MAX / 2)
        return fail_memory(err);
    size_t capacity = ROUND_UP(MAX(size, buffer->capacity / 2 * 3), BUFFER_ALIGNMENT);
    uint8_t *data = aligned_alloc(BUFFER_ALIGNMENT, capacity + BUFFER_SLACK);
    if (!data)
        return fail_memory(err);
    if (buffer->data)
        memcpy(data, buffer->data, keep);
    free(buffer->data);
    buffer->data = data;
    buffer->capacity = capacity;
    return 0;
}

int buffer_reserve(struct buffer *buffer, size_t size, struct prong_error *err)
{
    return grow(buffer, size, 0, err);
}

int buffer_append(struct buffer *buffer, const void *bytes, size_t size, struct prong_error *err)
{
    if (grow(buffer, buffer->size + size, buffer->size, err) < 0)
        return -1;
    if (bytes)
        memcpy(buffer->data + buffer->size, bytes, size);
    else
        memset(buffer->data + buffer->size, 0, size);
    buffer->size += size;
    return 0;
}

void buffer_free(struct buffer *buffer)
{
    free(buffer->data);
    *buffer = (struct buffer){0};
}
