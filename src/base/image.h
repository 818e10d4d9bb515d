/* Images in memory, and sources that deliver one in strips. Images are planar and 8-bit everywhere
 * between the decoder and the final store. */
#ifndef PRONG_BASE_IMAGE_H
#define PRONG_BASE_IMAGE_H

#include "src/base/buffer.h"

enum { RGB_CHANNELS = 3 };

struct extent {
    int width, height;
};

struct region {
    int left, top, width, height;
};

/* A view of pixels. One channel means grey, which stands for three equal ones. */
struct planes {
    uint8_t *plane[RGB_CHANNELS];
    ptrdiff_t stride;
    int width, height, channels;
};

/* Lays an image out in `buffer`, with aligned rows. */
int planes_allocate(struct planes *planes, struct buffer *buffer, struct extent size, int channels,
                    struct prong_error *err);

/* Lays three planes out in `buffer`, with no gap between rows. */
int planes_allocate_dense(struct planes *planes, struct buffer *buffer, struct extent size,
                          struct prong_error *err);

static inline struct planes planes_without_gaps(uint8_t *first, struct extent size)
{
    size_t pixels = (size_t)size.width * (size_t)size.height;
    /* Positional, since GPU compilers build this header as C++. */
    struct planes planes = {{first, first + pixels, first + 2 * pixels},
                            size.width,
                            size.width,
                            size.height,
                            RGB_CHANNELS};
    return planes;
}

/* Copies a grey image into its other two planes, which must be allocated. */
void planes_add_color(struct planes *planes);

static inline struct planes planes_crop(struct planes planes, struct region region)
{
    for (int c = 0; c < planes.channels; c++)
        planes.plane[c] += region.top * planes.stride + region.left;
    planes.width = region.width;
    planes.height = region.height;
    return planes;
}

/* An open image, which gives the pixels of one region in strips small enough to stay in cache. */
struct image_source {
    struct extent size;
    int channels;
    /* Chooses the region. Call it once. */
    int (*select)(struct image_source *source, struct region region, struct prong_error *err);
    /* Gives the next rows of the region: at least one. They live in a `struct buffer`, until the
     * next call. */
    int (*next_strip)(struct image_source *source, struct planes *strip, struct prong_error *err);
};

/* The source of an image that is already in memory. */
struct memory_source {
    struct image_source source;
    struct planes planes;
};

struct image_source *memory_source_open(struct memory_source *memory, struct planes planes);

/* Copies the selected region of `source` into `planes`, which are of its size. */
int image_read_strips(struct image_source *source, const struct planes *planes,
                      struct prong_error *err);

/* Copies a region of `source` into `buffer`. */
int image_read_region(struct image_source *source, struct region region, struct buffer *buffer,
                      struct planes *planes, struct prong_error *err);

#endif
