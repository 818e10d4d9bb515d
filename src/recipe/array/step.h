/* The steps of an array sample: its ops, with their draws made. */
#ifndef PRONG_RECIPE_ARRAY_STEP_H
#define PRONG_RECIPE_ARRAY_STEP_H

#include "src/base/array.h"
#include "src/config/fields.h"
#include "src/pixel/pass.h"

#include <stdio.h>

enum { MAX_ARRAY_OPS = 32, MAX_ARRAY_STEPS = 2 * MAX_ARRAY_OPS };

/* The arrays of a sample, by the steps that they follow. */
enum array_role {
    ARRAY_INPUT,
    ARRAY_LATER,  /* the same dataset at a later time: all steps but noise */
    ARRAY_TARGET, /* the geometry alone; it has channels of its own */
    ARRAY_MASK,   /* the same, resized by nearest, and with the mask's fill */
};

/* One value for all channels, or one for each. The recipe owns them. */
struct channel_values {
    int count;
    float *value;
};

static inline float channel_value(struct channel_values values, int channel)
{
    return values.count ? values.value[values.count > 1 ? channel : 0] : 0;
}

struct array_fill {
    struct channel_values image;
    int64_t mask;
    double target;
};

enum array_step_kind {
    ARRAY_STEP_CROP, /* or pad, where it reaches outside the input */
    ARRAY_STEP_FLIP,
    ARRAY_STEP_ROT90,
    ARRAY_STEP_ROLL,
    ARRAY_STEP_RESIZE,
    /* The rest are not geometry. */
    ARRAY_STEP_SELECT_CHANNELS,
    ARRAY_STEP_CLIP,
    ARRAY_STEP_LOG1P,
    ARRAY_STEP_GAIN,
    ARRAY_STEP_NOISE,
    ARRAY_STEP_NAN_TO_NUM,
    ARRAY_STEP_NORMALIZE,
};

enum array_filter { ARRAY_NEAREST, ARRAY_NEAREST_EXACT, ARRAY_BILINEAR, ARRAY_TRILINEAR };

extern const char *const array_filter_names[];

struct array_step {
    enum array_step_kind kind;
    struct array_shape shape; /* of the result */
    union {
        struct {
            int start[ARRAY_AXES];
            enum padding_mode mode;
            struct array_fill fill;
        } crop;
        enum array_axis flipped;
        struct {
            int turns; /* 1 to 3, from the first axis towards the second */
            enum array_axis axis[2];
        } rot90;
        int shift[ARRAY_AXES];
        struct {
            enum array_filter filter;
            bool antialias;
        } resize;
        struct channel_values channels;
        struct {
            struct channel_values min, max;
        } clip;
        float gain;
        struct {
            float mean, sigma;
            uint32_t seed;
            bool clips; /* to [0, 1] */
        } noise;
        struct {
            struct channel_values nan;
            float posinf, neginf;
            const struct numbers *fill_values;
        } nan_to_num;
        struct {
            struct channel_values mean, std;
        } normalize;
    };
};

struct array_steps {
    struct array_shape input, shape; /* before the first step, and after the last */
    int count;
    struct array_step step[MAX_ARRAY_STEPS];
};

/* Writes a JSON list of {"fn": ..., "args": {...}}, which docs/array-ops.md describes. */
void array_steps_write_json(FILE *stream, const struct array_steps *steps);

#endif
