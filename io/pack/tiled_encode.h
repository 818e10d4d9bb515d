/* Makes a tiled record from DCT coefficients. */
#ifndef PRONG_IO_PACK_TILED_ENCODE_H
#define PRONG_IO_PACK_TILED_ENCODE_H

#include "io/decode/tiled_layout.h"
#include "io/pack/record.h"

struct coefficients {
    enum record_kind kind;
    struct extent size;
    const uint16_t *quant[RGB_CHANNELS]; /* row by row */
    /* The blocks in one row of a component, each 64 quantised coefficients row by row. */
    const int16_t *(*block_row)(void *context, int component, int row);
    void *context;
};

/* Replaces the contents of `out`, and fills all of `entry` but its offset. Returns 1, 0 if a
 * coefficient is too large for the code, or -1. */
int tiled_encode(const struct coefficients *image, const struct kernels *kernels,
                 struct buffer *out, struct pack_entry *entry, struct prong_error *err);

#endif
