/* An op is one of torchvision's transforms: it reads its arguments, and draws steps. Each lives in
 * a file of src/recipe/ops/ and has a row in op_table.h. */
#ifndef PRONG_RECIPE_OP_H
#define PRONG_RECIPE_OP_H

#include "src/config/fields.h"
#include "src/recipe/dtype.h"
#include "src/recipe/random.h"
#include "src/recipe/size_range.h"
#include "src/recipe/step.h"

enum { MAX_OUTPUT_SIDE = 16384, MAX_OPS = 32, MAX_CONVOLUTIONS = 8 };

/* What is known about a view after its ops so far, before any draw. Each op updates it as the
 * recipe is read. */
struct chain {
    struct extent size; /* zeros if it differs between samples */
    int channels;
    int max_steps;
    unsigned classes; /* of all its ops */
    bool is_random;
    bool has_views; /* from `views`, or from an op that makes `crops` of them */
    int crops;
    bool has_mask_fill;
    uint16_t mask_fill; /* the last that an op names */

    /* What the store does. */
    bool normalizes;
    double mean[RGB_CHANNELS], std[RGB_CHANNELS];
    int erasure_count;
    struct patch erasure[MAX_ERASURES]; /* with no box or seed */
    struct extent pixel_size;           /* of the input of the first convolution */
    int pixel_channels, convolution_count;
    const struct convolution *convolution[MAX_CONVOLUTIONS];

    /* The first items after which torchvision would hold a tensor, and floats. NULL for none. */
    const struct node *to_tensor, *to_floats;
    const char *differs_on_tensor; /* the first op whose pixels are not torchvision's there */
    enum dtype float_dtype;        /* the last that a conversion names, if there is `to_floats` */

    bool stores_uint8; /* output.dtype is uint8, so normalize is deferred */
    bool is_nested;    /* inside a container, such as random_apply */
    struct attachments *files;
};

/* The tensors on which torchvision's transform gives the same result as on a Pillow image. Each
 * includes those before it. */
enum same_on { SAME_ON_NO_TENSOR, SAME_ON_UINT8, SAME_ON_FLOATS };

struct op_type {
    const char *name;
    unsigned classes; /* of enum op_class: all that its steps may have */
    const struct field *fields;
    const void *defaults;
    size_t arguments_size;
    /* Optional. The size of a larger struct that starts with the arguments. The rest starts as
     * zeros. */
    size_t state_size;

    /* Whether the result is the same before and after normalisation. */
    bool ignores_values;
    enum same_on same_on;
    /* Whether its arguments start with a `struct nest`. */
    bool nests;
    /* Whether it changes only the targets, and so may stand anywhere. */
    bool keeps_image;
    bool needs_boxes, needs_keypoints;

    /* Optional. Reads the arguments that `fields` leaves as nodes. Its errors name their line. */
    int (*read)(void *arguments, struct prong_error *err);
    /* Optional. Checks the arguments against the dataset's targets. */
    int (*check_targets)(const void *arguments, struct target_kinds kinds, struct prong_error *err);
    /* Optional. Checks the arguments together, and records in `chain` what the op changes: the
     * shape, whether it is random, and any steps beyond its first. */
    int (*prepare)(void *arguments, struct chain *chain, struct prong_error *err);
    /* Optional. Frees what `prepare` made, after a failure too. */
    void (*release)(void *arguments);

    /* Turns bounds on the size of the input into bounds on that of the result. Every op needs it
     * that changes the size, unless `prepare` always fixes the chain's. */
    void (*bound)(const void *arguments, struct size_range *range);

    /* Adds the op's steps for one sample. */
    int (*draw)(const void *arguments, struct random *random, struct steps *steps,
                struct prong_error *err);
    /* In place of `draw`, for an op that adds the same step to every sample: the offset in its
     * arguments of the `struct step` that `prepare` makes. */
    size_t prepared_step;
};

#define OP(op_name, op_classes, op_fields, op_defaults)                                            \
    .name = (op_name), .classes = (op_classes), .fields = (op_fields), .defaults = &(op_defaults), \
    .arguments_size = sizeof(op_defaults)

#define OP_ROW(name) extern const struct op_type op_##name;
#include "src/recipe/op_table.h"
#undef OP_ROW

struct op {
    const struct op_type *type;
    void *arguments;
    const struct node *node;
    struct extent size; /* the chain's, after it */
    bool deferred;
    /* From a `fill` of the form {image: ..., mask: ...}, which any op with a `fill` takes. */
    bool has_mask_fill;
    uint16_t mask_fill;
};

struct op_list {
    int count;
    struct op op[MAX_OPS];
};

/* The `transforms` of a container: an op that holds other ops. */
struct nest {
    const struct node *node;
    struct op_list ops;
};

/* The name that an item of a list gives, as it is written. NULL if it does not have an op's form.
 */
const char *op_item_name(const struct node *item);

/* Whether an item of a list names this op, in our spelling or in torchvision's. */
bool op_is_named(const struct node *item, const char *name);

/* Stores the arguments of an item, which may be a bare name, in `target`. */
int op_read_arguments(const struct field *fields, const struct node *item, void *target,
                      struct prong_error *err);

/* Reads an item such as "name: {argument: value}", which must outlive the list, and adds it to the
 * list and the chain. A conversion goes only into the chain. Free the list after a failure too. */
int op_list_add(struct op_list *list, const struct node *item, struct chain *chain,
                struct prong_error *err);
void op_list_free(struct op_list *list);

int op_draw(const struct op *op, struct random *random, struct steps *steps,
            struct prong_error *err);

void op_bound(const struct op *op, struct size_range *range);

/* One side, or [height, width]. */
#define SIZE_FIELD(arguments, is_required)                                                     \
    {                                                                                          \
        .name = "size", .type = FIELD_INTEGERS, .offset = offsetof(arguments, size), .min = 1, \
        .max = MAX_OUTPUT_SIDE, .counts = COUNTS(1, 2, 2), .required = (is_required)           \
    }

#define FILTER_FIELD_OF(arguments, names)                                                     \
    {                                                                                         \
        .name = "interpolation", .type = FIELD_CHOICE, .offset = offsetof(arguments, filter), \
        .choices = (names)                                                                    \
    }
#define FILTER_FIELD(arguments) FILTER_FIELD_OF(arguments, warp_filter_names)
#define GRID_FILTER_FIELD(arguments) FILTER_FIELD_OF(arguments, grid_filter_names)

/* Pillow always antialiases, so `antialias` is accepted and has no effect, as in torchvision. */
#define INTERPOLATION_FIELDS(arguments)                                                      \
    FILTER_FIELD_OF(arguments, filter_names),                                                \
    {                                                                                        \
        .name = "antialias", .type = FIELD_BOOLEAN, .offset = offsetof(arguments, antialias) \
    }

#define FILL_FIELD(arguments)                                                                    \
    {                                                                                            \
        .name = "fill", .type = FIELD_INTEGERS, .offset = offsetof(arguments, fill), .max = 255, \
        .counts = COUNTS(1, 3, 3)                                                                \
    }

#define CHANCE_FIELD(arguments)                                                       \
    {                                                                                 \
        .name = "p", .type = FIELD_NUMBER, .offset = offsetof(arguments, p), .max = 1 \
    }

static inline struct extent size_argument(const struct numbers *size)
{
    return (struct extent){(int)numbers_at(size, 1), (int)numbers_at(size, 0)};
}

enum { MAX_LIST_NUMBERS = 256 };

struct number_list {
    int count;
    double value[MAX_LIST_NUMBERS];
};

/* Reads one number or a list of them, each as `field` says, which has an offset of 0. */
int read_number_list(const struct field *field, const struct node *node, struct number_list *list,
                     struct prong_error *err);

/* Fails unless each pair is [min, max]. */
int check_range(const char *name, const struct numbers *range, struct prong_error *err);

/* Fails if three values are given for an image of one channel. */
int check_channels(const struct chain *chain, const char *name, const struct numbers *values,
                   struct prong_error *err);

/* The same for the `fill` of an op that may follow a conversion to floats, where only 0 is valid.
 */
int check_fill(const struct chain *chain, const struct numbers *fill, struct prong_error *err);

/* The `prepare` of an op whose arguments start with the chance `p`. */
int prepare_chance(void *arguments, struct chain *chain, struct prong_error *err);

/* What FILTER_RANDOM stands for. `op_draw` calls it for any step that has that filter. */
static inline enum filter draw_random_filter(struct random *random)
{
    return random_below(random, 2) ? FILTER_BICUBIC : FILTER_BILINEAR;
}

static inline double draw_within(struct random *random, const struct numbers *range)
{
    return random_uniform(random, numbers_at(range, 0), numbers_at(range, 1));
}

#endif
