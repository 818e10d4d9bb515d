/* FiveCrop and TenCrop: each crop is a view. The recipe gives all of them the same draws, as
 * torchvision does with a tuple of images. */
#include "src/recipe/op.h"

#include <math.h>

enum { CORNERS = 4, CROPS = 5 };

struct arguments {
    struct numbers size;
    bool vertical_flip;
    int views;
};

static const struct arguments five = {.views = CROPS}, ten = {.views = 2 * CROPS};

static const struct field five_fields[] = {SIZE_FIELD(struct arguments, true), {0}};
static const struct field ten_fields[] = {
    SIZE_FIELD(struct arguments, true),
    {.name = "vertical_flip",
     .type = FIELD_BOOLEAN,
     .offset = offsetof(struct arguments, vertical_flip)},
    {0},
};

static int check_fit(struct extent crop, struct extent image, struct prong_error *err)
{
    if (crop.width <= image.width && crop.height <= image.height)
        return 0;
    return fail_with(err,
                     "a crop of %d x %d pixels does not fit in an image of %d x %d; resize first",
                     crop.width, crop.height, image.width, image.height);
}

static int prepare(void *arguments, struct chain *chain, struct prong_error *err)
{
    const struct arguments *args = arguments;
    if (chain->is_nested)
        return fail_with(err, "every sample must have the same views; move this out of the list");
    if (chain->has_views)
        return fail_with(err,
                         "a recipe may have only one of views, five_crop and ten_crop; remove one");
    if (chain->size.width && check_fit(size_argument(&args->size), chain->size, err) < 0)
        return -1;
    chain->has_views = true;
    chain->crops = args->views;
    chain->max_steps += args->views > CROPS;
    chain->size = size_argument(&args->size);
    return 0;
}

static int draw(const void *arguments, struct random *random, struct steps *steps,
                struct prong_error *err)
{
    (void)random;
    const struct arguments *args = arguments;
    struct extent size = size_argument(&args->size);
    if (check_fit(size, steps->size, err) < 0)
        return -1;
    if (steps->view >= CROPS)
        steps_add(steps,
                  (struct step){
                      .kind = args->vertical_flip ? STEP_VERTICAL_FLIP : STEP_HORIZONTAL_FLIP,
                      .call = {.fn = args->vertical_flip ? "vertical_flip" : "horizontal_flip"}});
    int crop = steps->view % CROPS;
    /* The centre rounds half to even, as Python does. */
    int left = (int)rint((steps->size.width - size.width) * (crop < CORNERS ? crop % 2 : 0.5));
    int top = (int)rint((steps->size.height - size.height) * (crop < CORNERS ? crop >= 2 : 0.5));
    steps_add(steps, (struct step){.kind = STEP_CROP,
                                   .size = size,
                                   .region = {left, top, size.width, size.height},
                                   .call = {.fn = "crop",
                                            .args = "top=#, left=#, height=#, width=#",
                                            .number = {top, left, size.height, size.width}}});
    return 0;
}

const struct op_type op_five_crop = {OP("five_crop", CLASS_GEOMETRY, five_fields, five),
                                     .same_on = SAME_ON_FLOATS, .prepare = prepare, .draw = draw};
const struct op_type op_ten_crop = {OP("ten_crop", CLASS_GEOMETRY, ten_fields, ten),
                                    .same_on = SAME_ON_FLOATS, .prepare = prepare, .draw = draw};
