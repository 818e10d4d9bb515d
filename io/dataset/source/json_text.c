#include "io/dataset/source/json_text.h"

#include "src/base/text.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

/* Starts an escaped byte in one of Jansson's strings. The character itself is escaped too. */
#define ESCAPE "\x01"
#define ESCAPE_IN_JSON "\\u0001"

/* The byte that `prefix` and then two hex digits spell at `text`, or -1. */
static int byte_after(const char *text, const char *prefix)
{
    size_t length = strlen(prefix);
    if (strncmp(text, prefix, length) != 0 || !isxdigit((unsigned char)text[length]) ||
        !isxdigit((unsigned char)text[length + 1]))
        return -1;
    return (int)strtol((char[]){text[length], text[length + 1], '\0'}, NULL, 16);
}

json_t *json_text(const char *text)
{
    char *escaped = malloc(3 * strlen(text) + 1), *end = escaped;
    if (!escaped)
        return NULL;
    while (*text) {
        int length = *text == *ESCAPE ? 0 : text_utf8_length(text);
        end += length ? snprintf(end, 5, "%.*s", length, text)
                      : snprintf(end, 4, ESCAPE "%02x", (unsigned char)*text);
        text += length ? length : 1;
    }
    json_t *string = json_stringn(escaped, (size_t)(end - escaped));
    free(escaped);
    return string;
}

char *json_text_get(const json_t *value, char *text, size_t size)
{
    const char *from = json_is_string(value) ? json_string_value(value) : "";
    char *to = text;
    for (; *from && to < text + size - 1; to++) {
        int byte = byte_after(from, ESCAPE);
        *to = byte < 0 ? *from : (char)byte;
        from += byte < 0 ? 1 : strlen(ESCAPE "NN");
    }
    *to = '\0';
    return text;
}

/* Each of these writes its spelling of the JSON escape at `at`, and returns the length that it has
 * consumed. */
typedef size_t escape_converter(const char *at, FILE *stream);

static size_t copy_escape(const char *at, size_t max_length, FILE *stream)
{
    size_t length = strnlen(at, max_length);
    fwrite(at, 1, length, stream);
    return length;
}

static size_t escape_for_file(const char *at, FILE *stream)
{
    int byte = byte_after(at, ESCAPE_IN_JSON);
    if (byte >= 0) {
        fprintf(stream, "\\u%04x", byte < 0x80 ? byte : 0xDC00 + byte);
        return strlen(ESCAPE_IN_JSON "NN");
    }
    if (strncmp(at, "\\\\x", 3) != 0)
        return copy_escape(at, 2, stream);
    fputs("\\u005c", stream);
    return 2;
}

/* The UTF-16 code unit that \uNNNN spells at `at`, or -1. */
static int code_unit_at(const char *at)
{
    int high = byte_after(at, "\\u"), low = high < 0 ? -1 : byte_after(at + strlen("\\uNN"), "");
    return low < 0 ? -1 : high << 8 | low;
}

static size_t escape_for_jansson(const char *at, FILE *stream)
{
    int unit = code_unit_at(at), old_byte = byte_after(at, "\\\\x");
    /* The second half of a surrogate pair is not a byte. */
    if (unit >= 0xD800 && unit < 0xDC00)
        return copy_escape(at, strlen("\\uNNNN\\u"), stream);
    if (unit == *ESCAPE || (unit >= 0xDC80 && unit <= 0xDCFF)) {
        fprintf(stream, ESCAPE_IN_JSON "%02x", unit & 0xFF);
        return strlen("\\uNNNN");
    }
    /* Earlier releases wrote lower case only. */
    if (old_byte < 0x80 || strspn(at + strlen("\\\\x"), "0123456789abcdef") < 2)
        return copy_escape(at, 2, stream);
    fprintf(stream, ESCAPE_IN_JSON "%02x", old_byte);
    return strlen("\\\\xNN");
}

/* Converts the escapes in `*size` bytes of JSON, which a NUL must follow, and updates `*size`.
 * Returns text for the caller to free, or NULL if memory runs out. */
static char *convert_escapes(const char *json, size_t *size, escape_converter *convert)
{
    const char *end = json + *size;
    char *converted = NULL;
    FILE *stream = open_memstream(&converted, size);
    if (!stream)
        return NULL;
    for (const char *at; (at = memchr(json, '\\', (size_t)(end - json)));) {
        fwrite(json, 1, (size_t)(at - json), stream);
        json = at + convert(at, stream);
    }
    fwrite(json, 1, (size_t)(end - json), stream);
    bool has_failed = ferror(stream);
    if (fclose(stream) == 0 && !has_failed)
        return converted;
    free(converted);
    return NULL;
}

int json_text_dump(const json_t *value, size_t flags, struct buffer *out, struct prong_error *err)
{
    char *json = json_dumps(value, flags);
    size_t size = json ? strlen(json) : 0;
    char *converted = json ? convert_escapes(json, &size, escape_for_file) : NULL;
    int result = converted ? buffer_append(out, converted, size, err) : fail_memory(err);
    free(converted);
    free(json);
    return result;
}

json_t *json_text_parse(const void *bytes, size_t size, json_error_t *problem)
{
    char *json = calloc(size + 1, 1);
    char *converted =
        json ? convert_escapes(memcpy(json, bytes, size), &size, escape_for_jansson) : NULL;
    json_t *value = converted ? json_loadb(converted, size, 0, problem) : NULL;
    if (!converted && problem)
        *problem = (json_error_t){.text = "out of memory"};
    free(converted);
    free(json);
    return value;
}
