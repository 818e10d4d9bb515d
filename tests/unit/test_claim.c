/* The shard queue's arithmetic. Claims are atomic, so every run is some interleaving of claims from
 * the head and from the tail. */
#include "src/sched/claim.h"
#include "tests/unit/support/harness.h"
#include "tests/unit/support/rng.h"

static struct claim claim_from(uint64_t *word, enum queue_end end, int64_t length)
{
    uint64_t old_word = *word;
    *word += claim_increment(end);
    return claim_result(old_word, end, length);
}

/* Each shard goes out once: the ends walk towards each other, and stop when they meet. */
TEST(any_interleaving_hands_out_each_shard_once)
{
    struct rng rng = {.state = 1};
    for (int trial = 0; trial < 5000; trial++) {
        int length = rng_int_or_edge(&rng, 0, 60), tail_percent = rng_int_or_edge(&rng, 0, 100);
        int first = 0, last = length - 1;
        uint64_t word = 0;
        for (int made = 0; made < length + 20; made++) {
            enum queue_end end = rng_int(&rng, 0, 99) < tail_percent ? QUEUE_TAIL : QUEUE_HEAD;
            struct claim claim = claim_from(&word, end, length);
            int expected = first > last ? -1 : end == QUEUE_HEAD ? first++ : last--;
            assert_int_equal(claim.index, expected);
            assert_int_equal(claim.left, last - first + 1);
        }
    }
}

TEST(claims_of_several_hand_out_each_shard_once)
{
    struct rng rng = {.state = 2};
    for (int trial = 0; trial < 5000; trial++) {
        int length = rng_int_or_edge(&rng, 0, 60), first = 0, end = length;
        uint64_t word = 0;
        for (int made = 0; made < length + 5; made++) {
            enum queue_end from = rng_int(&rng, 0, 3) ? QUEUE_HEAD : QUEUE_TAIL;
            int wanted = rng_int(&rng, 1, 9), count = MIN(wanted, end - first);
            struct claim claim = claim_several(word, from, wanted, length);
            word += claim_increment(from) * (uint64_t)wanted;
            assert_int_equal(claim.count, count);
            assert_int_equal(claim.index, !count ? -1 : from == QUEUE_HEAD ? first : end - count);
            first += from == QUEUE_HEAD ? count : 0;
            end -= from == QUEUE_TAIL ? count : 0;
            assert_int_equal(claim.left, end - first);
        }
    }
}

TEST(counts_past_31_bits_keep_their_sign)
{
    const int64_t head = INT64_C(3) << 30, tail = (INT64_C(3) << 30) + 7, length = head + tail + 2;
    uint64_t word = (uint64_t)tail << 32 | (uint64_t)head;
    assert_int_equal(claim_from(&word, QUEUE_TAIL, length).index, head + 1);
    assert_int_equal(claim_from(&word, QUEUE_HEAD, length).index, head);
    assert_int_equal(claim_from(&word, QUEUE_TAIL, length).index, -1);
    assert_int_equal(claim_from(&word, QUEUE_HEAD, length).index, -1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_interleaving_hands_out_each_shard_once),
        cmocka_unit_test(claims_of_several_hand_out_each_shard_once),
        cmocka_unit_test(counts_past_31_bits_keep_their_sign),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
