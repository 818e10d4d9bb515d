/* The transforms that drop or clamp objects, and leave the image as it is. */
#include "src/recipe/op.h"

/* torchvision's "soft" and "hard" differ only for rotated boxes. */
enum clamping_mode { CLAMPING_SOFT, CLAMPING_HARD, CLAMPING_NONE, CLAMPING_AUTO };

static const char *const modes[] = {"soft", "hard", "none", NULL};
static const char *const modes_or_auto[] = {"soft", "hard", "none", "auto", NULL};

struct arguments {
    double min_size, min_area;
    enum clamping_mode clamping_mode;
    enum object_rule rule;
    const char *fn;
};

#define AT(member) offsetof(struct arguments, member)

static const struct field no_fields[] = {{0}};
static const struct field sanitize_fields[] = {
    {.name = "min_size", .type = FIELD_NUMBER, .offset = AT(min_size), .min = 1, .max = 1e9},
    {.name = "min_area", .type = FIELD_NUMBER, .offset = AT(min_area), .min = 1, .max = 1e9},
    {0},
};
static const struct field clamp_fields[] = {
    {.name = "clamping_mode",
     .type = FIELD_CHOICE,
     .offset = AT(clamping_mode),
     .choices = modes_or_auto},
    {0},
};
static const struct field mode_fields[] = {
    {.name = "clamping_mode",
     .type = FIELD_CHOICE,
     .offset = AT(clamping_mode),
     .choices = modes,
     .required = true},
    {0},
};

static const struct arguments sanitize_boxes = {
    .min_size = 1, .min_area = 1, .rule = OBJECTS_SANITIZE_BOXES, .fn = "sanitize_bounding_boxes"};
static const struct arguments sanitize_keypoints = {.rule = OBJECTS_SANITIZE_KEYPOINTS,
                                                    .fn = "sanitize_keypoints"};
static const struct arguments clamp_boxes = {
    .clamping_mode = CLAMPING_AUTO, .rule = OBJECTS_CLAMP_BOXES, .fn = "clamp_bounding_boxes"};
static const struct arguments clamp_keypoints = {.rule = OBJECTS_CLAMP_KEYPOINTS,
                                                 .fn = "clamp_keypoints"};
static const struct arguments set_mode = {.rule = OBJECTS_CLAMPING_ON, .fn = "set_clamping_mode"};

static int draw(const void *arguments, struct random *random, struct steps *steps,
                struct prong_error *err)
{
    (void)random;
    (void)err;
    const struct arguments *args = arguments;
    struct step step = {.object_rule = args->rule,
                        .call = {.fn = args->fn,
                                 .number = {args->min_size, args->min_area},
                                 .word = {modes_or_auto[args->clamping_mode]}}};
    bool sets_mode = args->rule == OBJECTS_CLAMPING_ON;
    if (args->rule == OBJECTS_SANITIZE_BOXES)
        step.call.args = "min_size=#, min_area=#";
    else if (sets_mode || args->rule == OBJECTS_CLAMP_BOXES)
        step.call.args = "clamping_mode=$";
    if (args->clamping_mode == CLAMPING_AUTO)
        step.object_rule = OBJECTS_CLAMP_BOXES_IF_ON;
    if (args->clamping_mode == CLAMPING_NONE) {
        step.call.args = "clamping_mode=null";
        step.object_rule = sets_mode ? OBJECTS_CLAMPING_OFF : OBJECTS_FOLLOW;
    }
    steps_add(steps, step);
    return 0;
}

#define OBJECT_OP(name, fields, defaults) \
    OP(name, 0, fields, defaults), .same_on = SAME_ON_FLOATS, .keeps_image = true, .draw = draw

const struct op_type op_sanitize_bounding_boxes = {
    OBJECT_OP("sanitize_bounding_boxes", sanitize_fields, sanitize_boxes), .needs_boxes = true};
const struct op_type op_sanitize_keypoints = {
    OBJECT_OP("sanitize_keypoints", no_fields, sanitize_keypoints), .needs_keypoints = true};
const struct op_type op_clamp_bounding_boxes = {
    OBJECT_OP("clamp_bounding_boxes", clamp_fields, clamp_boxes)};
const struct op_type op_clamp_keypoints = {
    OBJECT_OP("clamp_keypoints", no_fields, clamp_keypoints)};
const struct op_type op_set_clamping_mode = {OBJECT_OP("set_clamping_mode", mode_fields, set_mode)};
