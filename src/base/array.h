/* Arrays of any element type and number of channels, in 2-D or 3-D, and sources that deliver one in
 * pieces. A piece keeps the form in which it is stored, and the kernels convert it as they go. */
#ifndef PRONG_BASE_ARRAY_H
#define PRONG_BASE_ARRAY_H

#include "src/base/buffer.h"
#include "src/base/numbers.h"

enum { MAX_ARRAY_CHANNELS = 4096, MAX_ARRAY_SIDE = 1 << 24 };

/* The 64-bit integers are for masks and labels, which NumPy often leaves in that type. */
enum element_type {
    ELEMENT_UINT8,
    ELEMENT_INT8,
    ELEMENT_UINT16,
    ELEMENT_INT16,
    ELEMENT_UINT32,
    ELEMENT_INT32,
    ELEMENT_UINT64,
    ELEMENT_INT64,
    ELEMENT_FLOAT16,
    ELEMENT_FLOAT32,
    ELEMENT_FLOAT64,
    ELEMENT_TYPE_COUNT
};

/* As NumPy spells them. The list ends with NULL. */
extern const char *const element_names[];

ANY_DEVICE int element_bytes(enum element_type type)
{
    return type < ELEMENT_FLOAT16 ? 1 << (int)type / 2 : 2 << ((int)type - ELEMENT_FLOAT16);
}

ANY_DEVICE bool element_is_float(enum element_type type)
{
    return type >= ELEMENT_FLOAT16;
}

ANY_DEVICE bool element_is_signed(enum element_type type)
{
    return type < ELEMENT_FLOAT16 && (int)type % 2;
}

struct element_format {
    enum element_type type;
    bool big_endian; /* false for a type of one byte */
};

/* One stored element. The first is for whole numbers only. */
int64_t element_integer(const uint8_t *bytes, struct element_format format);
double element_value(const uint8_t *bytes, struct element_format format);

/* Indices of sizes, positions and strides, whatever the order in the file. */
enum array_axis { AXIS_CHANNEL, AXIS_DEPTH, AXIS_HEIGHT, AXIS_WIDTH, ARRAY_AXES };

/* Of one sample. An axis that it lacks has the size 1. */
struct array_shape {
    int size[ARRAY_AXES];
    bool has_depth;
};

struct array_box {
    int start[ARRAY_AXES], size[ARRAY_AXES];
};

static inline int64_t array_elements(const int size[ARRAY_AXES])
{
    return (int64_t)size[AXIS_CHANNEL] * size[AXIS_DEPTH] * size[AXIS_HEIGHT] * size[AXIS_WIDTH];
}

static inline struct array_box array_whole_box(struct array_shape shape)
{
    struct array_box box = {{0, 0, 0, 0},
                            {shape.size[0], shape.size[1], shape.size[2], shape.size[3]}};
    return box;
}

bool array_shapes_equal(struct array_shape a, struct array_shape b);

/* Writes "[16, 768, 1152]", or four sizes for a volume, with the channels first. Returns `text`. */
enum { ARRAY_SHAPE_TEXT = 64 };
const char *array_shape_text(struct array_shape shape, char text[ARRAY_SHAPE_TEXT]);

/* Writes any sizes in square brackets, and returns `text`. */
const char *sizes_text(const int64_t *sizes, int count, char *text, size_t size);

/* A part of an array in memory. It needs no alignment, and nothing past its elements is read. Any
 * strides work, and the fast ones leave no gap along the width: either its stride is one element,
 * or the channels' is and its own is that of all the piece's channels. */
struct array_piece {
    const uint8_t *data;          /* the element at `box.start` */
    struct array_box box;         /* in the sample's coordinates */
    ptrdiff_t stride[ARRAY_AXES]; /* in bytes */
};

/* The part of a piece that lies in `box`. Returns false if none does. */
bool array_piece_clip(struct array_piece *piece, const struct array_box *box);

/* The first element of a row. The indices count from the piece's start. */
const uint8_t *array_piece_row(const struct array_piece *piece, int channel, int z, int y);

/* Copies the elements that both boxes hold. The memory of `to` must be writable. */
void array_piece_copy(struct array_piece to, struct array_piece from, enum element_type type);

/* A size of piece that stays in cache. A chunk that had to be inflated whole may be larger. */
enum { ARRAY_PIECE_BYTES = 128 << 10 };

/* An open sample. */
struct array_source {
    struct array_shape shape;
    struct element_format format;
    /* Chooses a box, which is within the shape and not empty. `wanted` has a flag for each of the
     * sample's channels, or is NULL for all in the box; it must last until the last piece. A new
     * call, which may come at any time, starts over. */
    int (*select)(struct array_source *source, const struct array_box *box, const bool *wanted,
                  struct prong_error *err);
    /* Gives a piece, which lasts until the next call, and returns 1; or returns 0 after the last.
     * The pieces come in any order, do not overlap, and together cover the wanted channels of the
     * box. They may hold more than that, such as all channels or a whole chunk. */
    int (*next_piece)(struct array_source *source, struct array_piece *piece,
                      struct prong_error *err);
};

/* The source of an array that is already in memory. It gives one piece. */
struct memory_array {
    struct array_source source;
    struct array_piece whole;
    bool is_given;
};

/* For elements with no gaps, in C order. */
struct array_source *memory_array_open(struct memory_array *memory, const void *data,
                                       struct array_shape shape, struct element_format format,
                                       bool channels_last);

#endif
