#include "src/base/array.h"

#include "src/base/text.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

const char *const element_names[] = {"uint8",  "int8",  "uint16",  "int16",   "uint32",  "int32",
                                     "uint64", "int64", "float16", "float32", "float64", NULL};

bool array_shapes_equal(struct array_shape a, struct array_shape b)
{
    return a.has_depth == b.has_depth && memcmp(a.size, b.size, sizeof a.size) == 0;
}

const char *array_shape_text(struct array_shape shape, char text[ARRAY_SHAPE_TEXT])
{
    const int *size = shape.size;
    if (shape.has_depth)
        snprintf(text, ARRAY_SHAPE_TEXT, "[%d, %d, %d, %d]", size[AXIS_CHANNEL], size[AXIS_DEPTH],
                 size[AXIS_HEIGHT], size[AXIS_WIDTH]);
    else
        snprintf(text, ARRAY_SHAPE_TEXT, "[%d, %d, %d]", size[AXIS_CHANNEL], size[AXIS_HEIGHT],
                 size[AXIS_WIDTH]);
    return text;
}

bool array_piece_clip(struct array_piece *piece, const struct array_box *box)
{
    for (int axis = 0; axis < ARRAY_AXES; axis++) {
        int *start = &piece->box.start[axis], *size = &piece->box.size[axis];
        int first = MAX(*start, box->start[axis]);
        int end = MIN(*start + *size, box->start[axis] + box->size[axis]);
        if (first >= end)
            return false;
        piece->data += (first - *start) * piece->stride[axis];
        *start = first;
        *size = end - first;
    }
    return true;
}

static int select_memory(struct array_source *source, const struct array_box *box,
                         const bool *wanted, struct prong_error *err)
{
    (void)box, (void)wanted, (void)err;
    ((struct memory_array *)source)->is_given = false;
    return 0;
}

static int next_memory_piece(struct array_source *source, struct array_piece *piece,
                             struct prong_error *err)
{
    (void)err;
    struct memory_array *memory = (struct memory_array *)source;
    if (memory->is_given)
        return 0;
    memory->is_given = true;
    *piece = memory->whole;
    return 1;
}

struct array_source *memory_array_open(struct memory_array *memory, const void *data,
                                       struct array_shape shape, struct element_format format,
                                       bool channels_last)
{
    *memory = (struct memory_array){
        .source = {shape, format, select_memory, next_memory_piece},
        .whole = {.data = data, .box = array_whole_box(shape)},
    };
    ptrdiff_t stride = element_bytes(format.type);
    for (int i = ARRAY_AXES - 1; i >= 0; i--) {
        int axis = (i + channels_last) % ARRAY_AXES;
        memory->whole.stride[axis] = stride;
        stride *= shape.size[axis];
    }
    return &memory->source;
}

static uint64_t read_bits(const uint8_t *bytes, struct element_format format)
{
    size_t count = (size_t)element_bytes(format.type);
    uint64_t bits = 0;
    for (size_t i = 0; i < count; i++)
        bits = bits << 8 | bytes[format.big_endian ? i : count - 1 - i];
    return bits;
}

static double float16_value(uint64_t bits)
{
    int exponent = (int)(bits >> 10 & 31), mantissa = (int)(bits & 1023);
    double size = exponent == 31 ? (mantissa ? NAN : INFINITY)
                                 : ldexp(mantissa + (exponent ? 1024 : 0), MAX(exponent, 1) - 25);
    return bits & 0x8000 ? -size : size;
}

int64_t element_integer(const uint8_t *bytes, struct element_format format)
{
    int spare = element_is_signed(format.type) ? 64 - 8 * element_bytes(format.type) : 0;
    return (int64_t)(read_bits(bytes, format) << spare) >> spare;
}

double element_value(const uint8_t *bytes, struct element_format format)
{
    if (element_is_signed(format.type))
        return (double)element_integer(bytes, format);
    uint64_t bits = read_bits(bytes, format);
    if (!element_is_float(format.type))
        return (double)bits;
    if (format.type == ELEMENT_FLOAT16)
        return float16_value(bits);
    union {
        uint32_t bits;
        float value;
    } narrow = {.bits = (uint32_t)bits};
    union {
        uint64_t bits;
        double value;
    } wide = {.bits = bits};
    return format.type == ELEMENT_FLOAT32 ? narrow.value : wide.value;
}

const char *sizes_text(const int64_t *sizes, int count, char *text, size_t size)
{
    snprintf(text, size, "[");
    for (int d = 0; d < count; d++)
        text_append(text, size, "%s%lld", d ? ", " : "", (long long)sizes[d]);
    text_append(text, size, "]");
    return text;
}

/* `bytes` is a constant at each call. */
static inline void copy_elements(uint8_t *to, ptrdiff_t to_step, const uint8_t *from,
                                 ptrdiff_t step, int count, size_t bytes)
{
    for (int x = 0; x < count; x++)
        memcpy(to + x * to_step, from + x * step, bytes);
}

static void copy_row(uint8_t *to, ptrdiff_t to_step, const uint8_t *from, ptrdiff_t step, int count,
                     int bytes)
{
    if (step == bytes && to_step == bytes)
        memcpy(to, from, (size_t)count * (size_t)bytes);
    else if (bytes == 1)
        copy_elements(to, to_step, from, step, count, 1);
    else if (bytes == 2)
        copy_elements(to, to_step, from, step, count, 2);
    else if (bytes == 4)
        copy_elements(to, to_step, from, step, count, 4);
    else
        copy_elements(to, to_step, from, step, count, 8);
}

const uint8_t *array_piece_row(const struct array_piece *piece, int channel, int z, int y)
{
    return piece->data + channel * piece->stride[AXIS_CHANNEL] + z * piece->stride[AXIS_DEPTH] +
           y * piece->stride[AXIS_HEIGHT];
}

void array_piece_copy(struct array_piece to, struct array_piece from, enum element_type type)
{
    if (!array_piece_clip(&from, &to.box) || !array_piece_clip(&to, &from.box))
        return;
    const int *size = from.box.size;
    for (int z = 0; z < size[AXIS_DEPTH]; z++)
        for (int y = 0; y < size[AXIS_HEIGHT]; y++)
            for (int c = 0; c < size[AXIS_CHANNEL]; c++)
                copy_row((uint8_t *)array_piece_row(&to, c, z, y), to.stride[AXIS_WIDTH],
                         array_piece_row(&from, c, z, y), from.stride[AXIS_WIDTH], size[AXIS_WIDTH],
                         element_bytes(type));
}
