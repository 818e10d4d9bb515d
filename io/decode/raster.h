/* Rows of interleaved samples, as most formats hold them, and their conversion to RGB as Pillow
 * does it. Only the region that is asked for is converted. */
#ifndef PRONG_IO_DECODE_RASTER_H
#define PRONG_IO_DECODE_RASTER_H

#include "src/pixel/kernels.h"

/* Unsigned samples of 12 or 16 bits keep their highest 8. The others are clipped to 0..255. */
enum sample_type {
    SAMPLE_UNSIGNED,
    SAMPLE_SIGNED,
    SAMPLE_FLOAT,
    /* One little-endian sample of 16 bits holds red, green and blue. */
    SAMPLE_RGB555,
    SAMPLE_RGB565,
};

/* Further samples, such as alpha, are dropped. */
enum raster_colours {
    COLOURS_GREY,
    COLOURS_INVERTED_GREY,
    COLOURS_PALETTE,
    COLOURS_RGB,
    COLOURS_PREMULTIPLIED_RGB,
    COLOURS_CMYK,
};

struct raster {
    const uint8_t *top_row;
    ptrdiff_t stride; /* negative if the rows are stored from the bottom up */
    struct extent size;
    int samples, bits; /* in a pixel, and in a sample */
    enum sample_type type;
    bool big_endian;
    enum raster_colours colours;
    uint8_t order[RGB_CHANNELS]; /* the indices of red, green and blue; zeros mean 0, 1, 2 */
    uint8_t palette[RGB_CHANNELS][256];
};

static inline size_t raster_row_bytes(const struct raster *raster, size_t width)
{
    return (width * (size_t)raster->samples * (size_t)raster->bits + 7) / 8;
}

/* Lays the rows out in `buffer` with no gaps, and returns the first, or NULL. */
uint8_t *raster_allocate(struct raster *raster, struct buffer *buffer, struct prong_error *err);

/* For rows that turn out to be stored from the bottom up. */
void raster_flip(struct raster *raster);

/* One channel of Pillow's CMYK to RGB, where `inverse_black` is 255 - K. */
static inline uint8_t cmyk_to_rgb_channel(int ink, int inverse_black)
{
    int product = ink * inverse_black + 128;
    return (uint8_t)(inverse_black - ((product + (product >> 8)) >> 8));
}

/* Zero-initialise it. It is reused from one image to the next. The caller fills `raster`. */
struct raster_source {
    struct image_source source;
    struct raster raster;
    const struct kernels *kernels;
    struct region region; /* shrinks from the top as it is read */
    struct planes strip;
    struct buffer strip_memory, samples;
};

struct image_source *raster_source_open(struct raster_source *reader,
                                        const struct kernels *kernels);
void raster_source_free(struct raster_source *reader);

#endif
