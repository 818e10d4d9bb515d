/* Decodes the blocks of a JPEG-compressed TIFF again, with the plain C IDCT.
 *
 * libtiff keeps its decompressor private, so it cannot be kept off the SIMD IDCT, and its pixels
 * for corrupt data depend on the machine (see jpeg_session.h). It still decodes each block first,
 * which leaves it to libtiff to accept or refuse the block. Then its pixels are overwritten.
 * Prong's own programs switch SIMD off instead (process_setup.h), and do not come here.
 *
 * Old-style JPEG (compression 6) is not covered: libtiff assembles its stream from tags and
 * fragments, and gives no access to the result. */
#ifndef PRONG_IO_DECODE_TIFF_JPEG_H
#define PRONG_IO_DECODE_TIFF_JPEG_H

#include "io/decode/jpeg_session.h"

#include <tiffio.h>

/* Zero-initialise it, and set `tiff` and `file`. Tables carry over from one block to the next, so
 * call one of the two functions below for every block that libtiff reads, in the same order. */
struct tiff_jpeg {
    TIFF *tiff;
    struct bytes file;
    struct jpeg_session session;
    bool has_session;
    struct prong_error ignored; /* receives the errors that libtiff ignores */
};

/* Overwrites the `size` bytes that libtiff has decoded from strip or tile `index` into `block`. */
int tiff_jpeg_decode(struct tiff_jpeg *jpeg, uint32_t index, uint8_t *block, size_t size,
                     struct prong_error *err);

/* For a block that libtiff has refused: reads only the tables in its header. */
void tiff_jpeg_skip(struct tiff_jpeg *jpeg, uint32_t index);

void tiff_jpeg_free(struct tiff_jpeg *jpeg);

#endif
