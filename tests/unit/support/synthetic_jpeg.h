/* The coefficients of an invented JPEG, the same on every platform. */
#ifndef PRONG_TESTS_SYNTHETIC_JPEG_H
#define PRONG_TESTS_SYNTHETIC_JPEG_H

#include "io/pack/tiled_encode.h"
#include "tests/unit/support/rng.h"

struct synthetic_jpeg {
    struct coefficients image;
    struct tiled_layout layout;
    uint16_t quant[RGB_CHANNELS][BLOCK_COEFFICIENTS];
    int16_t *blocks[RGB_CHANNELS];
};

/* Most pixels come out within range, so that clamping hides no mistake. Some tiles are smooth, some
 * are empty, and a few blocks hold the largest values that the code takes. */
void synthetic_jpeg_random(struct synthetic_jpeg *jpeg, struct rng *rng, enum record_kind kind,
                           struct extent size);

int16_t *synthetic_jpeg_block(const struct synthetic_jpeg *jpeg, int component, int x, int y);

void synthetic_jpeg_free(struct synthetic_jpeg *jpeg);

#endif
