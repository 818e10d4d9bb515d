#include "src/base/array.h"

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
