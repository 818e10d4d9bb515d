/* The arithmetic of the shard queue. It calls no MPI: mpi/queue.h does the communication.
 *
 * The queue stores no shards, only 64-bit counters, called words. The shards are numbered in
 * consecutive ranges (work_plan.h), and a claim takes shards from the head or the tail of a
 * range with a single fetch-and-add on that range's word:
 *
 *     high 32 bits: claims from the tail | low 32 bits: claims from the head
 *
 * The old value tells the claimant which it got. Once the two counts add up to the length of
 * the range, the ends have met, and every later claim gets nothing.
 *
 * The words form a ring: range r uses entry r % QUEUE_RING_SIZE. An entry is reset to zero for
 * range r + QUEUE_RING_SIZE once no rank can claim from range r any more. */
#ifndef PRONG_SCHED_CLAIM_H
#define PRONG_SCHED_CLAIM_H

#include <stdint.h>

/* The ranges that can be in use at once. Each has one word for claiming shards, and one for
 * claiming slots in the output, which only the strategy wrr uses. */
enum { QUEUE_RING_SIZE = 16, QUEUE_WORDS = 2 * QUEUE_RING_SIZE };

enum queue_end { QUEUE_HEAD, QUEUE_TAIL };

struct claim {
    int64_t index; /* within the range, or -1 if the range was exhausted */
    int64_t count; /* of shards from there */
    int64_t left;  /* still unclaimed after this claim */
};

static inline int claim_shards_word(int64_t range)
{
    return (int)(range % QUEUE_RING_SIZE);
}

static inline int claim_slots_word(int64_t range)
{
    return QUEUE_RING_SIZE + claim_shards_word(range);
}

static inline uint64_t claim_increment(enum queue_end end)
{
    return end == QUEUE_HEAD ? 1 : UINT64_C(1) << 32;
}

/* Decodes the value that the fetch-and-add returned, for `wanted` times the increment. */
static inline struct claim claim_several(uint64_t old_word, enum queue_end end, int64_t wanted,
                                         int64_t range_length)
{
    int64_t head = (int64_t)(old_word & UINT32_MAX), tail = (int64_t)(old_word >> 32);
    int64_t left = range_length - head - tail, count = wanted < left ? wanted : left;
    if (left <= 0)
        return (struct claim){.index = -1};
    return (struct claim){.index = end == QUEUE_HEAD ? head : range_length - tail - count,
                          .count = count,
                          .left = left - count};
}

static inline struct claim claim_result(uint64_t old_word, enum queue_end end, int64_t range_length)
{
    return claim_several(old_word, end, 1, range_length);
}

#endif
