/* RandomIoUCrop: SSD's crop, which must overlap a box by a random amount. */
#include "src/recipe/move_objects.h"
#include "src/recipe/op.h"

#include <math.h>

/* torchvision draws options for ever if no crop can meet any, and none is 1. */
enum { MAX_OPTIONS_DRAWN = 1000 };

struct arguments {
    double min_scale, max_scale, min_aspect_ratio, max_aspect_ratio;
    const struct node *sampler_options;
    int64_t trials;
    struct number_list options;
};

static const struct arguments defaults = {
    .min_scale = 0.3,
    .max_scale = 1,
    .min_aspect_ratio = 0.5,
    .max_aspect_ratio = 2,
    .trials = 40,
    .options = {.count = 7, .value = {0, 0.1, 0.3, 0.5, 0.7, 0.9, 1}},
};

#define AT(member) offsetof(struct arguments, member)
#define NUMBER_FIELD(member, most)                                                 \
    {                                                                              \
        .name = #member, .type = FIELD_NUMBER, .offset = AT(member), .max = (most) \
    }

static const struct field fields[] = {
    NUMBER_FIELD(min_scale, 1),
    NUMBER_FIELD(max_scale, 1),
    NUMBER_FIELD(min_aspect_ratio, 1e6),
    NUMBER_FIELD(max_aspect_ratio, 1e6),
    {.name = "sampler_options", .type = FIELD_NODE, .offset = AT(sampler_options)},
    {.name = "trials", .type = FIELD_INTEGER, .offset = AT(trials), .min = 1, .max = 1000},
    {0},
};

static int read_options(void *arguments, struct prong_error *err)
{
    static const struct field option = {
        .name = "sampler_options", .type = FIELD_NUMBER, .max = 1e6};
    struct arguments *args = arguments;
    if (!args->sampler_options)
        return 0;
    return read_number_list(&option, args->sampler_options, &args->options, err);
}

static int prepare(void *arguments, struct chain *chain, struct prong_error *err)
{
    const struct arguments *args = arguments;
    if (args->min_scale > args->max_scale)
        return fail_with(err, "min_scale is above max_scale; swap them");
    if (args->min_aspect_ratio > args->max_aspect_ratio)
        return fail_with(err, "min_aspect_ratio is above max_aspect_ratio; swap them");
    chain->size = (struct extent){0};
    chain->is_random = true;
    return 0;
}

static void bound(const void *arguments, struct size_range *range)
{
    const struct arguments *args = arguments;
    struct size_range crop = *range;
    for (int axis = 0; axis < 2; axis++)
        crop.min[axis] = MAX(floor(crop.min[axis] * args->min_scale) - 1, 1);
    crop.max_ratio[0] = args->max_aspect_ratio;
    crop.max_ratio[1] = 1 / MAX(args->min_aspect_ratio, 1e-9);
    size_range_join(range, &crop);
}

static float intersection_over_union(const float box[4], struct region crop)
{
    float width = MIN(box[2], (float)(crop.left + crop.width)) - MAX(box[0], (float)crop.left);
    float height = MIN(box[3], (float)(crop.top + crop.height)) - MAX(box[1], (float)crop.top);
    float shared = MAX(width, 0) * MAX(height, 0);
    return shared / ((box[2] - box[0]) * (box[3] - box[1]) +
                     (float)crop.width * (float)crop.height - shared);
}

static bool try_crop(const struct arguments *args, struct random *random, struct extent image,
                     const struct moved_objects *objects, double min_overlap, struct region *crop)
{
    crop->width = (int)(image.width * random_uniform(random, args->min_scale, args->max_scale));
    crop->height = (int)(image.height * random_uniform(random, args->min_scale, args->max_scale));
    if (crop->width == 0 || crop->height == 0)
        return false;
    double ratio = (double)crop->width / crop->height;
    if (ratio < args->min_aspect_ratio || ratio > args->max_aspect_ratio)
        return false;
    crop->left = (int)random_uniform(random, 0, image.width - crop->width);
    crop->top = (int)random_uniform(random, 0, image.height - crop->height);
    for (size_t i = 0; i < (size_t)objects->count; i++) {
        const float *box = objects->boxes + 4 * i;
        if (box_center_is_within(box, *crop) &&
            intersection_over_union(box, *crop) >= (float)min_overlap)
            return true;
    }
    return false;
}

/* Returns false to leave the image whole. */
static bool find_crop(const struct arguments *args, struct random *random, struct extent image,
                      const struct moved_objects *objects, struct region *crop)
{
    for (int drawn = 0; objects->count && drawn < MAX_OPTIONS_DRAWN; drawn++) {
        double min_overlap = args->options.value[random_below(random, args->options.count)];
        if (min_overlap >= 1)
            break;
        for (int trial = 0; trial < args->trials; trial++)
            if (try_crop(args, random, image, objects, min_overlap, crop))
                return true;
    }
    return false;
}

static int draw(const void *arguments, struct random *random, struct steps *steps,
                struct prong_error *err)
{
    if (!steps->input.targets)
        return 0;
    struct moves moves;
    struct moved_objects objects;
    struct buffer memory = {0};
    if (moves_of_steps(&moves, steps, err) < 0 ||
        move_objects(&objects, &moves, steps->input.targets, &memory, err) < 0)
        return -1;
    struct region crop;
    if (find_crop(arguments, random, steps->size, &objects, &crop))
        steps_add(steps, crop_step(crop, OBJECTS_ZERO_OUTSIDE));
    buffer_free(&memory);
    return 0;
}

const struct op_type op_random_iou_crop = {OP("random_iou_crop", CLASS_GEOMETRY, fields, defaults),
                                           .same_on = SAME_ON_FLOATS,
                                           .needs_boxes = true,
                                           .read = read_options,
                                           .prepare = prepare,
                                           .bound = bound,
                                           .draw = draw};
