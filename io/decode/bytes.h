/* Reading numbers and signatures out of a file in memory. */
#ifndef PRONG_IO_DECODE_BYTES_H
#define PRONG_IO_DECODE_BYTES_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

struct bytes {
    const uint8_t *data;
    size_t size;
};

/* For a string literal, which may hold NULs. */
#define BYTES_OF(literal) \
    ((struct bytes){.data = (const uint8_t *)(literal), .size = sizeof(literal) - 1})
#define bytes_start_with(bytes, literal) bytes_match_at(bytes, 0, BYTES_OF(literal))

static inline bool bytes_in_bounds(struct bytes bytes, uint64_t at, uint64_t count)
{
    return at <= bytes.size && count <= bytes.size - at;
}

static inline bool bytes_match_at(struct bytes bytes, size_t at, struct bytes part)
{
    return bytes_in_bounds(bytes, at, part.size) &&
           memcmp(bytes.data + at, part.data, part.size) == 0;
}

/* What follows the first `count` bytes, which may be nothing. */
static inline struct bytes bytes_after(struct bytes bytes, uint64_t count)
{
    size_t skipped = count < bytes.size ? count : bytes.size;
    return skipped ? (struct bytes){.data = bytes.data + skipped, .size = bytes.size - skipped}
                   : bytes;
}

static inline uint64_t number_at(const uint8_t *at, int size, bool big_endian)
{
    uint64_t number = 0;
    for (int i = 0; i < size; i++)
        number = number << 8 | at[big_endian ? i : size - 1 - i];
    return number;
}

static inline uint32_t big_endian_at(const uint8_t *at, int size)
{
    return (uint32_t)number_at(at, size, true);
}

static inline uint32_t little_endian_at(const uint8_t *at, int size)
{
    return (uint32_t)number_at(at, size, false);
}

#endif
