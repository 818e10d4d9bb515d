/* Compiles a sample's steps into as few stages as give the same bytes, each cut down to the pixels
 * that the next one reads. A resized crop and a flip together are one stage. docs/compiler.md gives
 * the rules. */
#ifndef PRONG_RECIPE_PLAN_H
#define PRONG_RECIPE_PLAN_H

#include "src/recipe/step.h"

/* A step is at most a crop and two resizes, and each view starts with a pass. */
enum { MAX_STAGES = 3 * MAX_SAMPLE_STEPS + MAX_VIEWS };

enum rule {
    RULE_CROP_INTO_DECODE = 1,
    RULE_ONE_PASS = 2,
    RULE_FLIP_INTO_RESIZE = 4,
    RULE_ONE_TABLE = 8,
    RULE_CROP_MOVES_UP = 16,
    RULE_TABLE_INTO_STORE = 32,
    RULE_FLIP_INTO_STORE = 64,
    RULE_ONE_STORE = 128,
    RULE_CUT_AT_STATISTIC = 256,
};

/* Why a stage is there, for `prong plan`. Bit i of `steps` is the view's step i. */
struct origin {
    uint64_t steps;
    unsigned rules;
};

struct view_plan {
    /* The part of the decoded region that this view's first stage reads. */
    struct region region;
    int first, count;   /* in the plan's stages; there may be none */
    struct extent size; /* of the result */

    /* The store flips, looks each pixel value up in `table`, converts, erases and convolves. */
    bool flips_x, flips_y, has_table;
    uint8_t table[PIXEL_VALUES];
    struct patch erasure[MAX_ERASURES]; /* one for each op that erases after normalize */

    struct origin decode_origin, store_origin;
};

struct plan {
    struct region region; /* the pixels to decode, once for all views */
    int view_count, stage_count;
    struct view_plan view[MAX_VIEWS];
    struct stage stage[MAX_STAGES];
    struct origin origin[MAX_STAGES];
};

void plan_begin(struct plan *plan);

/* Without `fuses`, the whole image is decoded, and each step is a stage over all of its input. */
void plan_add_view(struct plan *plan, struct extent image, const struct steps *steps, bool fuses);

/* A fused plan of one view. */
void plan_compile(struct plan *plan, struct extent image, const struct steps *steps);

#endif
