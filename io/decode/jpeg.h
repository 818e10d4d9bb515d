/* JPEG, decoding only the rows and columns that a region needs. libjpeg-turbo reads every header,
 * and decodes the images that baseline.h does not support. */
#ifndef PRONG_IO_DECODE_JPEG_H
#define PRONG_IO_DECODE_JPEG_H

#include "io/decode/bytes.h"
#include "io/decode/decoder.h"

#define JPEG_SIGNATURE "\xFF\xD8\xFF"

struct image_source *jpeg_source_open(struct decoder *decoder, struct bytes file,
                                      struct prong_error *err);
void jpeg_source_free(struct jpeg_source *jpeg);

#endif
