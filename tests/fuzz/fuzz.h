/* What the libFuzzer targets share. */
#ifndef PRONG_TESTS_FUZZ_H
#define PRONG_TESTS_FUZZ_H

#include "src/base/error.h"

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#define require(condition)                                                         \
    do {                                                                           \
        if (!(condition)) {                                                        \
            fprintf(stderr, "%s:%d: false: %s\n", __FILE__, __LINE__, #condition); \
            abort();                                                               \
        }                                                                          \
    } while (0)

/* For an error that started as zeros. Any input may be refused, but never without a reason. */
static inline void require_message(const struct prong_error *err)
{
    size_t length = strnlen(err->text, sizeof err->text);
    require(length > 0 && length < sizeof err->text);
}

#endif
