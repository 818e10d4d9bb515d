/* The part of cmocka that the portable tests use, so that a cross build needs no library. The first
 * failure ends the program. */
#ifndef PRONG_TESTS_WITHOUT_CMOCKA_H
#define PRONG_TESTS_WITHOUT_CMOCKA_H

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct CMUnitTest {
    const char *name;
    void (*run)(void **state);
};

#define cmocka_unit_test(test) ((struct CMUnitTest){.name = #test, .run = test})
#define cmocka_run_group_tests(tests, setup, teardown) \
    run_tests(tests, sizeof(tests) / sizeof(tests)[0])

#define fail() (fprintf(stderr, "%s:%d: failed\n", __FILE__, __LINE__), exit(EXIT_FAILURE))
#define assert_true(condition) ((condition) ? (void)0 : fail())
#define assert_int_equal(a, b) assert_true((long long)(a) == (long long)(b))
#define assert_string_equal(a, b) assert_true(strcmp(a, b) == 0)

static inline int run_tests(const struct CMUnitTest *tests, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        fprintf(stderr, "%s\n", tests[i].name);
        tests[i].run(NULL);
    }
    return EXIT_SUCCESS;
}

#endif
