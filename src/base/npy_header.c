#include "src/base/npy_header.h"

#include <string.h>

enum { MAGIC_BYTES = sizeof NPY_MAGIC - 1, MAX_WORD_LENGTH = 31 };

/* The header is a Python literal: {'descr': '<f4', 'fortran_order': False, 'shape': (8, 3), } */
struct cursor {
    const uint8_t *at, *end;
};

static void skip_spaces(struct cursor *cursor)
{
    while (cursor->at < cursor->end && (*cursor->at == ' ' || *cursor->at == '\n'))
        cursor->at++;
}

static bool take(struct cursor *cursor, const char *token)
{
    size_t length = strlen(token);
    skip_spaces(cursor);
    if ((size_t)(cursor->end - cursor->at) < length || memcmp(cursor->at, token, length) != 0)
        return false;
    cursor->at += length;
    return true;
}

static bool take_word(struct cursor *cursor, char word[MAX_WORD_LENGTH + 1])
{
    if (!take(cursor, "'") && !take(cursor, "\""))
        return false;
    uint8_t quote = cursor->at[-1];
    for (int length = 0; length <= MAX_WORD_LENGTH && cursor->at < cursor->end; length++) {
        uint8_t letter = *cursor->at++;
        word[length] = (char)(letter == quote ? 0 : letter);
        if (letter == quote || letter < ' ' || letter > '~')
            return letter == quote;
    }
    return false;
}

static bool take_length(struct cursor *cursor, int64_t *length)
{
    skip_spaces(cursor);
    const uint8_t *first = cursor->at;
    for (*length = 0; cursor->at < cursor->end && *cursor->at >= '0' && *cursor->at <= '9';) {
        if (*length > INT64_MAX / 10 - 1)
            return false;
        *length = *length * 10 + (*cursor->at++ - '0');
    }
    if (cursor->at == first)
        return false;
    take(cursor, "L"); /* as Python 2 wrote it */
    return true;
}

static bool take_shape(struct cursor *cursor, struct npy_header *header)
{
    header->dimensions = 0;
    if (!take(cursor, "("))
        return false;
    while (!take(cursor, ")")) {
        if (header->dimensions == NPY_MAX_DIMENSIONS ||
            !take_length(cursor, &header->shape[header->dimensions++]))
            return false;
        if (!take(cursor, ","))
            return take(cursor, ")");
    }
    return true;
}

static bool take_header(struct cursor *cursor, char *type, struct npy_header *header)
{
    bool has_type = false, has_order = false, has_shape = false;
    if (!take(cursor, "{"))
        return false;
    for (bool more = true; !take(cursor, "}"); more = take(cursor, ",")) {
        char key[MAX_WORD_LENGTH + 1];
        bool is_valid = false;
        if (!more || !take_word(cursor, key) || !take(cursor, ":"))
            return false;
        if (strcmp(key, "descr") == 0) {
            is_valid = has_type = take_word(cursor, type);
        } else if (strcmp(key, "shape") == 0) {
            is_valid = has_shape = take_shape(cursor, header);
        } else if (strcmp(key, "fortran_order") == 0) {
            header->is_fortran = take(cursor, "True");
            is_valid = has_order = header->is_fortran || take(cursor, "False");
        }
        if (!is_valid)
            return false;
    }
    return has_type && has_order && has_shape;
}

/* Moves the cursor from the file's start to its values. */
static int read_header(struct cursor *file, char *type, struct npy_header *header,
                       struct prong_error *err)
{
    size_t size = (size_t)(file->end - file->at);
    if (size >= 2 && memcmp(file->at, "PK", 2) == 0)
        return fail_with(err, "it is a zip archive, as numpy.savez and torch.save write; save the "
                              "one array with numpy.save");
    if (size < MAGIC_BYTES + 2 || memcmp(file->at, NPY_MAGIC, MAGIC_BYTES) != 0)
        return fail_with(err, "it is not a .npy file; write it with numpy.save");
    int version = file->at[MAGIC_BYTES];
    if (version < 1 || version > 3)
        return fail_with(err, "its .npy format is version %d; save it as version 1, 2 or 3",
                         version);
    size_t length_bytes = version == 1 ? 2 : 4, start = MAGIC_BYTES + 2 + length_bytes;
    uint64_t length =
        size < start
            ? 0
            : (uint64_t)element_integer(
                  file->at + MAGIC_BYTES + 2,
                  (struct element_format){.type = version == 1 ? ELEMENT_UINT16 : ELEMENT_UINT32});
    if (size < start + length)
        return fail_with(err, "it is cut short in its header; save it again");
    struct cursor text = {.at = file->at + start, .end = file->at + start + length};
    file->at = text.end;
    if (!take_header(&text, type, header))
        return fail_with(err, "its header is not that of a plain array of numbers; save it again "
                              "with numpy.save");
    return 0;
}

static int read_type(const char *type, struct element_format *format, struct prong_error *err)
{
    static const char *const known[] = {"u1", "i1", "u2", "i2", "u4", "i4",
                                        "u8", "i8", "f2", "f4", "f8", "b1"};
    for (size_t i = 0; *type && strchr("<>|=", *type) && i < COUNT_OF(known); i++)
        if (strcmp(type + 1, known[i]) == 0) {
            format->type = i < ELEMENT_TYPE_COUNT ? (enum element_type)i : ELEMENT_UINT8;
            format->big_endian = *type == '>' && element_bytes(format->type) > 1;
            return 0;
        }
    return fail_with(err, "it holds values of type '%s'; save it with .astype('float32')", type);
}

static int count_values(struct npy_header *header, size_t value_bytes, size_t bytes_left,
                        struct prong_error *err)
{
    char shape[256];
    size_t bytes = value_bytes;
    bool overflows = false;
    for (int d = 0; d < header->dimensions; d++) {
        if (header->shape[d] == 0)
            return fail_with(err, "it is empty: its shape is %s",
                             sizes_text(header->shape, header->dimensions, shape, sizeof shape));
        overflows |= __builtin_mul_overflow(bytes, header->shape[d], &bytes);
    }
    if (overflows || bytes != bytes_left)
        return fail_with(err, "it has %zu bytes of values, too %s for its shape %s; save it again",
                         bytes_left, overflows || bytes > bytes_left ? "few" : "many",
                         sizes_text(header->shape, header->dimensions, shape, sizeof shape));
    header->count = bytes / value_bytes;
    return 0;
}

int npy_header_parse(const uint8_t *bytes, size_t size, uint64_t file_size,
                     struct npy_header *header, struct prong_error *err)
{
    struct cursor file = {.at = bytes, .end = bytes + size};
    char type[MAX_WORD_LENGTH + 1] = "";
    *header = (struct npy_header){0};
    if (read_header(&file, type, header, err) < 0 || read_type(type, &header->format, err) < 0)
        return -1;
    header->offset = (size_t)(file.at - bytes);
    return count_values(header, (size_t)element_bytes(header->format.type),
                        file_size - header->offset, err);
}
