#include "src/recipe/random.h"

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
