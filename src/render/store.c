#include "src/render/store.h"

#include "src/recipe/recipe.h"

#include <math.h>
#include <string.h>

const char *const dtype_names[] = {"uint8", "float32", "float16", "bfloat16", NULL};
const char *const layout_names[] = {"nchw", "nhwc", NULL};

static uint32_t float32_bits(float value)
{
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

uint16_t float16_bits(float value)
{
    enum { INFINITE = 0x7C00, LEAST_EXPONENT = -14, MANTISSA_BITS = 10 };
    float size = fabsf(value);
    int exponent = size > 0 ? MAX(ilogbf(size), LEAST_EXPONENT) : LEAST_EXPONENT;
    /* The leading one carries into the exponent's field, as does a mantissa that rounds up. */
    int bits = ((exponent - LEAST_EXPONENT) << MANTISSA_BITS) +
               (int)rintf(ldexpf(size, MANTISSA_BITS - exponent));
    return (uint16_t)((signbit(value) ? 0x8000 : 0) | MIN(bits, INFINITE));
}

uint16_t bfloat16_bits(float value)
{
    uint32_t bits = float32_bits(value);
    return (uint16_t)((bits + 0x7FFF + (bits >> 16 & 1)) >> 16);
}

static uint32_t stored_bits(const struct recipe *recipe, enum dtype dtype, int channel, int level)
{
    if (dtype == DTYPE_UINT8)
        return (uint32_t)level;
    /* torchvision's own operations, in its order. */
    float value = (float)level * (float)(1.0 / 255);
    if (recipe->normalizes)
        value = (value - (float)recipe->normalization.mean[channel]) /
                (float)recipe->normalization.std[channel];
    if (dtype == DTYPE_FLOAT32)
        return float32_bits(value);
    return dtype == DTYPE_FLOAT16 ? float16_bits(value) : bfloat16_bits(value);
}

void store_prepare(struct store *store, const struct recipe *recipe, enum dtype dtype,
                   enum layout layout)
{
    static const size_t value_bytes[DTYPE_COUNT] = {1, 4, 2, 2};
    *store = (struct store){dtype, layout, recipe->size, .value_bytes = value_bytes[dtype]};
    store->sample_bytes =
        store->value_bytes * RGB_CHANNELS * (size_t)store->size.width * (size_t)store->size.height;
    for (int i = 0; i < (int)COUNT_OF(store->table); i++)
        store->table[i] = stored_bits(recipe, dtype, i / 256, i % 256);
}
