/* Decodes a region of a tiled record on the CPU, one row of tiles to a strip. */
#ifndef PRONG_IO_PACK_TILED_SOURCE_H
#define PRONG_IO_PACK_TILED_SOURCE_H

#include "io/pack/tiled_crop.h"

/* Starts as zeros, and serves one record after another. */
struct tiled_source {
    struct image_source source;
    const struct kernels *kernels;
    struct record record;
    struct tiled_crop crop;
    int next_tile_row, next_chroma_tile_row;
    struct planes strip;
    struct planes chroma; /* subsampled Cb and Cr: the last two rows of tiles, as a ring */
    struct buffer strip_memory, chroma_memory;
};

/* Reads nothing until a region is selected. */
struct image_source *tiled_source_open(struct tiled_source *tiled, const struct record *record,
                                       const struct kernels *kernels);
void tiled_source_free(struct tiled_source *tiled);

#endif
