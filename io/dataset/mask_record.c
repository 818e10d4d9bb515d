#include "io/dataset/mask_record.h"

#include "io/dataset/varint.h"
#include "src/base/bulk.h"
#include "src/base/hash.h"
#include "src/base/numbers.h"

#include <string.h>

enum { BAND_ROWS = 32, FILL_UNIT = 16, MAX_PIXEL_BYTES = 4 };

/* The record starts with one for each band. */
struct band {
    uint32_t end;      /* from the start of the record */
    uint32_t checksum; /* the low half of its bytes' hash */
};

static size_t head_bytes(uint32_t height)
{
    return DIVIDE_UP((size_t)height, BAND_ROWS) * sizeof(struct band);
}

static int encode_row(const uint16_t *row, int width, struct buffer *out, struct prong_error *err)
{
    if (bulk_reserve(out, (size_t)width * MAX_PIXEL_BYTES, err) < 0)
        return -1;
    uint8_t *to = out->data + out->size;
    for (int x = 0, end = 0; x < width; x = end) {
        while (end < width && row[end] == row[x])
            end++;
        to = varint_put(varint_put(to, row[x]), (uint32_t)(end - x));
    }
    out->size = (size_t)(to - out->data);
    return 0;
}

int mask_record_encode(const uint16_t *values, struct extent size, struct buffer *out,
                       struct pack_entry *entry, struct prong_error *err)
{
    size_t head = head_bytes((uint32_t)size.height);
    out->size = 0;
    if (buffer_append(out, NULL, head, err) < 0)
        return -1;
    for (int top = 0; top < size.height; top += BAND_ROWS) {
        size_t start = out->size;
        for (int y = top; y < MIN(top + BAND_ROWS, size.height); y++)
            if (encode_row(values + (ptrdiff_t)y * size.width, size.width, out, err) < 0)
                return -1;
        ((struct band *)out->data)[top / BAND_ROWS] =
            (struct band){.end = (uint32_t)out->size,
                          .checksum = (uint32_t)hash_bytes(out->data + start, out->size - start)};
    }
    *entry = (struct pack_entry){.checksum = hash_bytes(out->data, head),
                                 .size = (uint32_t)out->size,
                                 .width = (uint32_t)size.width,
                                 .height = (uint32_t)size.height};
    return 0;
}

/* Later runs overwrite what lies after this one, so it may be filled in whole units. */
static void fill(uint16_t *out, uint16_t value, int count, int room)
{
    int x = 0;
    for (; x < count && x + FILL_UNIT <= room; x += FILL_UNIT)
        for (int i = 0; i < FILL_UNIT; i++)
            out[x + i] = value;
    for (; x < count; x++)
        out[x] = value;
}

/* Keeps `count` pixels from `left` on. */
static bool decode_row(struct varint_reader *reader, uint32_t width, int left, int count,
                       uint16_t *out)
{
    for (uint32_t x = 0, length; x < width; x += length) {
        uint32_t value = varint_get(reader);
        length = varint_get(reader);
        if (value > UINT16_MAX || length == 0 || length > width - x)
            return false;
        int start = MAX((int)x - left, 0), end = MIN((int)(x + length) - left, count);
        if (start < end)
            fill(out + start, (uint16_t)value, end - start, count - start);
    }
    return true;
}

static bool decode_band(struct varint_reader reader, uint32_t width, int top, struct region region,
                        uint16_t *out)
{
    for (int y = top; y < MIN(top + BAND_ROWS, region.top + region.height); y++)
        if (!decode_row(&reader, width, region.left, y < region.top ? 0 : region.width,
                        out + (ptrdiff_t)MAX(y - region.top, 0) * region.width))
            return false;
    return true;
}

int mask_record_decode(const struct record *record, struct region region,
                       const struct kernels *kernels, struct mask_record_scratch *scratch,
                       uint16_t *out, struct prong_error *err)
{
    size_t head = head_bytes(record->entry.height);
    if (record_read_head(record, head, kernels, &scratch->head, err) < 0)
        return -1;
    const struct band *bands = (const struct band *)scratch->head.data;
    int first = region.top / BAND_ROWS, last = (region.top + region.height - 1) / BAND_ROWS;
    size_t offset = first ? bands[first - 1].end : head, limit = bands[last].end;
    if (limit <= offset)
        return fail_damaged(record, 0, head, err);
    if (record_read(record, offset, limit - offset, &scratch->bands, err) < 0)
        return -1;
    size_t start = offset;
    for (int band = first; band <= last; start = bands[band++].end) {
        if (bands[band].end < start || bands[band].end > limit)
            return fail_damaged(record, 0, head, err);
        const uint8_t *bytes = scratch->bands.data + (start - offset);
        size_t size = bands[band].end - start;
        if ((uint32_t)kernels->hash(bytes, size) != bands[band].checksum ||
            !decode_band((struct varint_reader){.at = bytes, .end = bytes + size},
                         record->entry.width, band * BAND_ROWS, region, out))
            return fail_damaged(record, start, size, err);
    }
    return 0;
}
