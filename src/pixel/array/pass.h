/* The work on an array, for every device: a chain of passes. Each reads the result of the one
 * before, which is float32 with the channels first. Their tables are offsets into one list of
 * words. */
#ifndef PRONG_PIXEL_ARRAY_PASS_H
#define PRONG_PIXEL_ARRAY_PASS_H

#include "src/base/array.h"

enum { MAX_PASS_VALUE_OPS = 16, MAP_PADDING = -1 };

union array_word {
    int32_t index;
    float value;
};

/* Each channel has two parameters, a and b. */
enum value_op_kind {
    VALUE_CLIP, /* to [a, b] */
    VALUE_LOG1P,
    VALUE_GAIN,        /* times a */
    VALUE_NOISE,       /* plus a + b * noise */
    VALUE_REPLACE,     /* a becomes b */
    VALUE_REPLACE_NAN, /* NaN becomes b */
    VALUE_NORMALIZE,   /* minus a, divided by b */
};

struct value_op {
    enum value_op_kind kind;
    uint32_t parameters, seed;
};

/* The first four are those of `enum dtype`. */
enum stored_type { STORED_UINT8, STORED_FLOAT32, STORED_FLOAT16, STORED_BFLOAT16, STORED_UINT16 };

ANY_DEVICE int stored_bytes(enum stored_type type)
{
    return type == STORED_UINT8 ? 1 : type == STORED_FLOAT32 ? 4 : 2;
}

struct array_pass {
    int32_t size[ARRAY_AXES]; /* of the whole result, in which noise is indexed */
    /* The part of the result that is needed and written, and the part of the input under it. */
    struct array_box out, in;
    enum stored_type stored_type;
    int32_t channels_last;

    /* A resize changes one axis, and has no other work. Each output has 2 + `max_taps` words: its
     * first input, how many it has, and their weights. */
    int32_t max_taps; /* 0 if this is no resize */
    enum array_axis resized_axis;
    uint32_t taps;

    /* Any other pass gathers. Position i of an axis shows position map[i] of the input's
     * `source_axis`, or is padding. Channels stay channels. */
    enum array_axis source_axis[ARRAY_AXES];
    uint32_t map[ARRAY_AXES];
    /* Padding starts as a value for each channel, and skips the ops before `first_fill_op`. */
    int32_t pads, first_fill_op;
    uint32_t fill;
    int32_t op_count;
    struct value_op op[MAX_PASS_VALUE_OPS];
};

/* Where an element lies in the written part of the result. */
ANY_DEVICE int64_t pass_output_index(const struct array_pass *pass, int channel, int z, int y,
                                     int x)
{
    const int *start = pass->out.start, *size = pass->out.size;
    int64_t row = (int64_t)(z - start[AXIS_DEPTH]) * size[AXIS_HEIGHT] + (y - start[AXIS_HEIGHT]);
    int64_t point = row * size[AXIS_WIDTH] + (x - start[AXIS_WIDTH]);
    int64_t points = (int64_t)size[AXIS_DEPTH] * size[AXIS_HEIGHT] * size[AXIS_WIDTH];
    channel -= start[AXIS_CHANNEL];
    return pass->channels_last ? point * size[AXIS_CHANNEL] + channel : channel * points + point;
}

ANY_DEVICE uint32_t pass_noise_index(const struct array_pass *pass, int channel, int z, int y,
                                     int x)
{
    uint32_t slice = (uint32_t)channel * (uint32_t)pass->size[AXIS_DEPTH] + (uint32_t)z;
    uint32_t row = slice * (uint32_t)pass->size[AXIS_HEIGHT] + (uint32_t)y;
    return row * (uint32_t)pass->size[AXIS_WIDTH] + (uint32_t)x;
}

#endif
