/* Turns rows of JPEG tiles into strips of RGB: upsampling and colour, as libjpeg-turbo does them.
 * The tiles come from a pack or from a baseline JPEG. */
#ifndef PRONG_IO_DECODE_TILE_STRIPS_H
#define PRONG_IO_DECODE_TILE_STRIPS_H

#include "io/decode/tiled_layout.h"
#include "src/pixel/kernels.h"

/* Gives, for each component, the samples that a region depends on, and the tiles that hold them. */
void tiles_locate(const struct tiled_layout *layout, struct region region,
                  struct region samples[RGB_CHANNELS], struct region tiles[RGB_CHANNELS]);

/* The located tiles of one component in one row. The caller sets the run's data pointers. */
static inline struct tile_run tiles_run(struct region samples, struct region tiles, int tile_row)
{
    int top = samples.top - tile_row * TILE_SIDE;
    struct tile_run run = {.count = tiles.width,
                           .first_row = MAX(top, 0),
                           .end_row = MIN(top + samples.height, TILE_SIDE)};
    return run;
}

/* The result of tiles_locate, and a callback that decodes those tiles. Each component's rows are
 * asked for in order. */
struct tile_provider {
    const struct kernels *kernels;
    const struct tiled_layout *layout;
    const struct region *samples, *tiles;
    void (*decode_row)(void *context, int component, int tile_row, uint8_t *out, ptrdiff_t stride);
    void *context;
};

/* Zero-initialise it. It is reused from one image to the next. */
struct tile_strips {
    struct tile_provider provider;
    int next_tile_row, next_chroma_tile_row;
    struct planes strip;
    struct planes chroma; /* subsampled Cb and Cr: the last two rows of tiles, as a ring */
    struct buffer strip_memory, chroma_memory;
};

int tile_strips_begin(struct tile_strips *strips, struct tile_provider provider,
                      struct prong_error *err);

/* The region's part of the next row of tiles. */
struct planes tile_strips_next(struct tile_strips *strips);

void tile_strips_free(struct tile_strips *strips);

#endif
