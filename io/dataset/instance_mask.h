/* Draws an object's shape, pixel for pixel as pycocotools does, but only within its bounds. */
#ifndef PRONG_IO_DATASET_INSTANCE_MASK_H
#define PRONG_IO_DATASET_INSTANCE_MASK_H

#include "io/dataset/object_row.h"

/* Starts as zeros, and is reused from one mask to the next. */
struct instance_mask {
    struct region region; /* the mask is 0 outside it; it may be empty */
    ptrdiff_t stride;
    struct buffer pixels; /* of the region: 0 or 1 */
    struct buffer polygon;
};

/* Draws the part within `wanted`. It checks the shape, so that may come from a file. */
int instance_mask_draw(struct instance_mask *mask, struct shape shape, struct extent image,
                       struct region wanted, struct prong_error *err);

void instance_mask_free(struct instance_mask *mask);

#endif
