/* Seeded inputs for tests. Draw only once in each statement where the result must be the same on
 * every compiler: C leaves the order of arguments open. */
#ifndef PRONG_TESTS_UNIT_SUPPORT_RNG_H
#define PRONG_TESTS_UNIT_SUPPORT_RNG_H

#include "src/base/image.h"

struct rng {
    uint64_t state;
};

/* From `min` to `max`, both included. */
int rng_int(struct rng *rng, int min, int max);

/* The same, but one of the two ends half of the time. */
int rng_int_or_edge(struct rng *rng, int min, int max);

void rng_bytes(struct rng *rng, void *bytes, size_t size);

/* Noise, or only 0 and 255, which drives filters past the range of a pixel. */
void rng_pixels(struct rng *rng, uint8_t *pixels, size_t count);

/* A region of the image that often touches its edges. */
struct region rng_region(struct rng *rng, struct extent image);

#endif
