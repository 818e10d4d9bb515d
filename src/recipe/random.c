#include "src/recipe/random.h"

#include "src/pixel/noise.h"

#define R123_USE_SSE 0
#include <Random123/philox.h>

enum {
    /* Ops take the streams from 0, one for each op of each view. */
    SHUFFLE_STREAM = 0xFFFF,
    SHUFFLE_ROUNDS = 8,
    /* A Feistel network on fewer bits favours some permutations. */
    SHUFFLE_MIN_HALF_BITS = 4,
};

static uint64_t philox_bits(struct sample_key key, uint32_t stream, uint32_t draw)
{
    uint64_t seed = (uint64_t)key.seed, position = (uint64_t)key.position;
    philox4x32_key_t philox_key = {.v = {(uint32_t)seed, (uint32_t)(seed >> 32)}};
    philox4x32_ctr_t counter = {.v = {(uint32_t)position, (uint32_t)(position >> 32) | stream << 16,
                                      (uint32_t)key.epoch, draw}};
    philox4x32_ctr_t bits = philox4x32(counter, philox_key);
    return (uint64_t)bits.v[1] << 32 | bits.v[0];
}

double random_uniform(struct random *random, double low, double high)
{
    uint64_t bits = philox_bits(random->key, random->stream, random->drawn++);
    return low + (high - low) * ((double)(bits >> 11) * 0x1p-53);
}

int random_below(struct random *random, int count)
{
    return (int)(philox_bits(random->key, random->stream, random->drawn++) % (uint64_t)count);
}

bool random_chance(struct random *random, double p)
{
    return random_uniform(random, 0, 1) < p;
}

void random_permutation(struct random *random, int *order, int count)
{
    for (int i = 0; i < count; i++) {
        int other = random_below(random, i + 1);
        order[i] = i;
        order[i] = order[other];
        order[other] = i;
    }
}

static double log_of_uniform(struct random *random)
{
    return portable_log(1 - random_uniform(random, 0, 1));
}

/* The logarithm of a gamma variate, which may itself be too small for a double. Marsaglia and
 * Tsang's method needs a shape of at least 1, so this draws one of shape + 1 and scales it. */
static double log_of_gamma(struct random *random, double shape)
{
    double d = shape + 2.0 / 3, c = 1 / sqrt(9 * d);
    for (;;) {
        double normal = noise_at(random_seed(random), 0), root = 1 + c * normal;
        double cube = root * root * root;
        if (cube > 0 &&
            log_of_uniform(random) < normal * normal / 2 + d * (1 - cube + portable_log(cube)))
            return portable_log(d * cube) + log_of_uniform(random) / shape;
    }
}

void random_dirichlet(struct random *random, double alpha, double *shares, int count)
{
    /* The product of two smaller shares would be subnormal in float32. */
    const double min_exponent = -40;
    double largest = -INFINITY, sum = 0;
    for (int i = 0; i < count; i++) {
        shares[i] = log_of_gamma(random, alpha);
        largest = MAX(largest, shares[i]);
    }
    for (int i = 0; i < count; i++)
        sum += shares[i] = portable_exp(MAX(shares[i] - largest, min_exponent));
    for (int i = 0; i < count; i++)
        shares[i] /= sum;
}

uint32_t random_seed(struct random *random)
{
    return (uint32_t)philox_bits(random->key, random->stream, random->drawn++);
}

/* A Feistel network permutes the next power of four. Applying it until the result is in range
 * ("cycle walking") permutes the range itself. */
int64_t random_shuffle(struct sample_key key, int64_t count)
{
    int half_bits = SHUFFLE_MIN_HALF_BITS;
    while ((INT64_C(1) << 2 * half_bits) < count)
        half_bits++;
    int64_t mask = (INT64_C(1) << half_bits) - 1, value = key.position;
    do {
        int64_t left = value >> half_bits, right = value & mask;
        for (uint32_t round = 0; round < SHUFFLE_ROUNDS; round++) {
            key.position = right;
            right = left ^ (int64_t)(philox_bits(key, SHUFFLE_STREAM, round) & (uint64_t)mask);
            left = key.position;
        }
        value = left << half_bits | right;
    } while (value >= count);
    return value;
}
