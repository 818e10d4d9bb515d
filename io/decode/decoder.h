/* Decodes an image file as Pillow's convert("RGB") does, telling its format by its content. */
#ifndef PRONG_IO_DECODE_DECODER_H
#define PRONG_IO_DECODE_DECODER_H

#include "io/decode/orientation.h"
#include "src/kernels/kernels.h"

/* Pillow refuses more. */
#define IMAGE_MOST_PIXELS 178956970
#define IMAGE_MOST_BYTES ((size_t)1 << 31)

/* One thread's state. Starts as zeros but for `kernels`. */
struct decoder {
    const struct kernels *kernels;
    bool libjpeg_only; /* for checking our own JPEG kernels against it */
    int orientation;   /* of the last image opened */
    struct turned_source turned;
    struct jpeg_source *jpeg;
    struct memory_source whole; /* for formats that decode all at once */
    struct buffer interleaved, planar;
};

/* Whether an image is bad is settled here, so that it cannot depend on the crop. The source reads
 * from `bytes`, and lasts until the next call. */
struct image_source *decoder_open(struct decoder *decoder, const uint8_t *bytes, size_t size,
                                  struct prong_error *err);

/* Turns the last image opened, which `stored` gives, as `decoder->orientation` says. */
struct image_source *decoder_upright(struct decoder *decoder, struct image_source *stored,
                                     struct prong_error *err);

void decoder_free(struct decoder *decoder);

/* For the decoders of each format. */
int decoder_check_size(uint64_t width, uint64_t height, struct prong_error *err);

#endif
