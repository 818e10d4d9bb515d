/* A step is one call of torchvision.transforms.v2.functional, with its draws made. */
#ifndef PRONG_RECIPE_STEP_H
#define PRONG_RECIPE_STEP_H

#include "src/pixel/stage.h"
#include "src/recipe/objects.h"

#include <stdio.h>

enum {
    MAX_STEPS = 64, /* of a view */
    MAX_VIEWS = 32,
    MAX_SAMPLE_STEPS = 512,
    MAX_ERASURES = 4, /* after normalize */
    MAX_STEP_SIDE = 1 << 30,
    MAX_KEYPOINT_PAIRS = 256,
};

enum step_kind {
    STEP_NOTHING, /* a call that changes no pixel */
    STEP_RESIZED_CROP,
    STEP_RESIZE,
    STEP_CROP,
    STEP_HORIZONTAL_FLIP,
    STEP_VERTICAL_FLIP,
    STEP_STAGE,        /* `stage` does it */
    STEP_STORE,        /* the same for every sample, so the store has it already */
    STEP_STORED_ERASE, /* `stage.patch`, in the stored values */
};

/* What a step does to objects, once they have moved with the image. */
enum object_rule {
    OBJECTS_FOLLOW,
    OBJECTS_ZERO_OUTSIDE,   /* a box whose centre a crop has cut off becomes four zeros */
    OBJECTS_DROP_EMPTY,     /* an object goes if a crop has left nothing of its box */
    OBJECTS_SANITIZE_BOXES, /* the call's numbers are the least side and area */
    OBJECTS_SANITIZE_KEYPOINTS,
    OBJECTS_CLAMP_BOXES,
    OBJECTS_CLAMP_BOXES_IF_ON,
    OBJECTS_CLAMP_KEYPOINTS,
    OBJECTS_CLAMPING_ON, /* as at the start: crops, pads and warps clamp boxes to the image */
    OBJECTS_CLAMPING_OFF,
};

/* Keypoints that change places in a flip, such as the left eye and the right. */
struct keypoint_pairs {
    int count;
    uint16_t pair[MAX_KEYPOINT_PAIRS][2];
};

/* What `prong explain` shows. `args` is like "size=[#, #], mode=$, fill=@", where each # is the
 * next number, each $ the next word, and @ is the step's fill. Keys after a ; are written beside
 * the arguments, not among them. */
struct call {
    const char *fn, *args;
    double number[12];
    const char *word[3];
};

struct step {
    enum step_kind kind;
    bool deferred;
    struct extent size; /* of the result */
    /* The part of the input that a crop keeps. What lies outside the input is padding. */
    struct region region;
    int channels; /* of the result */
    enum filter filter;
    enum padding_mode padding_mode;
    uint8_t fill[RGB_CHANNELS];
    uint16_t mask_fill; /* what a semantic mask gets where the image gets `fill` */
    int erasure;        /* which of the view's stored erasures this is */
    enum object_rule object_rule;
    const struct keypoint_pairs *swapped_keypoints; /* NULL for none; the recipe owns them */
    struct call call;
    struct stage stage;
};

/* What a draw may depend on, besides its random numbers. */
struct draw_input {
    struct extent image;
    struct source_targets *targets; /* NULL for none */
};

struct steps {
    struct draw_input input;
    int view;
    struct extent size; /* after the last step */
    int channels, count;
    struct step step[MAX_STEPS];
};

extern const char *const filter_names[], *const padding_mode_names[];
/* The first of `filter_names`: those that Pillow's warps have, and those of a sampling grid. */
extern const char *const warp_filter_names[], *const grid_filter_names[];

/* A step with no size, or no channels, keeps those of its input. */
void steps_add(struct steps *steps, struct step step);

/* A crop of a region within the image. */
struct step crop_step(struct region region, enum object_rule rule);

/* Writes {"fn": ..., "args": {...}}. */
void step_write_json(FILE *stream, const struct step *step);

/* Writes a JSON list of them. */
void steps_write_json(FILE *stream, const struct steps *steps);

#endif
