#include "io/dataset/coding.h"

enum { NAME_LENGTH_AT = 26, EXTRA_LENGTH_AT = 28 };

static int check_crc(const struct coding *coding, struct bytes bytes, struct prong_error *err)
{
    return !coding->has_crc || codec_crc32(bytes) == coding->crc
               ? 0
               : fail_with(err, "it is damaged: its bytes do not match their CRC; copy it again");
}

uint8_t *coding_reserve_member(const struct coding *coding, size_t span, struct buffer *out,
                               struct prong_error *err)
{
    size_t start = coding->codec == CODEC_NONE ? 0 : coding->size;
    return buffer_reserve(out, start + span, err) < 0 ? NULL : out->data + start;
}

int coding_unpack_member(const struct coding *coding, struct bytes stored, struct buffer *out,
                         struct prong_error *err)
{
    if (stored.size < ZIP_LOCAL_HEADER_BYTES || !bytes_start_with(stored, "PK\x03\x04"))
        return fail_with(err, "it is damaged: the member's header is missing; copy it again");
    size_t start = ZIP_LOCAL_HEADER_BYTES + number_at(stored.data + NAME_LENGTH_AT, 2, false) +
                   number_at(stored.data + EXTRA_LENGTH_AT, 2, false);
    if (!bytes_in_bounds(stored, start, coding->stored_size))
        return fail_with(err, "it is damaged: the member runs into the next; copy it again");
    stored = (struct bytes){.data = stored.data + start, .size = coding->stored_size};
    if (codec_decompress(coding->codec, stored, out->data, coding->size, err) < 0)
        return -1;
    out->size = coding->size;
    return check_crc(coding, (struct bytes){.data = out->data, .size = out->size}, err);
}

int coding_unpack_page(const struct coding *coding, struct bytes stored, struct buffer *out,
                       struct prong_error *err)
{
    size_t levels = coding->level_bytes;
    if (levels > stored.size || levels > coding->size)
        return fail_with(err, "it is damaged: a page is shorter than its levels; copy it again");
    if (check_crc(coding, stored, err) < 0 || buffer_reserve(out, coding->size, err) < 0)
        return -1;
    out->size = coding->size;
    memcpy(out->data, stored.data, levels);
    return codec_decompress(coding->codec, bytes_after(stored, levels), out->data + levels,
                            coding->size - levels, err);
}
