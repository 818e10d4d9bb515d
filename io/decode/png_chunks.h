/* The chunks of a PNG, read as Pillow reads them. It is stricter than libpng about some, such as a
 * comment's checksum, and more lenient about others, such as the image data's. */
#ifndef PRONG_IO_DECODE_PNG_CHUNKS_H
#define PRONG_IO_DECODE_PNG_CHUNKS_H

#include "io/decode/bytes.h"
#include "src/base/buffer.h"

enum { PNG_SIGNATURE_SIZE = 8, CHUNK_HEADER_SIZE = 8, CHUNK_CHECKSUM_SIZE = 4 };

/* Zero-initialise it, and set `file`. */
struct png_chunks {
    struct bytes file;
    /* The data of the current chunk. It may claim to end past the end of the file. */
    uint64_t start, end;

    uint32_t width, height;
    int depth, colour_type;
    bool is_interlaced;
    struct bytes palette;

    struct bytes exif;
    struct buffer inflated, hex_exif, xmp;
    size_t text_size;
    uint64_t frames;
    bool has_frame_control;
};

/* Reads up to the first chunk of image data, and makes that the current chunk. */
int png_chunks_read_leading(struct png_chunks *chunks, struct prong_error *err);

/* Moves to the next chunk if it is image data too. */
bool png_chunks_next_data(struct png_chunks *chunks);

/* Reads the chunks after the current one, and returns the image's orientation, or -1. */
int png_chunks_read_trailing(struct png_chunks *chunks, struct prong_error *err);

void png_chunks_free(struct png_chunks *chunks);

#endif
