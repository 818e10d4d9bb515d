/* The draws, the shuffle, and the functions that replace libm's. */
#include "src/recipe/random.h"
#include "tests/unit/support/harness.h"

#include <float.h>
#include <math.h>

static void expect_permutation(int64_t count)
{
    bool *seen = calloc((size_t)count, sizeof *seen);
    expect(seen, "out of memory");
    for (int64_t position = 0; position < count; position++) {
        int64_t id = random_shuffle(
            (struct sample_key){.seed = count % 7, .epoch = count % 3, .position = position},
            count);
        expect(id >= 0 && id < count && !seen[id], "of %lld samples, position %lld gives %lld",
               (long long)count, (long long)position, (long long)id);
        seen[id] = true;
    }
    free(seen);
}

TEST(the_shuffle_is_a_permutation)
{
    for (int count = 1; count <= 70; count++)
        expect_permutation(count);
    for (int power = 128; power <= 16384; power *= 2)
        for (int count = power - 1; count <= power + 1; count++)
            expect_permutation(count);
}

/* A fair source stays within five standard deviations of the chi-squared statistic's mean. */
static void expect_uniform(const int *counts, int bins)
{
    double mean = 0, statistic = 0;
    for (int i = 0; i < bins; i++)
        mean += (double)counts[i] / bins;
    for (int i = 0; i < bins; i++)
        statistic += (counts[i] - mean) * (counts[i] - mean) / mean;
    expect(statistic < bins + 5 * sqrt(2.0 * bins), "chi-squared is %g for %d bins", statistic,
           bins);
}

TEST(neighbours_in_the_shuffle_are_independent)
{
    enum { COUNT = 5 };
    int pairs[COUNT * (COUNT - 1)] = {0};
    for (int epoch = 0; epoch < 3000; epoch++) {
        int64_t first = random_shuffle((struct sample_key){.epoch = epoch}, COUNT);
        int64_t second = random_shuffle((struct sample_key){.epoch = epoch, .position = 1}, COUNT);
        pairs[first * (COUNT - 1) + second - (second > first)]++;
    }
    expect_uniform(pairs, COUNT_OF(pairs));
}

TEST(the_shuffle_spreads_over_more_than_32_bits)
{
    const int64_t count = INT64_C(10) << 36;
    int tenths[10] = {0};
    for (int position = 0; position < 5000; position++) {
        int64_t id =
            random_shuffle((struct sample_key){.seed = 1, .epoch = 2, .position = position}, count);
        assert_true(id >= 0 && id < count);
        tenths[id >> 36]++;
    }
    expect_uniform(tenths, COUNT_OF(tenths));
}

/* Random123's own known answer for a key and counter of zeros is 6627e8d5 e169c58d .... */
TEST(draws_are_philox)
{
    struct random random = {0};
    assert_true(random_uniform(&random, 0, 0x1p53) == (double)(UINT64_C(0xE169C58D6627E8D5) >> 11));
}

TEST(every_part_of_the_key_changes_the_draw)
{
    const int64_t high = INT64_C(1) << 32;
    struct random sources[] = {
        {.key.seed = 0},     {.key.seed = 1},        {.key.seed = high}, {.key.epoch = 1},
        {.key.position = 1}, {.key.position = high}, {.stream = 1},      {.drawn = 1},
    };
    double draws[COUNT_OF(sources)];
    for (size_t i = 0; i < COUNT_OF(sources); i++) {
        draws[i] = random_uniform(&sources[i], 0, 1);
        for (size_t j = 0; j < i; j++)
            expect(draws[i] != draws[j], "sources %zu and %zu draw alike", j, i);
    }
}

TEST(draws_are_uniform_and_in_range)
{
    struct random random = {.key = {.seed = 3, .epoch = 1, .position = 4}};
    int whole[7] = {0}, real[10] = {0};
    for (int i = 0; i < 20000; i++) {
        int below = random_below(&random, COUNT_OF(whole));
        double uniform = random_uniform(&random, -2, 3);
        expect(below >= 0 && below < 7 && uniform >= -2 && uniform < 3, "%d, %g", below, uniform);
        whole[below]++;
        real[(int)((uniform + 2) * 2)]++;
    }
    expect_uniform(whole, COUNT_OF(whole));
    expect_uniform(real, COUNT_OF(real));
}

TEST(portable_exp_and_log_match_libm)
{
    assert_true(portable_exp(0) == 1 && portable_log(1) == 0);
    for (int i = -20000; i <= 20000; i++) {
        double x = i / 997.0, y = exp(x);
        /* Taking whole doublings out of x costs as much as rounding x itself would. */
        expect(fabs(portable_exp(x) - y) <= (2 + fabs(x)) * DBL_EPSILON * y, "exp(%.17g)", x);
        expect(fabs(portable_log(y) - log(y)) <= 4 * DBL_EPSILON * fabs(log(y)), "log(%.17g)", y);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_shuffle_is_a_permutation),
        cmocka_unit_test(neighbours_in_the_shuffle_are_independent),
        cmocka_unit_test(the_shuffle_spreads_over_more_than_32_bits),
        cmocka_unit_test(draws_are_philox),
        cmocka_unit_test(every_part_of_the_key_changes_the_draw),
        cmocka_unit_test(draws_are_uniform_and_in_range),
        cmocka_unit_test(portable_exp_and_log_match_libm),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
