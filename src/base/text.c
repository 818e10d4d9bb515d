#include "src/base/text.h"

#include "src/base/numbers.h"

#include <ctype.h>
#include <float.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_WORD_LENGTH = 63, MAX_UTF8_BYTES = 4 };

void text_append(char *text, size_t size, const char *format, ...)
{
    size_t used = strlen(text);
    va_list args;
    va_start(args, format);
    vsnprintf(text + used, size - used, format, args);
    va_end(args);
}

/* Insertions, deletions, replacements and swaps of neighbours, ignoring case. */
static size_t edit_distance(const char *a, const char *b)
{
    size_t a_length = strnlen(a, MAX_WORD_LENGTH), b_length = strnlen(b, MAX_WORD_LENGTH);
    unsigned char cost[MAX_WORD_LENGTH + 1][MAX_WORD_LENGTH + 1] = {{0}};
    for (size_t i = 0; i <= a_length; i++)
        for (size_t j = 0; j <= b_length; j++) {
            int best = (int)(i + j);
            if (i && j) {
                int differs = tolower((unsigned char)a[i - 1]) != tolower((unsigned char)b[j - 1]);
                best = MIN(cost[i - 1][j - 1] + differs, MIN(cost[i - 1][j], cost[i][j - 1]) + 1);
            }
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                best = MIN(best, cost[i - 2][j - 2] + 1);
            cost[i][j] = (unsigned char)best;
        }
    return cost[a_length][b_length];
}

const char *text_suggest(char *help, size_t size, const char *word, const char *const *choices)
{
    const char *nearest = NULL;
    size_t min_distance = strlen(word) / 3 + 2;
    for (const char *const *choice = choices; *choice; choice++) {
        size_t distance = edit_distance(word, *choice);
        if (distance < min_distance) {
            min_distance = distance;
            nearest = *choice;
        }
    }
    help[0] = '\0';
    if (nearest)
        text_append(help, size, "did you mean '%s'?", nearest);
    else
        for (const char *const *choice = choices; *choice; choice++)
            text_append(help, size, "%s%s", choice == choices ? "use one of: " : ", ", *choice);
    return help;
}

int text_utf8_length(const char *text)
{
    static const unsigned min_code[] = {0, 0, 0x80, 0x800, 0x10000};
    const unsigned char *bytes = (const unsigned char *)text;
    if (bytes[0] < 0x80)
        return 1;
    if (bytes[0] < 0xC0 || bytes[0] >= 0xF8)
        return 0;
    int length = 2 + (bytes[0] >= 0xE0) + (bytes[0] >= 0xF0);
    unsigned code = bytes[0] & (0x7Fu >> length);
    for (int i = 1; i < length; i++) {
        if ((bytes[i] & 0xC0) != 0x80)
            return 0;
        code = code << 6 | (bytes[i] & 0x3Fu);
    }
    int is_surrogate = code >= 0xD800 && code <= 0xDFFF;
    return code >= min_code[length] && code <= 0x10FFFF && !is_surrogate ? length : 0;
}

/* The code of a C0 or C1 control or of DEL, or -1. A lone byte counts as Latin-1, as it does on a
 * terminal that is not in UTF-8. */
static int control_code(const char *text, int length)
{
    unsigned char first = (unsigned char)text[0];
    if (length > 1 && first != 0xC2)
        return -1;
    int code = length > 1 ? (unsigned char)text[1] : first;
    return code < ' ' || (code >= 0x7F && code < 0xA0) ? code : -1;
}

void text_replace_controls(char *text)
{
    char *out = text;
    while (*text) {
        int length = MAX(text_utf8_length(text), 1);
        if (control_code(text, length) >= 0)
            *out++ = '?';
        else
            out = (char *)memmove(out, text, (size_t)length) + length;
        text += length;
    }
    *out = '\0';
}

void text_write_json(FILE *stream, const char *text)
{
    text_write_json_bytes(stream, text, strlen(text));
}

void text_write_json_bytes(FILE *stream, const char *text, size_t size)
{
    putc('"', stream);
    for (const char *end = text + size; text < end;) {
        char character[MAX_UTF8_BYTES + 1] = "";
        memcpy(character, text, MIN((size_t)(end - text), MAX_UTF8_BYTES));
        unsigned char byte = (unsigned char)*text;
        int length = text_utf8_length(character);
        int escaped = length ? control_code(text, length) : 0xDC00 + byte;
        if (escaped >= 0)
            fprintf(stream, "\\u%04x", escaped);
        else if (byte == '"' || byte == '\\')
            fprintf(stream, "\\%c", byte);
        else
            fwrite(text, 1, (size_t)length, stream);
        text += MAX(length, 1);
    }
    putc('"', stream);
}

const char *text_of_real(char *text, double value)
{
    for (int digits = DBL_DIG; digits <= DBL_DECIMAL_DIG; digits++) {
        snprintf(text, TEXT_OF_REAL_BYTES, "%.*g", digits, value);
        if (strtod(text, NULL) == value)
            break;
    }
    if (!strpbrk(text, ".en"))
        text_append(text, TEXT_OF_REAL_BYTES, ".0");
    return text;
}

const char *text_of_bytes(char *text, size_t size, double bytes)
{
    static const char *const units[] = {"bytes", "kB", "MB", "GB", "TB", "PB", "EB"};
    size_t unit = 0;
    for (; bytes >= 999.5 && unit + 1 < sizeof units / sizeof *units; unit++)
        bytes /= 1000;
    snprintf(text, size, "%.3g %s", bytes, units[unit]);
    return text;
}
