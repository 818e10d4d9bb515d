/* Finds an image's orientation where Pillow does: in its EXIF, or failing that in its XMP. Broken
 * metadata gives no orientation, and never makes an image bad. */
#ifndef PRONG_IO_DECODE_EXIF_H
#define PRONG_IO_DECODE_EXIF_H

#include "io/decode/bytes.h"

#define EXIF_PREFIX "Exif\0\0"

/* Returns 1 to 8. Either argument may be empty, and `exif` may start with EXIF_PREFIX. */
int exif_orientation(struct bytes exif, struct bytes xmp);

#endif
