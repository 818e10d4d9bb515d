/* Gathers the blocks (strips or tiles) of a TIFF, and its planes, into one raster. As in Pillow,
 * compressed ones are read by libtiff, and the others need no more of the file than their own
 * bytes. */
#ifndef PRONG_IO_DECODE_TIFF_BLOCKS_H
#define PRONG_IO_DECODE_TIFF_BLOCKS_H

#include "io/decode/decoder.h"
#include "io/decode/ifd.h"

/* Both take a raster whose size and pixel format are set, and fill in its rows. */
int tiff_read_uncompressed(struct decoder *decoder, const struct ifd *ifd, struct raster *raster,
                           struct prong_error *err);
int tiff_read_with_libtiff(struct decoder *decoder, struct bytes file, struct raster *raster,
                           struct prong_error *err);

/* The strips or tiles of each plane are in row-major order. */
struct block_grid {
    uint64_t width, height; /* of a block, which may be larger than the image */
    int planes;             /* 1 if the samples are interleaved */
};

struct block_location {
    struct region region;
    int plane; /* `planes` or more if the index is past the last block */
};

uint64_t block_grid_count(struct block_grid grid, const struct raster *raster);
struct block_location block_grid_locate(struct block_grid grid, const struct raster *raster,
                                        uint64_t index);

/* The bytes of `width` pixels in a block. */
size_t block_grid_row_bytes(struct block_grid grid, const struct raster *raster, size_t width);

/* Copies a block into `pixels`, which are the raster's. */
void block_grid_paste(struct block_grid grid, const struct raster *raster, uint8_t *pixels,
                      struct block_location location, const uint8_t *block);

#endif
