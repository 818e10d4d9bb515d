#include "src/base/bulk.h"

#include "src/base/files.h"
#include "src/base/numbers.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { PIECE_BYTES = 8 << 20 };

static void release_pages(uint8_t *bytes, size_t size)
{
    size_t page = (size_t)sysconf(_SC_PAGESIZE), skipped = -(uintptr_t)bytes % page;
    if (size == PIECE_BYTES)
        madvise(bytes + skipped, (size - skipped) / page * page, MADV_DONTNEED);
}

static void move_contents(struct buffer *to, struct buffer *from)
{
    for (size_t done = 0; from->data && done < from->size; done += PIECE_BYTES) {
        size_t size = MIN(from->size - done, PIECE_BYTES);
        memcpy(to->data + to->size, from->data + done, size);
        to->size += size;
        release_pages(from->data + done, size);
    }
    buffer_free(from);
}

int bulk_reserve(struct buffer *buffer, size_t more, struct prong_error *err)
{
    if (buffer->data && more <= buffer->capacity - buffer->size)
        return 0;
    struct buffer larger = {0};
    if (buffer_reserve(&larger, MAX(buffer->size + more, 2 * buffer->capacity), err) < 0)
        return -1;
    move_contents(&larger, buffer);
    *buffer = larger;
    return 0;
}

int bulk_append(struct buffer *buffer, const void *bytes, size_t size, struct prong_error *err)
{
    return bulk_reserve(buffer, size, err) < 0 ? -1 : buffer_append(buffer, bytes, size, err);
}

int bulk_move(struct buffer *to, struct buffer *from, struct prong_error *err)
{
    if (bulk_reserve(to, from->size, err) < 0)
        return -1;
    move_contents(to, from);
    return 0;
}

int bulk_move_to_file(int fd, const char *name, struct buffer *from, struct prong_error *err)
{
    int result = 0;
    for (size_t done = 0; result == 0 && done < from->size; done += PIECE_BYTES) {
        size_t size = MIN(from->size - done, PIECE_BYTES);
        result = file_write_at(fd, name, from->data + done, size, done, err);
        release_pages(from->data + done, size);
    }
    buffer_free(from);
    return result;
}
