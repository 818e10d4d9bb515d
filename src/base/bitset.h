/* A set of the numbers below some count, to which any thread may add. */
#ifndef PRONG_BASE_BITSET_H
#define PRONG_BASE_BITSET_H

#include "src/base/buffer.h"
#include "src/base/numbers.h"

/* Starts as zeros. */
struct bitset {
    struct buffer bits;
};

static inline int bitset_init(struct bitset *set, int64_t count, struct prong_error *err)
{
    return buffer_append(&set->bits, NULL, (size_t)DIVIDE_UP(count, 8), err);
}

/* Returns whether the number is new. */
static inline bool bitset_add(struct bitset *set, int64_t number)
{
    uint8_t bit = (uint8_t)(1 << number % 8);
    return !(__atomic_fetch_or(&set->bits.data[number / 8], bit, __ATOMIC_RELAXED) & bit);
}

static inline void bitset_free(struct bitset *set)
{
    buffer_free(&set->bits);
}

#endif
