#include "io/dataset/source/json_view.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_UTF8_BYTES = 4, UNIT_ESCAPE_BYTES = 6 };

static const char escape_letters[] = "\"\\/bfnrt", escaped_bytes[] = "\"\\/\b\f\n\r\t";

struct cursor {
    const char *at, *end;
    const char *fault; /* what was wrong at `at` */
};

static bool refuse(struct cursor *cursor, const char *fault)
{
    cursor->fault = fault;
    return false;
}

static bool take(struct cursor *cursor, char wanted)
{
    bool is_there = cursor->at < cursor->end && *cursor->at == wanted;
    cursor->at += is_there;
    return is_there;
}

static bool take_word(struct cursor *cursor, const char *word)
{
    size_t length = strlen(word);
    bool is_there = (size_t)(cursor->end - cursor->at) >= length && *cursor->at == *word &&
                    memcmp(cursor->at, word, length) == 0;
    cursor->at += is_there ? length : 0;
    return is_there;
}

static bool take_digits(struct cursor *cursor)
{
    const char *start = cursor->at;
    while (cursor->at < cursor->end && *cursor->at >= '0' && *cursor->at <= '9')
        cursor->at++;
    return cursor->at > start;
}

static void skip_blanks(struct cursor *cursor)
{
    while (cursor->at < cursor->end && (*cursor->at == ' ' || *cursor->at == '\n' ||
                                        *cursor->at == '\t' || *cursor->at == '\r'))
        cursor->at++;
}

/* The UTF-16 code unit that \uNNNN spells at `at`, or -1. */
static int code_unit(const char *at, const char *end)
{
    if (end - at < UNIT_ESCAPE_BYTES || at[0] != '\\' || at[1] != 'u')
        return -1;
    int unit = 0;
    for (int i = 2; i < UNIT_ESCAPE_BYTES; i++) {
        if (!isxdigit((unsigned char)at[i]))
            return -1;
        unit = unit << 4 | (at[i] <= '9' ? at[i] - '0' : (at[i] | 0x20) - 'a' + 10);
    }
    return unit;
}

/* From after the opening quote. */
static bool take_string(struct cursor *cursor)
{
    const char *at = cursor->at, *end = cursor->end;
    for (; at < end && *at != '"' && (unsigned char)*at >= ' '; at++) {
        if (*at != '\\')
            continue;
        if (end - at < 2 || !at[1] || (!strchr(escape_letters, at[1]) && code_unit(at, end) < 0))
            break;
        at++;
    }
    cursor->at = at;
    return take(cursor, '"') ||
           refuse(cursor, at < end && *at == '\\' ? "a string has a wrong escape"
                                                  : "a string has a control character");
}

static bool take_number(struct cursor *cursor)
{
    bool is_negative = take(cursor, '-');
    if (take_word(cursor, "Infinity") || (!is_negative && take_word(cursor, "NaN")))
        return true;
    if (!take(cursor, '0') && !take_digits(cursor))
        return refuse(cursor, "a value was expected");
    if (take(cursor, '.') && !take_digits(cursor))
        return refuse(cursor, "a digit was expected");
    if (!take(cursor, 'e') && !take(cursor, 'E'))
        return true;
    if (!take(cursor, '+'))
        take(cursor, '-');
    return take_digits(cursor) || refuse(cursor, "a digit was expected");
}

static bool take_value(struct cursor *cursor, int depth, struct json_view *value);

/* A key and its colon. */
static bool take_key(struct cursor *cursor, struct json_view *key)
{
    skip_blanks(cursor);
    *key = (struct json_view){.kind = VIEW_STRING, .text = cursor->at};
    if (!take(cursor, '"'))
        return refuse(cursor, "a key in double quotes was expected");
    if (!take_string(cursor))
        return false;
    key->size = (size_t)(cursor->at - key->text);
    skip_blanks(cursor);
    return take(cursor, ':') || refuse(cursor, "a colon was expected");
}

static bool take_items(struct cursor *cursor, int depth, char closing)
{
    if (depth == JSON_VIEW_MAX_DEPTH)
        return refuse(cursor, "it is nested too deeply");
    skip_blanks(cursor);
    if (take(cursor, closing))
        return true;
    do {
        struct json_view item;
        if ((closing == '}' && !take_key(cursor, &item)) || !take_value(cursor, depth + 1, &item))
            return false;
        skip_blanks(cursor);
    } while (take(cursor, ','));
    return take(cursor, closing) || refuse(cursor, "a comma or a closing bracket was expected");
}

static enum view_kind take_kind(struct cursor *cursor, int depth)
{
    if (take(cursor, '"'))
        return take_string(cursor) ? VIEW_STRING : VIEW_ABSENT;
    if (take(cursor, '{'))
        return take_items(cursor, depth, '}') ? VIEW_OBJECT : VIEW_ABSENT;
    if (take(cursor, '['))
        return take_items(cursor, depth, ']') ? VIEW_ARRAY : VIEW_ABSENT;
    if (take_word(cursor, "null"))
        return VIEW_NULL;
    if (take_word(cursor, "true") || take_word(cursor, "false"))
        return VIEW_BOOLEAN;
    return take_number(cursor) ? VIEW_NUMBER : VIEW_ABSENT;
}

static bool take_value(struct cursor *cursor, int depth, struct json_view *value)
{
    skip_blanks(cursor);
    value->text = cursor->at;
    value->kind = take_kind(cursor, depth);
    value->size = (size_t)(cursor->at - value->text);
    return value->kind != VIEW_ABSENT;
}

int json_view_open(struct json_view *view, const char *text, size_t size, struct prong_error *err)
{
    struct cursor cursor = {.at = text, .end = text + size, .fault = "more follows the value"};
    take_word(&cursor, "\xEF\xBB\xBF");
    if (take_value(&cursor, 0, view)) {
        skip_blanks(&cursor);
        if (cursor.at == cursor.end)
            return 0;
    }
    if (cursor.at == cursor.end)
        return fail_with(err, "it is not JSON: it is cut short");
    long long line = 1;
    for (const char *at; (at = memchr(text, '\n', (size_t)(cursor.at - text))); text = at + 1)
        line++;
    long long column = cursor.at - text + 1;
    return line == 1 ? fail_with(err, "it is not JSON: %s at column %lld", cursor.fault, column)
                     : fail_with(err, "it is not JSON: %s at line %lld, column %lld", cursor.fault,
                                 line, column);
}

bool json_view_next(struct json_view parent, struct json_view *key, struct json_view *item)
{
    if (parent.kind != (key ? VIEW_OBJECT : VIEW_ARRAY))
        return false;
    struct cursor cursor = {.at = item->text ? item->text + item->size : parent.text + 1,
                            .end = parent.text + parent.size - 1};
    skip_blanks(&cursor);
    take(&cursor, ',');
    return cursor.at < cursor.end && (!key || take_key(&cursor, key)) &&
           take_value(&cursor, 0, item);
}

static size_t write_utf8(char *out, uint32_t code)
{
    static const uint8_t leads[] = {0, 0, 0xC0, 0xE0, 0xF0};
    size_t length = code < 0x80 ? 1 : code < 0x800 ? 2 : code < 0x10000 ? 3 : 4;
    for (size_t i = length - 1; i > 0; i--, code >>= 6)
        out[i] = (char)(0x80 | (code & 0x3F));
    out[0] = (char)(leads[length] | code);
    return length;
}

/* Moves past one byte or escape of a valid string, and returns how many bytes it has written. */
static size_t decode_next(struct cursor *cursor, char *out)
{
    int unit = code_unit(cursor->at, cursor->end);
    if (unit < 0) {
        *out = take(cursor, '\\')
                   ? escaped_bytes[strchr(escape_letters, *cursor->at) - escape_letters]
                   : *cursor->at;
        cursor->at++;
        return 1;
    }
    cursor->at += UNIT_ESCAPE_BYTES;
    int low = code_unit(cursor->at, cursor->end);
    if (unit >= 0xD800 && unit < 0xDC00 && low >= 0xDC00 && low < 0xE000) {
        cursor->at += UNIT_ESCAPE_BYTES;
        unit = 0x10000 + ((unit - 0xD800) << 10) + (low - 0xDC00);
    }
    if (unit < 0xDC80 || unit > 0xDCFF)
        return write_utf8(out, (uint32_t)unit);
    *out = (char)(unit & 0xFF);
    return 1;
}

static struct cursor within_quotes(struct json_view string)
{
    return (struct cursor){.at = string.text + 1, .end = string.text + string.size - 1};
}

/* The rest of a path that starts with the key, from its dot or its end, or else NULL. */
static const char *after_key(struct json_view key, const char *path)
{
    for (struct cursor cursor = within_quotes(key); cursor.at < cursor.end;) {
        char bytes[MAX_UTF8_BYTES];
        size_t length = decode_next(&cursor, bytes);
        for (size_t i = 0; i < length; i++, path++)
            if (!*path || *path != bytes[i])
                return NULL;
    }
    return !*path || *path == '.' ? path : NULL;
}

static struct json_view find_in_array(struct json_view array, const char *path)
{
    char *rest;
    unsigned long index = strtoul(path, &rest, 10);
    if (!isdigit((unsigned char)*path) || (*rest && *rest != '.'))
        return (struct json_view){0};
    for (struct json_view item = {0}; json_view_next(array, NULL, &item);)
        if (index-- == 0)
            return *rest ? json_view_find(item, rest + 1) : item;
    return (struct json_view){0};
}

struct json_view json_view_find(struct json_view parent, const char *path)
{
    if (parent.kind == VIEW_ARRAY)
        return find_in_array(parent, path);
    struct json_view whole = {0}, nested = {0};
    for (struct json_view key, item = {0}; json_view_next(parent, &key, &item);) {
        const char *rest = after_key(key, path);
        if (rest && *rest)
            nested = json_view_find(item, rest + 1);
        else if (rest)
            whole = item;
    }
    return whole.kind ? whole : nested;
}

int json_view_text(struct json_view value, struct buffer *out, struct prong_error *err)
{
    /* No escape is shorter than what it stands for. */
    if (buffer_reserve(out, value.size + 1, err) < 0)
        return -1;
    char *to = (char *)out->data;
    if (value.kind == VIEW_STRING) {
        for (struct cursor cursor = within_quotes(value); cursor.at < cursor.end;) {
            const char *escape = memchr(cursor.at, '\\', (size_t)(cursor.end - cursor.at));
            to = mempcpy(to, cursor.at, (size_t)((escape ? escape : cursor.end) - cursor.at));
            cursor.at = escape ? escape : cursor.end;
            if (escape)
                to += decode_next(&cursor, to);
        }
    } else if (value.size) {
        to = mempcpy(to, value.text, value.size);
    }
    *to = '\0';
    out->size = (size_t)(to - (char *)out->data);
    return 0;
}
