#include "io/pack/cell_number.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_NUMBER_LENGTH = 63 };

static bool is_among(const char *word, const char *const *words)
{
    while (*words && strcasecmp(word, *words) != 0)
        words++;
    return *words;
}

static bool is_blank(char c)
{
    return c == ' ' || c == '\t' || c == '\r' || c == '\n';
}

static struct field_value read_word(const char *word)
{
    static const char *const missing[] = {"",     "na",   "n/a",  "nan",  "-nan",
                                          "null", "none", "<na>", "#n/a", NULL};
    static const char *const booleans[] = {"false", "true", NULL};
    static const char *const infinities[] = {"inf", "-inf", "infinity", "-infinity", NULL};
    if (is_among(word, missing))
        return (struct field_value){.kind = VALUE_MISSING};
    if (is_among(word, booleans))
        return (struct field_value){.kind = VALUE_INTEGER, .integer = strlen(word) == 4};
    if (is_among(word, infinities))
        return (struct field_value){.kind = VALUE_REAL, .real = strtod(word, NULL)};
    return (struct field_value){.kind = VALUE_TEXT};
}

struct field_value cell_to_number(const char *text, size_t size, bool has_decimal_comma,
                                  bool *is_lossy)
{
    for (; size && is_blank(*text); size--)
        text++;
    while (size && is_blank(text[size - 1]))
        size--;
    char word[MAX_NUMBER_LENGTH + 1] = "", *end;
    if (size > MAX_NUMBER_LENGTH || (size && memchr(text, '\0', size)))
        return (struct field_value){.kind = VALUE_TEXT};
    if (size)
        memcpy(word, text, size);
    char *comma = has_decimal_comma ? strchr(word, ',') : NULL;
    if (comma)
        *comma = '.';
    if (!size || strspn(word, "0123456789+-.eE") < size)
        return read_word(word);
    const char *digits = word + (*word == '-');
    *is_lossy |= *word == '+' || (digits[0] == '0' && isdigit((unsigned char)digits[1]));
    errno = 0;
    int64_t integer = strtoll(word, &end, 10);
    if (!*end && errno == 0)
        return (struct field_value){.kind = VALUE_INTEGER, .integer = integer};
    *is_lossy |= !*end;
    double real = strtod(word, &end);
    return (struct field_value){.kind = *end ? VALUE_TEXT : VALUE_REAL, .real = real};
}
