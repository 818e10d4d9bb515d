/* LEB128 numbers of up to 32 bits, in which objects and masks are stored. */
#ifndef PRONG_IO_DATASET_VARINT_H
#define PRONG_IO_DATASET_VARINT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum { MAX_VARINT_BYTES = 5 };

/* Returns the end of what it wrote. */
static inline uint8_t *varint_put(uint8_t *out, uint32_t value)
{
    for (; value >= 0x80; value >>= 7)
        *out++ = (uint8_t)(value | 0x80);
    *out++ = (uint8_t)value;
    return out;
}

static inline uint8_t *varint_put_signed(uint8_t *out, int32_t value)
{
    return varint_put(out, value < 0 ? ~((uint32_t)value << 1) : (uint32_t)value << 1);
}

/* A read past the end gives 0 and sets `has_failed`, so a caller can check once after many. */
struct varint_reader {
    const uint8_t *at, *end;
    bool has_failed;
};

static inline uint32_t varint_get(struct varint_reader *reader)
{
    uint32_t value = 0;
    for (int shift = 0; shift < 32 && reader->at < reader->end; shift += 7) {
        uint8_t byte = *reader->at++;
        value |= (uint32_t)(byte & 0x7F) << shift;
        if (byte < 0x80)
            return value;
    }
    reader->has_failed = true;
    return 0;
}

static inline int32_t varint_get_signed(struct varint_reader *reader)
{
    uint32_t value = varint_get(reader);
    return (int32_t)(value & 1 ? ~(value >> 1) : value >> 1);
}

/* Passes over `size` bytes, and returns the first, or NULL. */
static inline const uint8_t *varint_take(struct varint_reader *reader, size_t size)
{
    if (size > (size_t)(reader->end - reader->at)) {
        reader->has_failed = true;
        return NULL;
    }
    reader->at += size;
    return reader->at - size;
}

#endif
