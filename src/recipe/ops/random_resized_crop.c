/* RandomResizedCrop: tries ten random shapes, and takes the centre if none fits. */
#include "src/recipe/op.h"

#include <math.h>

enum { ATTEMPTS = 10 };

struct arguments {
    struct numbers size, scale, ratio;
    enum filter filter;
    bool antialias;
    double log_ratio[2];
};

static const struct arguments defaults = {
    .scale = {.count = 2, .value = {0.08, 1.0}},
    .ratio = {.count = 2, .value = {3.0 / 4.0, 4.0 / 3.0}},
    .filter = FILTER_BILINEAR,
    .antialias = true,
};

static const struct field fields[] = {
    SIZE_FIELD(struct arguments, true),
    {.name = "scale",
     .type = FIELD_NUMBERS,
     .offset = offsetof(struct arguments, scale),
     .max = 100,
     .counts = COUNTS(2, 2, 2)},
    {.name = "ratio",
     .type = FIELD_NUMBERS,
     .offset = offsetof(struct arguments, ratio),
     .min = 1e-3,
     .max = 1e3,
     .counts = COUNTS(2, 2, 2)},
    INTERPOLATION_FIELDS(struct arguments),
    {0},
};

static int prepare(void *arguments, struct chain *chain, struct prong_error *err)
{
    struct arguments *args = arguments;
    if (check_range("scale", &args->scale, err) < 0 || check_range("ratio", &args->ratio, err) < 0)
        return -1;
    chain->is_random = true;
    for (int i = 0; i < 2; i++)
        args->log_ratio[i] = portable_log(args->ratio.value[i]);
    chain->size = size_argument(&args->size);
    return 0;
}

/* rint rounds half to even, as Python does. */
static struct region draw_region(const struct arguments *args, struct random *random,
                                 struct extent image)
{
    double image_area = (double)image.width * image.height;
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        double area = image_area * draw_within(random, &args->scale);
        double ratio = portable_exp(random_uniform(random, args->log_ratio[0], args->log_ratio[1]));
        int width = (int)rint(sqrt(area * ratio)), height = (int)rint(sqrt(area / ratio));
        if (width > 0 && width <= image.width && height > 0 && height <= image.height) {
            int top = random_below(random, image.height - height + 1);
            int left = random_below(random, image.width - width + 1);
            return (struct region){left, top, width, height};
        }
    }
    double ratio = (double)image.width / image.height;
    int width = image.width, height = image.height;
    if (ratio < args->ratio.value[0])
        height = MAX((int)rint(width / args->ratio.value[0]), 1);
    else if (ratio > args->ratio.value[1])
        width = MAX((int)rint(height * args->ratio.value[1]), 1);
    return (struct region){(image.width - width) / 2, (image.height - height) / 2, width, height};
}

static int draw(const void *arguments, struct random *random, struct steps *steps,
                struct prong_error *err)
{
    (void)err;
    const struct arguments *args = arguments;
    struct region crop = draw_region(args, random, steps->size);
    struct extent size = size_argument(&args->size);
    steps_add(steps,
              (struct step){
                  .kind = STEP_RESIZED_CROP,
                  .size = size,
                  .region = crop,
                  .filter = args->filter,
                  .call = {.fn = "resized_crop",
                           .args = "top=#, left=#, height=#, width=#, size=[#, #], interpolation=$",
                           .number = {crop.top, crop.left, crop.height, crop.width, size.height,
                                      size.width},
                           .word = {filter_names[args->filter]}}});
    return 0;
}

const struct op_type op_random_resized_crop = {
    OP("random_resized_crop", CLASS_GEOMETRY, fields, defaults), .prepare = prepare, .draw = draw};
