/* A zip member or a Parquet page: bytes that must be unpacked or checked before they are used. The
 * caller adds the file's name to an error. */
#ifndef PRONG_IO_DATASET_CODING_H
#define PRONG_IO_DATASET_CODING_H

#include "io/dataset/codecs.h"
#include "src/base/buffer.h"

enum coding_form {
    CODING_PLAIN,      /* the bytes are the image */
    CODING_ZIP_MEMBER, /* they start with the member's local header */
    CODING_PAGE,       /* they are a page of images, each after its length */
    CODING_FORM_COUNT,
};

/* Part of a scan. */
struct coding {
    uint32_t size; /* once it is unpacked */
    uint32_t crc;
    union {
        uint32_t stored_size; /* of a member's data */
        uint32_t level_bytes; /* at the start of a page of version 2; they are not compressed */
    };
    uint32_t row, rows; /* the sample's place in a page */
    uint8_t form, codec, has_crc;
    /* If it is not 0, definition levels come first, and a row with a lower one is null. */
    uint8_t max_level;
};

/* Takes from the front of `rest`. False if that is too short. */
static inline bool take_bytes(struct bytes *rest, uint64_t size, struct bytes *taken)
{
    if (size > rest->size)
        return false;
    *taken = (struct bytes){.data = rest->data, .size = size};
    *rest = bytes_after(*rest, size);
    return true;
}

enum { ZIP_LOCAL_HEADER_BYTES = 30 };

/* Makes room in `out` for a member, and returns where to read its `span` stored bytes, or NULL. */
uint8_t *coding_reserve_member(const struct coding *coding, size_t span, struct buffer *out,
                               struct prong_error *err);

/* After that read, leaves the member's own bytes in `out`, and sets its size. */
int coding_unpack_member(const struct coding *coding, struct bytes stored, struct buffer *out,
                         struct prong_error *err);

int coding_unpack_page(const struct coding *coding, struct bytes stored, struct buffer *out,
                       struct prong_error *err);

#endif
