/* Decodes a region of a tiled record on the CPU, one row of tiles to a strip. */
#ifndef PRONG_IO_PACK_TILED_SOURCE_H
#define PRONG_IO_PACK_TILED_SOURCE_H

#include "io/decode/tile_strips.h"
#include "io/pack/tiled_crop.h"

/* Zero-initialise it. It is reused from one record to the next. */
struct tiled_source {
    struct image_source source;
    const struct kernels *kernels;
    struct record record;
    struct tiled_crop crop;
    struct tile_strips strips;
    size_t prefetched; /* bytes of the crop's body */
    /* Of the strip that is being decoded. */
    int result;
    struct prong_error *err;
};

/* Reads nothing until a region is selected. */
struct image_source *tiled_source_open(struct tiled_source *tiled, const struct record *record,
                                       const struct kernels *kernels);
void tiled_source_free(struct tiled_source *tiled);

#endif
