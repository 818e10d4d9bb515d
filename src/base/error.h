/* The error convention of all of Prong: a function that can fail returns 0 or -1 (or a pointer or
 * NULL), and on failure fills the caller's `struct prong_error` with a message for the user. */
#ifndef PRONG_BASE_ERROR_H
#define PRONG_BASE_ERROR_H

#include "prong.h"

#include <stdbool.h>

void error_set(struct prong_error *err, enum prong_status code, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Puts "CONTEXT: " before the message. */
void error_add_context(struct prong_error *err, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Whether an image's own content is at fault, so that another image may replace it. */
static inline bool error_is_bad_image(const struct prong_error *err)
{
    return err->code == PRONG_ERROR_BAD_IMAGE;
}

static inline int error_result(void)
{
    return -1;
}

/* These evaluate to -1. They are macros so that compilers and analysers can see that. */
#define fail_with(err, ...) (error_set(err, PRONG_ERROR_OTHER, __VA_ARGS__), error_result())
#define fail_bad_image(err, ...) \
    (error_set(err, PRONG_ERROR_BAD_IMAGE, __VA_ARGS__), error_result())
#define fail_in(err, ...) (error_add_context(err, __VA_ARGS__), error_result())
#define fail_memory(err)                                                         \
    (error_set(err, PRONG_ERROR_MEMORY,                                          \
               "out of memory: give each process more memory or fewer threads"), \
     error_result())

#endif
