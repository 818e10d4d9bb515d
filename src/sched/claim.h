/* The arithmetic of the shard queue, free of MPI. A pending segment's word counts the claims from
 * its head in the low half, and those from its tail in the high half. */
#ifndef PRONG_SCHED_CLAIM_H
#define PRONG_SCHED_CLAIM_H

#include <stdint.h>

/* Pending segments that may be in use at once. Each has a word for its shards, and one for its
 * places. */
enum { QUEUE_RING_SIZE = 16, QUEUE_WORDS = 2 * QUEUE_RING_SIZE };

enum queue_end { QUEUE_HEAD, QUEUE_TAIL };

struct claim {
    int64_t index; /* within the pending segment, or -1 if it had run out */
    int64_t left;  /* unclaimed after this one */
};

static inline int claim_shards_word(int64_t pending_segment)
{
    return (int)(pending_segment % QUEUE_RING_SIZE);
}

static inline int claim_places_word(int64_t pending_segment)
{
    return QUEUE_RING_SIZE + claim_shards_word(pending_segment);
}

static inline uint64_t claim_increment(enum queue_end end)
{
    return end == QUEUE_HEAD ? 1 : UINT64_C(1) << 32;
}

/* What a claim got, from the word as it was before. */
static inline struct claim claim_result(uint64_t old_word, enum queue_end end, int64_t range_length)
{
    int64_t head = (int64_t)(old_word & UINT32_MAX), tail = (int64_t)(old_word >> 32);
    if (head + tail >= range_length)
        return (struct claim){.index = -1, .left = 0};
    return (struct claim){.index = end == QUEUE_HEAD ? head : range_length - 1 - tail,
                          .left = range_length - head - tail - 1};
}

#endif
