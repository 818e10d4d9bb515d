/* A step is one call of torchvision.transforms.v2.functional, with its draws made. */
#ifndef PRONG_RECIPE_STEP_H
#define PRONG_RECIPE_STEP_H

#include "src/base/image.h"
#include "src/plan/pass.h"

#include <stdio.h>

enum { MOST_OPS = 32, MOST_STEPS = 2 * MOST_OPS };

enum step_kind {
    STEP_RESIZED_CROP,
    STEP_RESIZE,
    STEP_CROP,
    STEP_CENTER_CROP,
    STEP_PAD,
    STEP_HORIZONTAL_FLIP,
    STEP_VERTICAL_FLIP,
    STEP_NORMALIZE,
};

struct step {
    enum step_kind kind;
    bool deferred;
    struct extent size; /* of the result */
    /* The part of the input that a crop keeps. That of a pad or a centre crop may reach outside. */
    struct region region;
    int padding[4]; /* left, top, right, bottom */
    enum filter filter;
    enum padding_mode padding_mode;
    uint8_t fill[RGB_CHANNELS];
    double mean[RGB_CHANNELS], std[RGB_CHANNELS];
};

struct steps {
    struct extent size; /* after the last step */
    int count;
    struct step step[MOST_STEPS];
};

extern const char *const filter_names[], *const padding_mode_names[];

/* A step with no size keeps that of its input. */
void steps_add(struct steps *steps, struct step step);

/* Writes a JSON list of {"fn": ..., "args": {...}}. */
void steps_write_json(FILE *stream, const struct steps *steps);

#endif
