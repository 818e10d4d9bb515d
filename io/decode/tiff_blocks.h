/* Gathers the strips or tiles of a TIFF, and its planes, into one raster. As in Pillow, compressed
 * ones are read by libtiff, and the others need no more of the file than their own bytes. */
#ifndef PRONG_IO_DECODE_TIFF_BLOCKS_H
#define PRONG_IO_DECODE_TIFF_BLOCKS_H

#include "io/decode/decoder.h"
#include "io/decode/ifd.h"

/* Both take a raster with its size and form, and give it rows. */
int tiff_read_uncompressed(struct decoder *decoder, const struct ifd *ifd, struct raster *raster,
                           struct prong_error *err);
int tiff_read_with_libtiff(struct decoder *decoder, struct bytes file, struct raster *raster,
                           struct prong_error *err);

/* The strips or tiles of each plane go across, then down. */
struct block_grid {
    uint64_t width, height; /* of a block, which may be larger than the image */
    int planes;             /* 1 if the samples are interleaved */
};

struct block_place {
    struct region region;
    int plane; /* past the last if the block is one too many */
};

uint64_t block_grid_count(struct block_grid grid, const struct raster *raster);
struct block_place block_grid_place(struct block_grid grid, const struct raster *raster,
                                    uint64_t index);

/* The bytes of `width` pixels in a block. */
size_t block_grid_row_bytes(struct block_grid grid, const struct raster *raster, size_t width);

/* Copies a block into `pixels`, which are the raster's. */
void block_grid_paste(struct block_grid grid, const struct raster *raster, uint8_t *pixels,
                      struct block_place place, const uint8_t *block);

#endif
