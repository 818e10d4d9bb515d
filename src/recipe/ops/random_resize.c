/* ScaleJitter, RandomResize and RandomShortestSize. A side that torchvision would truncate to
 * nothing, and fail on, keeps one pixel. */
#include "src/recipe/geometry.h"
#include "src/recipe/op.h"

#include <math.h>

struct arguments {
    struct numbers size, scale_range;
    int64_t min_size, max_size; /* 0 for none */
    const struct node *min_sizes;
    enum filter filter;
    bool antialias;
    struct number_list short_sides;
};

static const struct arguments defaults = {
    .scale_range = {.count = 2, .value = {0.1, 2.0}}, .filter = FILTER_BILINEAR, .antialias = true};

#define AT(member) offsetof(struct arguments, member)
#define SIDE_FIELD(member, is_required)                                         \
    {                                                                           \
        .name = #member, .type = FIELD_INTEGER, .offset = AT(member), .min = 1, \
        .max = MAX_OUTPUT_SIDE, .required = (is_required)                       \
    }

static const struct field jitter_fields[] = {
    {.name = "target_size",
     .type = FIELD_INTEGERS,
     .offset = AT(size),
     .min = 1,
     .max = MAX_OUTPUT_SIDE,
     .counts = COUNTS(1, 2, 2),
     .required = true},
    {.name = "scale_range",
     .type = FIELD_NUMBERS,
     .offset = AT(scale_range),
     .min = 1e-3,
     .max = 1e3,
     .counts = COUNTS(2, 2, 2)},
    INTERPOLATION_FIELDS(struct arguments),
    {0},
};

static const struct field resize_fields[] = {
    SIDE_FIELD(min_size, true),
    SIDE_FIELD(max_size, true),
    INTERPOLATION_FIELDS(struct arguments),
    {0},
};

static const struct field shortest_fields[] = {
    {.name = "min_size", .type = FIELD_NODE, .offset = AT(min_sizes), .required = true},
    SIDE_FIELD(max_size, false),
    INTERPOLATION_FIELDS(struct arguments),
    {0},
};

static int resize_to(const struct arguments *args, struct steps *steps, double width, double height,
                     struct prong_error *err)
{
    if (MAX(width, height) > MAX_STEP_SIDE)
        return fail_with(err, "an image of %d x %d pixels would become %.0f by %.0f; crop it first",
                         steps->size.width, steps->size.height, width, height);
    struct extent size = {MAX((int)width, 1), MAX((int)height, 1)};
    add_resize(steps, size, args->filter);
    return 0;
}

static int prepare_jitter(void *arguments, struct chain *chain, struct prong_error *err)
{
    chain->size = (struct extent){0};
    chain->is_random = true;
    return check_range("scale_range", &((struct arguments *)arguments)->scale_range, err);
}

/* Unlike every other size, torchvision reads `target_size` as the width and then the height. */
static void bound_jitter(const void *arguments, struct size_range *range)
{
    const struct arguments *args = arguments;
    for (int axis = 0; axis < 2; axis++) {
        double own = numbers_at(&args->size, axis), other = numbers_at(&args->size, !axis);
        range->min[axis] = MIN(own, other / range->max_ratio[!axis]) * args->scale_range.value[0];
        range->max[axis] = MIN(own, other * range->max_ratio[axis]) * args->scale_range.value[1];
    }
    size_range_truncate(range);
}

/* torchvision scales in float32 here. */
static int draw_jitter(const void *arguments, struct random *random, struct steps *steps,
                       struct prong_error *err)
{
    const struct arguments *args = arguments;
    struct extent image = steps->size;
    double fit =
        MIN(numbers_at(&args->size, 0) / image.width, numbers_at(&args->size, 1) / image.height);
    float scale = (float)fit * (float)draw_within(random, &args->scale_range);
    return resize_to(args, steps, (float)image.width * scale, (float)image.height * scale, err);
}

static int prepare_resize(void *arguments, struct chain *chain, struct prong_error *err)
{
    const struct arguments *args = arguments;
    chain->size = (struct extent){0};
    chain->is_random = true;
    if (args->min_size < args->max_size)
        return 0;
    return fail_with(err, "max_size is never drawn, so it must be greater than min_size; for one "
                          "size, use resize");
}

static void bound_resize(const void *arguments, struct size_range *range)
{
    const struct arguments *args = arguments;
    size_range_resize_short(range, (double)args->min_size, (double)args->max_size - 1, INFINITY);
}

static int draw_resize(const void *arguments, struct random *random, struct steps *steps,
                       struct prong_error *err)
{
    const struct arguments *args = arguments;
    double side =
        (double)args->min_size + random_below(random, (int)(args->max_size - args->min_size));
    double width = steps->size.width, height = steps->size.height, shorter = MIN(width, height);
    return resize_to(args, steps, side * width / shorter, side * height / shorter, err);
}

static int read_shortest(void *arguments, struct prong_error *err)
{
    static const struct field side = {
        .name = "min_size", .type = FIELD_INTEGER, .min = 1, .max = MAX_OUTPUT_SIDE};
    struct arguments *args = arguments;
    return read_number_list(&side, args->min_sizes, &args->short_sides, err);
}

static int prepare_shortest(void *arguments, struct chain *chain, struct prong_error *err)
{
    (void)err;
    const struct arguments *args = arguments;
    chain->size = (struct extent){0};
    chain->is_random |= args->short_sides.count > 1;
    return 0;
}

static void bound_shortest(const void *arguments, struct size_range *range)
{
    const struct arguments *args = arguments;
    double min = INFINITY, max = 0;
    for (int i = 0; i < args->short_sides.count; i++) {
        min = MIN(min, args->short_sides.value[i]);
        max = MAX(max, args->short_sides.value[i]);
    }
    size_range_resize_short(range, min, max, args->max_size ? (double)args->max_size : INFINITY);
}

static int draw_shortest(const void *arguments, struct random *random, struct steps *steps,
                         struct prong_error *err)
{
    const struct arguments *args = arguments;
    double side = args->short_sides.value[random_below(random, args->short_sides.count)];
    double width = steps->size.width, height = steps->size.height;
    double scale = side / MIN(width, height);
    if (args->max_size)
        scale = MIN(scale, (double)args->max_size / MAX(width, height));
    return resize_to(args, steps, width * scale, height * scale, err);
}

const struct op_type op_scale_jitter = {OP("scale_jitter", CLASS_GEOMETRY, jitter_fields, defaults),
                                        .prepare = prepare_jitter, .bound = bound_jitter,
                                        .draw = draw_jitter};
const struct op_type op_random_resize = {
    OP("random_resize", CLASS_GEOMETRY, resize_fields, defaults), .prepare = prepare_resize,
    .bound = bound_resize, .draw = draw_resize};
const struct op_type op_random_shortest_size = {
    OP("random_shortest_size", CLASS_GEOMETRY, shortest_fields, defaults), .read = read_shortest,
    .prepare = prepare_shortest, .bound = bound_shortest, .draw = draw_shortest};
