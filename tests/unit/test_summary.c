#include "src/run/summary.h"
#include "tests/unit/support/harness.h"

#include <string.h>

static bool advises(struct summary summary, const char *words)
{
    summary.seconds = 60;
    summary.ranks = 8;
    summary.threads = summary.threads ? summary.threads : 8;
    summary_advise(&summary);
    return strstr(summary.advice, words) != NULL;
}

#define ASSERT_ADVICE(words, ...) assert_true(advises((struct summary){__VA_ARGS__}, words))

static void each_limit_has_its_own_advice(void **state)
{
    (void)state;
    ASSERT_ADVICE("5 of the 8 ranks", .waiting_for_trainers = 0.5, .decode = 0.5);
    ASSERT_ADVICE("segment_samples", .waiting_for_shards = 0.6, .open_and_close = 0.7,
                  .write = 0.1);
    ASSERT_ADVICE("slow rank", .waiting_for_shards = 0.6, .write = 0.1);
    ASSERT_ADVICE("uint8", .waiting_for_writer = 0.6, .write = 0.9);
    ASSERT_ADVICE("more ranks", .waiting_for_shards = 0.6, .write = 0.9, .is_uint8 = true,
                  .threads = 64);
    ASSERT_ADVICE("faster file system", .waiting_for_writer = 0.6, .write = 0.9, .is_uint8 = true);
    ASSERT_ADVICE("output.write to auto", .waiting_for_writer = 0.6, .write = 0.9, .is_uint8 = true,
                  .is_local = true);
    ASSERT_ADVICE("output.window", .worker_write = 0.6, .is_uint8 = true, .writes_directly = true,
                  .is_local = true);
    ASSERT_ADVICE("stripe_count", .worker_write = 0.6, .is_uint8 = true, .writes_directly = true,
                  .is_striped = true);
    ASSERT_ADVICE("reading is the limit; make a pack", .read = 0.8, .decode = 0.1);
    ASSERT_ADVICE("reading is the limit; set dataset.cache", .read = 0.8, .is_packed = true);
    ASSERT_ADVICE("only 20%", .waiting_for_shards = 0.6, .running = 0.2, .without_core = 0.8);
    ASSERT_ADVICE("reading", .read = 0.8, .running = 0.1, .without_core = 0.8);
    ASSERT_ADVICE("decoding", .decode = 0.9, .running = 1, .without_core = 0.9);
    ASSERT_ADVICE("decoding is the limit", .decode = 0.7, .ops = 0.2);
    ASSERT_ADVICE("add cores", .decode = 0.7, .ops = 0.2, .is_packed = true);
    ASSERT_ADVICE("add cores", .decode = 0.2, .ops = 0.7);
}

static void a_local_output_hears_nothing_of_stripes(void **state)
{
    (void)state;
    for (int bits = 0; bits < 16; bits++) {
        struct summary summary = {.worker_write = 0.6,
                                  .write = 0.9,
                                  .waiting_for_writer = bits & 1 ? 0.6 : 0,
                                  .threads = bits & 2 ? 64 : 8,
                                  .writes_directly = bits & 4,
                                  .has_recycled = bits & 8,
                                  .is_uint8 = true,
                                  .is_local = true};
        assert_true(advises(summary, "writing is the limit") && !advises(summary, "stripe"));
    }
}

static void a_short_run_gets_no_advice(void **state)
{
    (void)state;
    struct summary summary = {.decode = 1, .seconds = 0.2, .advice = "stale"};
    summary_advise(&summary);
    assert_int_equal(summary.advice[0], '\0');
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_limit_has_its_own_advice),
        cmocka_unit_test(a_local_output_hears_nothing_of_stripes),
        cmocka_unit_test(a_short_run_gets_no_advice),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
