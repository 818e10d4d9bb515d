#include "src/recipe/npy.h"

#include "src/base/numbers.h"
#include "src/base/text.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

static const char magic[] = "\x93NUMPY";
enum { MAGIC_BYTES = sizeof magic - 1, MAX_WORD_LENGTH = 31 };

struct header {
    char type[MAX_WORD_LENGTH + 1];
    bool is_fortran;
};

struct element {
    char kind; /* NumPy's letter */
    size_t bytes;
    bool is_big_endian;
};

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

static bool take_shape(struct cursor *cursor, struct npy_array *array)
{
    array->dimensions = 0;
    if (!take(cursor, "("))
        return false;
    while (!take(cursor, ")")) {
        if (array->dimensions == NPY_MAX_DIMENSIONS ||
            !take_length(cursor, &array->shape[array->dimensions++]))
            return false;
        if (!take(cursor, ","))
            return take(cursor, ")");
    }
    return true;
}

static bool take_header(struct cursor *cursor, struct header *header, struct npy_array *array)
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
            is_valid = has_type = take_word(cursor, header->type);
        } else if (strcmp(key, "shape") == 0) {
            is_valid = has_shape = take_shape(cursor, array);
        } else if (strcmp(key, "fortran_order") == 0) {
            header->is_fortran = take(cursor, "True");
            is_valid = has_order = header->is_fortran || take(cursor, "False");
        }
        if (!is_valid)
            return false;
    }
    return has_type && has_order && has_shape;
}

static uint64_t read_bits(const uint8_t *bytes, size_t count, bool is_big_endian)
{
    uint64_t bits = 0;
    for (size_t i = 0; i < count; i++)
        bits = bits << 8 | bytes[is_big_endian ? i : count - 1 - i];
    return bits;
}

/* Moves the cursor from the file's start to its values. */
static int read_header(struct cursor *file, struct header *header, struct npy_array *array,
                       struct prong_error *err)
{
    size_t size = (size_t)(file->end - file->at);
    if (size >= 2 && memcmp(file->at, "PK", 2) == 0)
        return fail_with(err, "it is a zip archive, as numpy.savez and torch.save write; save the "
                              "one array with numpy.save");
    if (size < MAGIC_BYTES + 2 || memcmp(file->at, magic, MAGIC_BYTES) != 0)
        return fail_with(err, "it is not a .npy file; write it with numpy.save");
    int version = file->at[MAGIC_BYTES];
    if (version < 1 || version > 3)
        return fail_with(err, "its .npy format is version %d; save it as version 1, 2 or 3",
                         version);
    size_t length_bytes = version == 1 ? 2 : 4, start = MAGIC_BYTES + 2 + length_bytes;
    uint64_t length = size < start ? 0 : read_bits(file->at + MAGIC_BYTES + 2, length_bytes, false);
    if (size < start + length)
        return fail_with(err, "it is cut short in its header; save it again");
    struct cursor text = {.at = file->at + start, .end = file->at + start + length};
    file->at = text.end;
    if (!take_header(&text, header, array))
        return fail_with(err, "its header is not that of a plain array of numbers; save it again "
                              "with numpy.save");
    return 0;
}

static int read_type(const char *type, struct element *element, struct prong_error *err)
{
    static const char *const known[] = {"f2", "f4", "f8", "i1", "i2", "i4",
                                        "i8", "u1", "u2", "u4", "u8", "b1"};
    for (size_t i = 0; *type && strchr("<>|=", *type) && i < COUNT_OF(known); i++)
        if (strcmp(type + 1, known[i]) == 0) {
            *element = (struct element){
                .kind = type[1], .bytes = (size_t)(type[2] - '0'), .is_big_endian = *type == '>'};
            return 0;
        }
    return fail_with(err, "it holds values of type '%s'; save it with .astype('float32')", type);
}

static int count_values(struct npy_array *array, size_t value_bytes, size_t bytes_left,
                        struct prong_error *err)
{
    char shape[256];
    size_t bytes = value_bytes;
    bool overflows = false;
    for (int d = 0; d < array->dimensions; d++) {
        if (array->shape[d] == 0)
            return fail_with(err, "it is empty: its shape is %s",
                             npy_shape_text(array, shape, sizeof shape));
        overflows |= __builtin_mul_overflow(bytes, array->shape[d], &bytes);
    }
    if (overflows || bytes != bytes_left)
        return fail_with(err, "it has %zu bytes of values, too %s for its shape %s; save it again",
                         bytes_left, overflows || bytes > bytes_left ? "few" : "many",
                         npy_shape_text(array, shape, sizeof shape));
    array->count = bytes / value_bytes;
    return 0;
}

static double float16_value(uint64_t bits)
{
    int exponent = (int)(bits >> 10 & 31), mantissa = (int)(bits & 1023);
    double size = exponent == 31 ? (mantissa ? NAN : INFINITY)
                                 : ldexp(mantissa + (exponent ? 1024 : 0), MAX(exponent, 1) - 25);
    return bits & 0x8000 ? -size : size;
}

static double read_value(const uint8_t *bytes, struct element element)
{
    uint64_t bits = read_bits(bytes, element.bytes, element.is_big_endian);
    if (element.kind == 'i') {
        int spare = 64 - 8 * (int)element.bytes;
        return (double)((int64_t)(bits << spare) >> spare);
    }
    if (element.kind != 'f')
        return (double)bits;
    if (element.bytes == 2)
        return float16_value(bits);
    union {
        uint32_t bits;
        float value;
    } narrow = {.bits = (uint32_t)bits};
    union {
        uint64_t bits;
        double value;
    } wide = {.bits = bits};
    return element.bytes == 4 ? narrow.value : wide.value;
}

/* Where Fortran keeps the value that C keeps at `index`. */
static size_t fortran_index(const struct npy_array *array, size_t index)
{
    size_t result = 0;
    for (int d = array->dimensions - 1; d >= 0; d--) {
        size_t length = (size_t)array->shape[d];
        result = result * length + index % length;
        index /= length;
    }
    return result;
}

int npy_parse(const uint8_t *bytes, size_t size, struct npy_array *array, struct prong_error *err)
{
    struct cursor file = {.at = bytes, .end = bytes + size};
    struct header header = {0};
    struct element element;
    *array = (struct npy_array){0};
    if (read_header(&file, &header, array, err) < 0 || read_type(header.type, &element, err) < 0 ||
        count_values(array, element.bytes, (size_t)(file.end - file.at), err) < 0)
        return -1;
    float *values = malloc(array->count * sizeof *values);
    if (!values)
        return fail_memory(err);
    for (size_t i = 0; i < array->count; i++) {
        size_t stored = header.is_fortran ? fortran_index(array, i) : i;
        double value = read_value(file.at + stored * element.bytes, element);
        if (!(fabs(value) <= FLT_MAX)) {
            free(values);
            return fail_with(
                err, "its value at flat index %zu is %g; each must be a finite float32", i, value);
        }
        values[i] = (float)value;
    }
    array->values = values;
    return 0;
}

const char *npy_shape_text(const struct npy_array *array, char *text, size_t size)
{
    snprintf(text, size, "[");
    for (int d = 0; d < array->dimensions; d++)
        text_append(text, size, "%s%lld", d ? ", " : "", (long long)array->shape[d]);
    text_append(text, size, "]");
    return text;
}
