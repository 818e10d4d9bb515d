/* Every random choice, as a pure function of the seed and its place in the stream. Nothing here
 * uses a libm function that may round differently on another platform. */
#ifndef PRONG_RECIPE_RANDOM_H
#define PRONG_RECIPE_RANDOM_H

#include <stdint.h>

struct sample_key {
    int64_t seed, epoch, position;
};

/* The draws of one op for one sample: Philox4x32-10, counting from zero. */
struct random {
    struct sample_key key;
    uint32_t stream, drawn;
};

/* In [low, high). */
double random_uniform(struct random *random, double low, double high);

/* From 0 to count - 1. */
int random_below(struct random *random, int count);

/* The sample at `key.position` in the epoch's permutation of `count` samples. */
int64_t random_shuffle(struct sample_key key, int64_t count);

double portable_exp(double x);
double portable_log(double x);

#endif
