/* The error convention of all of Prong: a function that can fail returns 0 or -1 (or a pointer or
 * NULL), and on failure fills the caller's `struct prong_error` with a message for the user. */
#ifndef PRONG_BASE_ERROR_H
#define PRONG_BASE_ERROR_H

#include <stdbool.h>

struct prong_error {
    /* Set when an image's own content is at fault, so that another sample may stand in for it. */
    bool bad_image;
    char text[2048];
};

void error_set(struct prong_error *err, bool bad_image, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* Puts "CONTEXT: " before the message. */
void error_add_context(struct prong_error *err, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

static inline int error_result(void)
{
    return -1;
}

/* These evaluate to -1. They are macros so that compilers and analysers can see that. */
#define fail_with(err, ...) (error_set(err, false, __VA_ARGS__), error_result())
#define fail_bad_image(err, ...) (error_set(err, true, __VA_ARGS__), error_result())
#define fail_in(err, ...) (error_add_context(err, __VA_ARGS__), error_result())
#define fail_memory(err) \
    fail_with(err, "out of memory: give each rank more memory or fewer threads")

#endif
