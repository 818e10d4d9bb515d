#include "io/dataset/parquet_encodings.h"

#include "src/base/numbers.h"

bool take_varint(struct bytes *rest, uint64_t *number)
{
    struct bytes byte;
    *number = 0;
    for (int shift = 0; shift < 64 && take_bytes(rest, 1, &byte); shift += 7) {
        *number |= (uint64_t)(*byte.data & 0x7F) << shift;
        if (*byte.data < 0x80)
            return true;
    }
    return false;
}

bool take_byte_array(struct bytes *rest, struct bytes *taken)
{
    return take_bytes(rest, sizeof(uint32_t), taken) &&
           take_bytes(rest, number_at(taken->data, sizeof(uint32_t), false), taken);
}

struct rle_reader rle_of_levels(struct bytes levels, int max)
{
    /* With one level there are no bytes. */
    return max ? (struct rle_reader){.rest = levels, .width = 32 - __builtin_clz((unsigned)max)}
               : (struct rle_reader){.left = UINT64_MAX};
}

static bool start_run(struct rle_reader *reader)
{
    uint64_t header;
    struct bytes value;
    reader->rest = bytes_after(reader->rest, reader->bit / 8);
    reader->bit = 0;
    if (!take_varint(&reader->rest, &header) || header > UINT32_MAX)
        return false;
    reader->is_packed = header & 1;
    reader->left = header / 2 * (reader->is_packed ? 8 : 1);
    if (reader->is_packed)
        return true;
    if (!take_bytes(&reader->rest, (uint64_t)DIVIDE_UP(reader->width, 8), &value))
        return false;
    reader->repeated = (uint32_t)number_at(value.data, (int)value.size, false);
    return true;
}

bool rle_next(struct rle_reader *reader, uint32_t *value)
{
    while (!reader->left)
        if (!start_run(reader))
            return false;
    reader->left--;
    *value = reader->repeated;
    if (!reader->is_packed)
        return true;
    uint64_t first = reader->bit / 8, skipped = reader->bit % 8;
    reader->bit += (uint64_t)reader->width;
    uint64_t end = DIVIDE_UP(reader->bit, 8);
    if (end > reader->rest.size)
        return false;
    uint64_t bits = number_at(reader->rest.data + first, (int)(end - first), false);
    *value = (uint32_t)(bits >> skipped & ((UINT64_C(1) << reader->width) - 1));
    return true;
}
