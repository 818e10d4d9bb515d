/* Decodes an image file as Pillow's convert("RGB") does, detecting its format from its content. A
 * file is bad if Pillow would refuse it. docs/images.md has the exceptions. */
#ifndef PRONG_IO_DECODE_DECODER_H
#define PRONG_IO_DECODE_DECODER_H

#include "io/decode/orientation.h"
#include "io/decode/raster.h"

/* Pillow's limit against decompression bombs. */
#define IMAGE_MAX_PIXELS 178956970
/* Rows are padded, so a longer and thinner image could take many times its pixels' memory. */
#define IMAGE_MAX_SIDE 1000000
#define IMAGE_MAX_BYTES ((size_t)1 << 31)

/* What a PNG, TIFF or Netpbm file holds besides 8-bit colours and alpha. */
enum image_loss { LOSES_RANGE = 1, LOSES_BANDS = 2, LOSES_PAGES = 4 };

/* One thread's state. Zero-initialise it, and set `kernels`. */
struct decoder {
    const struct kernels *kernels;
    bool libjpeg_only;   /* for checking our own JPEG kernels against it */
    uint64_t max_pixels; /* 0 for IMAGE_MAX_PIXELS; fuzzers set a lower limit */
    int orientation;     /* of the last image opened */
    int losses;          /* its `image_loss` flags */

    struct jpeg_source *jpeg;
    struct raster_source raster; /* for every other format */
    struct oriented_source oriented;
    struct buffer pixels, scratch, exif;
};

enum { DECODER_SIGNATURE_BYTES = 4096 };

/* Given that many of a file's first bytes, fails as `decoder_open` would for an unknown format. */
int decoder_check_signature(const uint8_t *bytes, size_t size, struct prong_error *err);

/* Whether an image is bad is decided here, so that it cannot depend on the crop. The source reads
 * from `bytes`, and is valid until the next call. */
struct image_source *decoder_open(struct decoder *decoder, const uint8_t *bytes, size_t size,
                                  struct prong_error *err);

/* Applies `decoder->orientation` to `stored`, the source of the last image opened. */
struct image_source *decoder_upright(struct decoder *decoder, struct image_source *stored,
                                     struct prong_error *err);

void decoder_free(struct decoder *decoder);

#endif
