/* An op of the float path: it reads its arguments, and draws steps. */
#ifndef PRONG_RECIPE_ARRAY_OP_H
#define PRONG_RECIPE_ARRAY_OP_H

#include "src/recipe/array/recipe.h"
#include "src/recipe/op.h"

/* An argument that is a number, a list of them or a .npy file. */
struct values_argument {
    const struct node *node;
    struct channel_values values;
};

enum { SPATIAL_AXES = ARRAY_AXES - AXIS_DEPTH };

/* Of any op. Those of one op are named by its fields. */
struct array_arguments {
    double p, mean, posinf, neginf;
    struct numbers size, shifts, range, fill_values;
    int64_t turns, max_size, ignore;
    bool pad_if_needed, antialias, clips;
    enum padding_mode padding_mode;
    enum array_filter filter;
    const struct node *padding, *fill_node, *axes, *transforms, *scale, *ratio;
    struct values_argument first, second;

    /* What `read` makes of the nodes. */
    struct array_fill fill;
    int side_count, sides[2 * SPATIAL_AXES];
    int axis_count;
    enum array_axis axis[SPATIAL_AXES];
    void *image_arguments; /* of the image op that makes the draws */
};

#define ARRAY_ARGUMENT(member) offsetof(struct array_arguments, member)

struct array_draw {
    struct random random;
    struct array_steps *steps;
    struct array_mask_reader *mask;
    /* A trial finds the shapes that an op can give: every chance comes out as `choice`. */
    bool is_trial, choice;
};

struct array_op_type {
    const char *name;
    const struct field *fields;
    struct array_arguments defaults;
    bool is_own;    /* images have no op of this name */
    bool computes;  /* rather than moves values */
    bool is_random; /* whatever its arguments */
    bool draws_from_mask;
    /* Optional. Reads the nodes, and checks what needs no shape. Its errors name their line. */
    int (*read)(struct array_op *op, struct attachments *files, struct prong_error *err);
    /* Adds at most two steps, or fails if the op does not fit the shape. NULL for a container. */
    int (*draw)(const struct array_arguments *args, struct array_draw *draw,
                struct prong_error *err);
};

/* Each list ends with an op that has no name. */
extern const struct array_op_type array_crop_ops[], array_move_ops[], array_value_ops[];

static inline bool draw_chance(struct array_draw *draw, double p)
{
    return draw->is_trial ? p >= 1 || (p > 0 && draw->choice) : random_chance(&draw->random, p);
}

/* Adds a step that so far keeps the shape, for the caller to fill in. */
struct array_step *draw_add_step(struct array_draw *draw, enum array_step_kind kind);

/* The shape after the steps so far, which is where the caller changes that of its new step. */
static inline struct array_shape draw_shape(const struct array_draw *draw)
{
    const struct array_steps *steps = draw->steps;
    return steps->count ? steps->step[steps->count - 1].shape : steps->input;
}

static inline int first_spatial_axis(struct array_shape shape)
{
    return shape.has_depth ? AXIS_DEPTH : AXIS_HEIGHT;
}

/* Reads a number or a list of them, or with `files` also the name of a .npy file. A NULL node
 * leaves no values. The caller frees them, after a failure too. */
int read_channel_values(const struct node *node, struct attachments *files,
                        struct channel_values *values, struct prong_error *err);

int check_channel_values(const char *name, struct channel_values values, struct array_shape shape,
                         struct prong_error *err);

/* Fails if the array is too large to be made. The message starts with `subject`. */
int check_array_size(const char *subject, struct array_shape shape, struct prong_error *err);

/* One side for all, [height, width], which keeps a volume's depth, or [depth, height, width]. */
int apply_size(const struct numbers *size, struct array_shape *shape, struct prong_error *err);

#define ARRAY_SIZE_FIELD(is_required)                                                     \
    {                                                                                     \
        .name = "size", .type = FIELD_INTEGERS, .offset = ARRAY_ARGUMENT(size), .min = 1, \
        .max = MAX_ARRAY_SIDE, .counts = COUNTS(1, 2, 3), .required = (is_required)       \
    }

#define ARRAY_NODE_FIELD(key, member, is_required)                           \
    {                                                                        \
        .name = (key), .type = FIELD_NODE, .offset = ARRAY_ARGUMENT(member), \
        .required = (is_required)                                            \
    }

#endif
