/* The last stage of a sample: normalisation, cast and layout in one table look-up. */
#ifndef PRONG_RENDER_STORE_H
#define PRONG_RENDER_STORE_H

#include "src/base/image.h"

enum dtype { DTYPE_UINT8, DTYPE_FLOAT32, DTYPE_FLOAT16, DTYPE_BFLOAT16, DTYPE_COUNT };
enum layout { LAYOUT_NCHW, LAYOUT_NHWC };

extern const char *const dtype_names[], *const layout_names[];

struct store {
    enum dtype dtype;
    enum layout layout;
    struct extent size;
    size_t value_bytes, sample_bytes;
    /* For each channel, the bits that are stored for each of the 256 levels. */
    uint32_t table[RGB_CHANNELS * 256];
};

struct recipe;

void store_prepare(struct store *store, const struct recipe *recipe, enum dtype dtype,
                   enum layout layout);

/* Both round to nearest, ties to even. */
uint16_t float16_bits(float value);
uint16_t bfloat16_bits(float value);

#endif
