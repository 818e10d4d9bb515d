/* PNG through libpng. Alpha is dropped, gamma is ignored, and 16 bits become their high byte. */
#ifndef PRONG_IO_DECODE_PNG_H
#define PRONG_IO_DECODE_PNG_H

#include "io/decode/decoder.h"

struct image_source *png_source_open(struct decoder *decoder, const uint8_t *bytes, size_t size,
                                     struct prong_error *err);

#endif
