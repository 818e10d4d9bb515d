#include "tests/unit/support/rng.h"

#include "src/base/numbers.h"

#include <string.h>

/* SplitMix64. */
static uint64_t next_bits(struct rng *rng)
{
    uint64_t bits = rng->state += 0x9E3779B97F4A7C15;
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9;
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EB;
    return bits ^ bits >> 31;
}

int rng_int(struct rng *rng, int min, int max)
{
    return min + (int)(next_bits(rng) % ((uint64_t)(max - min) + 1));
}

int rng_int_or_edge(struct rng *rng, int min, int max)
{
    int choice = rng_int(rng, 0, 3);
    return choice == 0 ? min : choice == 1 ? max : rng_int(rng, min, max);
}

void rng_bytes(struct rng *rng, void *bytes, size_t size)
{
    for (size_t done = 0; done < size; done += sizeof(uint64_t)) {
        uint64_t bits = next_bits(rng);
        memcpy((uint8_t *)bytes + done, &bits, MIN(size - done, sizeof bits));
    }
}

void rng_pixels(struct rng *rng, uint8_t *pixels, size_t count)
{
    rng_bytes(rng, pixels, count);
    if (rng_int(rng, 0, 2) == 0)
        for (size_t i = 0; i < count; i++)
            pixels[i] = pixels[i] & 1 ? 255 : 0;
}

struct region rng_region(struct rng *rng, struct extent image)
{
    struct region region;
    region.width = rng_int_or_edge(rng, 1, image.width);
    region.height = rng_int_or_edge(rng, 1, image.height);
    region.left = rng_int_or_edge(rng, 0, image.width - region.width);
    region.top = rng_int_or_edge(rng, 0, image.height - region.height);
    return region;
}
