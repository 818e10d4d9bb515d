/* FixedSizeCrop, of torchvision's detection reference, and PadIfSmaller, of its segmentation
 * reference. Both pad at the right and the bottom. */
#include "src/recipe/geometry.h"
#include "src/recipe/op.h"

struct arguments {
    struct numbers size, fill;
    enum padding_mode padding_mode;
};

static const struct arguments defaults = {.fill = {.count = 1, .value = {0}}};

static const struct field fields[] = {
    SIZE_FIELD(struct arguments, true),
    FILL_FIELD(struct arguments),
    {.name = "padding_mode",
     .type = FIELD_CHOICE,
     .offset = offsetof(struct arguments, padding_mode),
     .choices = padding_mode_names},
    {0},
};

static int prepare_pad(void *arguments, struct chain *chain, struct prong_error *err)
{
    const struct arguments *args = arguments;
    struct extent size = size_argument(&args->size);
    if (chain->size.width)
        chain->size = (struct extent){MAX(chain->size.width, size.width),
                                      MAX(chain->size.height, size.height)};
    return check_fill(chain, &args->fill, err);
}

static void bound_pad(const void *arguments, struct size_range *range)
{
    for (int axis = 0; axis < 2; axis++) {
        double side = numbers_at(&((const struct arguments *)arguments)->size, !axis);
        range->min[axis] = MAX(range->min[axis], side);
        range->max[axis] = MAX(range->max[axis], side);
    }
    size_range_any_shape(range);
}

static int draw_pad(const void *arguments, struct random *random, struct steps *steps,
                    struct prong_error *err)
{
    (void)random;
    (void)err;
    const struct arguments *args = arguments;
    struct extent size = size_argument(&args->size);
    int sides[4] = {0, 0, MAX(size.width - steps->size.width, 0),
                    MAX(size.height - steps->size.height, 0)};
    if (sides[2] || sides[3])
        steps_add(steps, pad_step(steps->size, sides, args->padding_mode, &args->fill));
    return 0;
}

static int prepare_crop(void *arguments, struct chain *chain, struct prong_error *err)
{
    const struct arguments *args = arguments;
    chain->size = size_argument(&args->size);
    chain->is_random = true;
    chain->max_steps++;
    return check_fill(chain, &args->fill, err);
}

/* One random number places the crop on both axes, so it always lies on the diagonal. */
static int draw_crop(const void *arguments, struct random *random, struct steps *steps,
                     struct prong_error *err)
{
    struct extent size = size_argument(&((const struct arguments *)arguments)->size);
    struct extent image = steps->size;
    struct region crop = {.width = MIN(image.width, size.width),
                          .height = MIN(image.height, size.height)};
    double along = random_uniform(random, 0, 1);
    crop.left = (int)((image.width - crop.width) * along);
    crop.top = (int)((image.height - crop.height) * along);
    if (crop.width != image.width || crop.height != image.height)
        steps_add(steps, crop_step(crop, OBJECTS_DROP_EMPTY));
    return draw_pad(arguments, random, steps, err);
}

const struct op_type op_fixed_size_crop = {OP("fixed_size_crop", CLASS_GEOMETRY, fields, defaults),
                                           .same_on = SAME_ON_FLOATS, .prepare = prepare_crop,
                                           .draw = draw_crop};
const struct op_type op_pad_if_smaller = {OP("pad_if_smaller", CLASS_GEOMETRY, fields, defaults),
                                          .same_on = SAME_ON_FLOATS, .prepare = prepare_pad,
                                          .bound = bound_pad, .draw = draw_pad};
