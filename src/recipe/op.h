/* An op is one of torchvision's transforms: it reads its arguments, and draws steps. Each lives in
 * a file of src/recipe/ops/ and has a row in the table of recipe.c. */
#ifndef PRONG_RECIPE_OP_H
#define PRONG_RECIPE_OP_H

#include "src/job/fields.h"
#include "src/recipe/random.h"
#include "src/recipe/step.h"

enum { LARGEST_SIDE = 16384 };

struct op_type {
    const char *name;
    const struct field *fields;
    const void *defaults;
    size_t arguments_size;

    /* Whether the result is the same before and after normalisation. */
    bool ignores_values;
    bool is_random;

    /* Optional. Checks the arguments together, and turns `size` from the input's into the
     * result's. Zeros stand for a size that differs between images. */
    int (*prepare)(void *arguments, struct extent *size, struct prong_error *err);

    /* Adds at most two steps. */
    int (*draw)(const void *arguments, struct random *random, struct steps *steps,
                struct prong_error *err);
};

extern const struct op_type op_random_resized_crop, op_resize, op_center_crop, op_random_crop,
    op_random_horizontal_flip, op_random_vertical_flip, op_normalize;

/* One side, or [height, width]. */
#define SIZE_FIELD(type, is_required)                                                   \
    {                                                                                   \
        "size", FIELD_INTEGERS, offsetof(type, size), 1, LARGEST_SIDE, COUNTS(1, 2, 2), \
            .required = (is_required)                                                   \
    }

/* Pillow always antialiases, so `antialias` is accepted and has no effect, as in torchvision. */
#define INTERPOLATION_FIELDS(type)                                                    \
    {"interpolation", FIELD_CHOICE, offsetof(type, filter), .choices = filter_names}, \
    {                                                                                 \
        "antialias", FIELD_SWITCH, .offset = offsetof(type, antialias)                \
    }

static inline struct extent size_argument(const struct numbers *size)
{
    return (struct extent){(int)numbers_at(size, 1), (int)numbers_at(size, 0)};
}

#endif
