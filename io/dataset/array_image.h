/* 2-D arrays as the images and masks of the uint8 path. */
#ifndef PRONG_IO_DATASET_ARRAY_IMAGE_H
#define PRONG_IO_DATASET_ARRAY_IMAGE_H

#include "src/base/array.h"
#include "src/pixel/kernels.h"

/* Starts as zeros. Its owner frees `pixels`. */
struct array_image {
    struct image_source source;
    struct array_source *array;
    const struct kernels *kernels;
    struct planes planes;
    struct buffer pixels;
};

bool array_fits_image(struct array_shape shape);

/* For uint8 of one or three channels. Fails if it is beyond the limits of an image. */
struct image_source *array_image_open(struct array_image *image, struct array_source *array,
                                      const struct kernels *kernels, struct prong_error *err);

/* Writes a region of a mask with no gaps. Fails if a value is no class number. */
int array_read_classes(struct array_source *mask, struct region region, uint16_t *out,
                       struct prong_error *err);

#endif
