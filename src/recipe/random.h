/* Every random choice, as a pure function of the seed and its place in the stream. */
#ifndef PRONG_RECIPE_RANDOM_H
#define PRONG_RECIPE_RANDOM_H

#include "src/recipe/portable_math.h"

#include <stdbool.h>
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

/* True with probability `p`. */
bool random_chance(struct random *random, double p);

/* Puts the numbers from 0 to count - 1 in a random order. */
void random_permutation(struct random *random, int *order, int count);

/* `count` shares that add up to 1, from the symmetric Dirichlet distribution. */
void random_dirichlet(struct random *random, double alpha, double *shares, int count);

/* A seed for the noise of src/pixel/noise.h. */
uint32_t random_seed(struct random *random);

/* The sample at `key.position` in the epoch's permutation of `count` samples. */
int64_t random_shuffle(struct sample_key key, int64_t count);

#endif
