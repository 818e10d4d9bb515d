#include "src/base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

void error_set(struct prong_error *err, enum prong_status code, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    vsnprintf(err->text, sizeof err->text, format, args);
    va_end(args);
    err->code = code;
}

void error_add_context(struct prong_error *err, const char *format, ...)
{
    char context[sizeof err->text];
    va_list args;
    va_start(args, format);
    vsnprintf(context, sizeof context, format, args);
    va_end(args);

    struct prong_error cause = *err;
    /* A very long path must not push the cause out of the message. */
    error_set(err, cause.code, "%.*s: %s", (int)sizeof context / 2, context, cause.text);
}
