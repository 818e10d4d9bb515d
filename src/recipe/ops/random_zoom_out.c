/* RandomZoomOut: puts the image somewhere on a larger canvas. */
#include "src/recipe/geometry.h"
#include "src/recipe/op.h"

struct arguments {
    double p;
    struct numbers side_range, fill;
};

static const struct arguments defaults = {
    .p = 0.5, .side_range = {.count = 2, .value = {1, 4}}, .fill = {.count = 1, .value = {0}}};

static const struct field fields[] = {
    FILL_FIELD(struct arguments),
    {.name = "side_range",
     .type = FIELD_NUMBERS,
     .offset = offsetof(struct arguments, side_range),
     .min = 1,
     .max = 1e3,
     .counts = COUNTS(2, 2, 2)},
    CHANCE_FIELD(struct arguments),
    {0},
};

static int prepare(void *arguments, struct chain *chain, struct prong_error *err)
{
    const struct arguments *args = arguments;
    chain->size = (struct extent){0};
    chain->is_random = true;
    return check_range("side_range", &args->side_range, err) < 0
               ? -1
               : check_fill(chain, &args->fill, err);
}

static void bound(const void *arguments, struct size_range *range)
{
    for (int axis = 0; axis < 2; axis++)
        range->max[axis] *= ((const struct arguments *)arguments)->side_range.value[1];
    size_range_truncate(range);
}

static int draw(const void *arguments, struct random *random, struct steps *steps,
                struct prong_error *err)
{
    const struct arguments *args = arguments;
    if (!random_chance(random, args->p))
        return 0;
    float scale = (float)draw_within(random, &args->side_range);
    int sides[4];
    for (int axis = 0; axis < 2; axis++) {
        int side = axis ? steps->size.height : steps->size.width;
        float canvas = (float)side * scale; /* in float32, as torchvision's */
        if (canvas > MAX_STEP_SIDE)
            return fail_with(err,
                             "an image of %d x %d pixels is too large to zoom out of; resize "
                             "it first",
                             steps->size.width, steps->size.height);
        int added = MAX((int)canvas - side, 0);
        sides[axis] = (int)random_uniform(random, 0, added);
        sides[axis + 2] = added - sides[axis];
    }
    steps_add(steps, pad_step(steps->size, sides, PADDING_CONSTANT, &args->fill));
    return 0;
}

const struct op_type op_random_zoom_out = {OP("random_zoom_out", CLASS_GEOMETRY, fields, defaults),
                                           .same_on = SAME_ON_FLOATS, .prepare = prepare,
                                           .bound = bound, .draw = draw};
