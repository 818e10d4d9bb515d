/* What every test includes: cmocka, or a small substitute in a build with no libraries. */
#ifndef PRONG_TESTS_HARNESS_H
#define PRONG_TESTS_HARNESS_H

#include "src/base/error.h"
#include "src/base/numbers.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef WITHOUT_CMOCKA
#include "tests/unit/support/without_cmocka.h"
#else
#include <cmocka.h>
#endif

#define TEST(name) static void name(void **state __attribute__((unused)))

/* Fails with a message. `fail` does not return, but only the abort tells the analysers so. */
#define expect(condition, ...)            \
    do {                                  \
        if (!(condition)) {               \
            fprintf(stderr, __VA_ARGS__); \
            fputc('\n', stderr);          \
            fail();                       \
            abort();                      \
        }                                 \
    } while (0)

/* For a call that follows the error convention, with a `struct prong_error err` in scope. */
#define expect_success(call) expect((call) >= 0, "%s: %s", #call, err.text)
#define expect_error(call, part)                                                             \
    do {                                                                                     \
        expect((call) < 0, "%s succeeded, in place of \"%s\"", #call, part);                 \
        expect(strstr(err.text, part), "the error is \"%s\", not \"%s\"", err.text, (part)); \
    } while (0)

#endif
