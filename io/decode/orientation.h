/* Rotates or flips an image by its EXIF orientation, as Pillow's ImageOps.exif_transpose does. */
#ifndef PRONG_IO_DECODE_ORIENTATION_H
#define PRONG_IO_DECODE_ORIENTATION_H

#include "src/base/image.h"

/* An orientation is EXIF's number, from 1 to 8. Only a pack of format 1 leaves it unknown. */
enum { ORIENTATION_UNKNOWN, ORIENTATION_UPRIGHT, ORIENTATION_LAST = 8 };

/* Zero-initialise it. It is reused from one image to the next. */
struct oriented_source {
    struct image_source source;
    struct image_source *stored;
    /* x and y are the stored image's axes. */
    bool transposes, mirrors_x, mirrors_y;
    struct planes region, strip;
    int next_row;
    struct buffer region_memory, strip_memory;
};

/* Returns `stored` itself if it is upright. Only the part of it under a region is decoded. */
struct image_source *oriented_source_open(struct oriented_source *oriented,
                                          struct image_source *stored, int orientation);
void oriented_source_free(struct oriented_source *oriented);

#endif
