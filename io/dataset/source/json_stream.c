#include "io/dataset/source/json_stream.h"

#include "src/base/numbers.h"
#include "src/base/stop.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    WINDOW_BYTES = 256 << 10,
    /* The window holds this much of what comes next, so a number or an escape is never split. */
    LOOKAHEAD = 512,
    MAX_STRING_BYTES = 64 << 20,
    MAX_DEPTH = 200,
    /* A gzipped file may unpack to this many times its size, and this much more. */
    MAX_EXPANSION = 200,
    FREE_EXPANSION_BYTES = 64 << 20,
    EXACT_DIGITS = 15,
};

static int refill(struct json_stream *json, struct prong_error *err)
{
    uint8_t *start = json->window.data;
    size_t kept = (size_t)(json->end - json->at);
    json->window_from += (uint64_t)(json->at - start);
    memmove(start, json->at, kept);
    json->at = start;
    json->end = start + kept;
    if (json->window_from >
        (uint64_t)json->file.status.st_size * MAX_EXPANSION + FREE_EXPANSION_BYTES)
        return fail_with(err, "it unpacks to over %d times its size; if that is right, gunzip it",
                         MAX_EXPANSION);
    int got =
        stop_check(err) < 0 ? -1 : byte_file_read(&json->file, start + kept, WINDOW_BYTES, err);
    if (got < 0)
        return -1;
    json->end += got;
    json->is_at_end = got < WINDOW_BYTES;
    /* It stops every loop over the window. */
    start[kept + (size_t)got] = '\0';
    return 0;
}

static inline int look_ahead(struct json_stream *json, struct prong_error *err)
{
    return json->end - json->at < LOOKAHEAD && !json->is_at_end ? refill(json, err) : 0;
}

static uint64_t position(const struct json_stream *json)
{
    return json->window_from + (uint64_t)(json->at - json->window.data);
}

/* Returns the next byte that is not white space, without passing it: 0 at the end, or -1. */
static inline int next_byte(struct json_stream *json, struct prong_error *err)
{
    for (;; json->at++) {
        if (look_ahead(json, err) < 0)
            return -1;
        int byte = *json->at;
        if (byte == '\n') {
            json->line++;
            json->line_from = position(json) + 1;
        } else if (byte != ' ' && byte != '\t' && byte != '\r') {
            return byte;
        }
    }
}

static int refuse(const struct json_stream *json, const char *expected, struct prong_error *err)
{
    if (json->at >= json->end)
        return fail_with(err, "the file is cut short; copy it again");
    if (*json->at > ' ' && *json->at <= '~')
        return fail_with(err, "expected %s, but found '%c'", expected, *json->at);
    return fail_with(err, "expected %s, but found the byte 0x%02X", expected, *json->at);
}

static bool take_word(struct json_stream *json, const char *word)
{
    bool is_next = strncmp((const char *)json->at, word, strlen(word)) == 0;
    json->at += is_next ? strlen(word) : 0;
    return is_next;
}

int json_stream_open(struct json_stream *json, const char *path, struct prong_error *err)
{
    *json = (struct json_stream){.line = 1, .locale = newlocale(LC_ALL_MASK, "C", NULL)};
    if (!json->locale)
        return fail_memory(err);
    if (byte_file_open(&json->file, path, err) < 0 ||
        buffer_reserve(&json->window, WINDOW_BYTES + LOOKAHEAD, err) < 0)
        return -1;
    json->at = json->end = json->window.data;
    if (refill(json, err) < 0)
        return -1;
    if (take_word(json, "\xFF\xFE") || take_word(json, "\xFE\xFF"))
        return fail_with(err, "%s is in UTF-16; save it as UTF-8", path);
    take_word(json, "\xEF\xBB\xBF");
    return 0;
}

void json_stream_close(struct json_stream *json)
{
    byte_file_close(&json->file);
    buffer_free(&json->window);
    buffer_free(&json->text);
    if (json->locale)
        freelocale(json->locale);
    json->locale = NULL;
}

static inline bool is_digit(int byte)
{
    return byte >= '0' && byte <= '9';
}

int json_stream_peek(struct json_stream *json, struct prong_error *err)
{
    int byte = next_byte(json, err);
    if (is_digit(byte) || byte == '-' || byte == 'N' || byte == 'I')
        return TOKEN_NUMBER;
    switch (byte) {
    case -1:
        return -1;
    case '{':
        return TOKEN_OBJECT;
    case '[':
        return TOKEN_ARRAY;
    case '"':
        return TOKEN_STRING;
    case 't':
    case 'f':
        return TOKEN_BOOLEAN;
    default:
        return byte == 'n' ? TOKEN_NULL : TOKEN_OTHER;
    }
}

int json_stream_enter(struct json_stream *json, enum json_token kind, struct prong_error *err)
{
    int found = json_stream_peek(json, err);
    if (found != (int)kind)
        return found < 0 ? -1 : refuse(json, kind == TOKEN_OBJECT ? "an object" : "a list", err);
    json->at++;
    json->expects_comma = false;
    return 0;
}

static int read_word_as_number(struct json_stream *json, double *value, struct prong_error *err)
{
    static const struct {
        const char *word;
        double value;
    } words[] = {
        {"false", 0}, {"true", 1}, {"NaN", NAN}, {"Infinity", INFINITY}, {"-Infinity", -INFINITY}};
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (take_word(json, words[i].word)) {
            *value = words[i].value;
            return 0;
        }
    return refuse(json, "a number", err);
}

static inline const uint8_t *add_digits(const uint8_t *at, uint64_t *digits)
{
    for (; is_digit(*at); at++)
        *digits = *digits < UINT64_MAX / 100 ? *digits * 10 + (uint64_t)(*at - '0') : *digits;
    return at;
}

/* For a stream that is at the number's first byte. */
static inline int read_number(struct json_stream *json, double *value, struct prong_error *err)
{
    static const double powers[EXACT_DIGITS + 1] = {1e0, 1e1, 1e2,  1e3,  1e4,  1e5,  1e6,  1e7,
                                                    1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15};
    const uint8_t *start = json->at, *first = start + (*start == '-');
    json->expects_comma = true;
    if (!is_digit(*first))
        return read_word_as_number(json, value, err);
    uint64_t digits = 0;
    const uint8_t *point = *first == '0' ? first + 1 : add_digits(first, &digits), *end = point;
    if (*point == '.' && is_digit(point[1]))
        end = add_digits(point + 1, &digits);
    bool is_exact = end - first <= EXACT_DIGITS;
    if (*end == 'e' || *end == 'E') {
        const uint8_t *exponent = end + 1 + (end[1] == '+' || end[1] == '-');
        is_exact = false;
        end = is_digit(*exponent) ? add_digits(exponent, &digits) : end;
    }
    if (end - start >= LOOKAHEAD)
        return fail_with(err, "a number has over %d digits", LOOKAHEAD - 1);
    /* One division of exact doubles rounds as strtod does, and is several times as fast. */
    if (is_exact)
        *value = (start < first ? -1 : 1) * (double)digits / powers[MAX(end - point - 1, 0)];
    else
        *value = strtod_l((const char *)start, NULL, json->locale);
    json->at = end;
    return 0;
}

int json_stream_number(struct json_stream *json, double *value, struct prong_error *err)
{
    int byte = next_byte(json, err);
    if (byte != '"')
        return byte < 0 ? -1 : read_number(json, value, err);
    json->at++;
    if (read_number(json, value, err) < 0)
        return -1;
    return take_word(json, "\"") ? 0 : refuse(json, "a number", err);
}

static int end_text(struct buffer *text, struct prong_error *err)
{
    if (buffer_append(text, "", 1, err) < 0)
        return -1;
    text->size--;
    return 0;
}

int json_stream_number_text(struct json_stream *json, double *value, struct prong_error *err)
{
    if (next_byte(json, err) < 0)
        return -1;
    const uint8_t *start = json->at;
    json->text.size = 0;
    if (read_number(json, value, err) < 0 ||
        buffer_append(&json->text, start, (size_t)(json->at - start), err) < 0)
        return -1;
    return end_text(&json->text, err);
}

/* The value of the escape \uXXXX at `at`, or -1. */
static int code_unit(const uint8_t *at)
{
    int unit = 0;
    if (at[0] != '\\' || at[1] != 'u')
        return -1;
    for (int i = 2; i < 6; i++) {
        if (!isxdigit(at[i]))
            return -1;
        unit = unit * 16 + (is_digit(at[i]) ? at[i] - '0' : (at[i] | 0x20) - 'a' + 10);
    }
    return unit;
}

/* Returns how many bytes the escape stands for, or -1. A lone \udcNN is the byte NN, as Python
 * spells a file name that is not UTF-8. */
static int read_escape(struct json_stream *json, uint8_t bytes[4], struct prong_error *err)
{
    static const char letters[] = "\"\\/bfnrt", meanings[] = "\"\\/\b\f\n\r\t";
    const char *letter = memchr(letters, json->at[1], sizeof letters - 1);
    int code = letter ? meanings[letter - letters] : code_unit(json->at);
    json->at += letter ? 2 : code < 0 ? 1 : 6;
    if (code < 0)
        return refuse(json, "an escape after the backslash", err);
    if (code >> 10 == 0xD800 >> 10 && code_unit(json->at) / 1024 == 0xDC00 >> 10) {
        code = 0x10000 + ((code & 1023) << 10 | (code_unit(json->at) & 1023));
        json->at += 6;
    }
    int count = code < 0x80 || code >> 7 == 0xDC80 >> 7 ? 1 : 2 + (code > 0x7FF) + (code > 0xFFFF);
    for (int i = count - 1; i > 0; i--, code >>= 6)
        bytes[i] = (uint8_t)(0x80 | (code & 63));
    bytes[0] = (uint8_t)(count == 1 ? code : 0xFF00 >> count | code);
    return count;
}

/* `text` may be NULL. */
static int add_text(struct buffer *text, const void *bytes, size_t size, struct prong_error *err)
{
    if (text && text->size + size > MAX_STRING_BYTES)
        return fail_with(err, "a string is longer than the limit of %d bytes", MAX_STRING_BYTES);
    return text ? buffer_append(text, bytes, size, err) : 0;
}

static int read_string(struct json_stream *json, struct buffer *text, struct prong_error *err)
{
    int quote = next_byte(json, err);
    if (quote != '"')
        return quote < 0 ? -1 : refuse(json, "a string in double quotes", err);
    json->at++;
    json->text.size = 0;
    while (*json->at != '"') {
        const uint8_t *start = json->at;
        while (*json->at >= ' ' && *json->at != '"' && *json->at != '\\')
            json->at++;
        if (add_text(text, start, (size_t)(json->at - start), err) < 0 || look_ahead(json, err) < 0)
            return -1;
        if (*json->at < ' ')
            return refuse(json, "the end of the string", err);
        uint8_t bytes[4];
        int count = *json->at == '\\' ? read_escape(json, bytes, err) : 0;
        if (count < 0 || (count && add_text(text, bytes, (size_t)count, err) < 0))
            return -1;
    }
    json->at++;
    json->expects_comma = true;
    return text ? end_text(text, err) : 0;
}

int json_stream_string(struct json_stream *json, struct prong_error *err)
{
    return read_string(json, &json->text, err);
}

static inline int next_value(struct json_stream *json, char closer, struct prong_error *err)
{
    int byte = next_byte(json, err);
    if (byte < 0)
        return -1;
    if (byte != closer && json->expects_comma && byte != ',')
        return refuse(json, closer == '}' ? "',' or '}'" : "',' or ']'", err);
    json->at += byte == closer || json->expects_comma;
    json->expects_comma = byte == closer;
    return byte != closer;
}

int json_stream_next_item(struct json_stream *json, struct prong_error *err)
{
    return next_value(json, ']', err);
}

int json_stream_next_key(struct json_stream *json, struct prong_error *err)
{
    int has_next = next_value(json, '}', err);
    if (has_next <= 0)
        return has_next;
    int colon = json_stream_string(json, err) < 0 ? -1 : next_byte(json, err);
    if (colon != ':')
        return colon < 0 ? -1 : refuse(json, "':'", err);
    json->at++;
    return 1;
}

static int skip_scalar(struct json_stream *json, int kind, struct prong_error *err)
{
    double ignored;
    if (kind == TOKEN_STRING)
        return read_string(json, NULL, err);
    if (kind == TOKEN_NUMBER || kind == TOKEN_BOOLEAN)
        return read_number(json, &ignored, err);
    json->expects_comma = true;
    return take_word(json, "null") ? 0 : refuse(json, "a JSON value", err);
}

int json_stream_skip(struct json_stream *json, struct prong_error *err)
{
    bool is_object[MAX_DEPTH];
    int depth = 0;
    do {
        int kind = json_stream_peek(json, err), result = kind;
        if (kind == TOKEN_OBJECT || kind == TOKEN_ARRAY) {
            if (depth == MAX_DEPTH)
                return fail_with(err, "values are nested over %d deep", MAX_DEPTH);
            is_object[depth++] = kind == TOKEN_OBJECT;
            result = json_stream_enter(json, (enum json_token)kind, err);
        } else if (kind >= 0) {
            result = skip_scalar(json, kind, err);
        }
        while (result == 0 && depth > 0) {
            result = is_object[depth - 1] ? json_stream_next_key(json, err)
                                          : json_stream_next_item(json, err);
            depth -= result == 0;
        }
        if (result < 0)
            return -1;
    } while (depth > 0);
    return 0;
}

int json_stream_finish(struct json_stream *json, struct prong_error *err)
{
    if (next_byte(json, err) < 0)
        return -1;
    return json->at == json->end ? 0 : refuse(json, "the end of the file", err);
}

int json_stream_add_location(const struct json_stream *json, struct prong_error *err)
{
    return fail_in(err, "%s:%llu:%llu", json->file.path, (unsigned long long)json->line,
                   (unsigned long long)(position(json) - json->line_from) + 1);
}
