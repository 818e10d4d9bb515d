#include "io/dataset/label_origin.h"

#include <stdarg.h>
#include <stdio.h>

void label_origin_set(struct label_origin *origin, const char *field, const char *format, ...)
{
    snprintf(origin->field, sizeof origin->field, "%s", field ? field : "");
    va_list args;
    va_start(args, format);
    vsnprintf(origin->description, sizeof origin->description, format, args);
    va_end(args);
}

struct label_origin label_origin_checked(const struct label_origin *origin)
{
    struct label_origin copy = *origin;
    copy.field[sizeof copy.field - 1] = '\0';
    copy.description[sizeof copy.description - 1] = '\0';
    return copy;
}
