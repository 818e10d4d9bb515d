/* Two resizes that keep the image's shape: to just cover a size, and down to fit within one. */
#include "src/recipe/geometry.h"
#include "src/recipe/op.h"

#include <math.h>

/* As in resize.c. */
static const double max_side = 1 << 30;

struct arguments {
    struct numbers size;
    enum filter filter;
    bool antialias;
};

static const struct arguments defaults = {.filter = FILTER_BILINEAR, .antialias = true};

static const struct field fields[] = {
    SIZE_FIELD(struct arguments, true),
    INTERPOLATION_FIELDS(struct arguments),
    {0},
};

static double side_of(const struct arguments *args, int axis)
{
    return numbers_at(&args->size, 1 - axis);
}

static int scale_size(const struct arguments *args, bool covers, struct extent *size,
                      struct prong_error *err)
{
    double across = side_of(args, 0) / size->width, down = side_of(args, 1) / size->height;
    double scale = covers ? MAX(across, down) : MIN(MIN(across, down), 1.0);
    double width = MAX(rint(size->width * scale), 1.0),
           height = MAX(rint(size->height * scale), 1.0);
    if (MAX(width, height) > max_side)
        return fail_with(err, "an image of %d x %d pixels would become %.0f by %.0f; use resize",
                         size->width, size->height, width, height);
    *size = (struct extent){(int)width, (int)height};
    return 0;
}

static int add_step(const struct arguments *args, bool covers, struct steps *steps,
                    struct prong_error *err)
{
    struct extent size = steps->size;
    if (scale_size(args, covers, &size, err) < 0)
        return -1;
    if (size.width != steps->size.width || size.height != steps->size.height)
        add_resize(steps, size, args->filter);
    return 0;
}

static int prepare_cover(void *arguments, struct chain *chain, struct prong_error *err)
{
    return chain->size.width ? scale_size(arguments, true, &chain->size, err) : 0;
}

static void bound_cover(const void *arguments, struct size_range *range)
{
    for (int axis = 0; axis < 2; axis++) {
        range->min[axis] = side_of(arguments, axis);
        range->max[axis] =
            MAX(range->min[axis], ceil(side_of(arguments, 1 - axis) * range->max_ratio[axis]));
    }
    size_range_any_shape(range);
}

static int draw_cover(const void *arguments, struct random *random, struct steps *steps,
                      struct prong_error *err)
{
    (void)random;
    return add_step(arguments, true, steps, err);
}

static int prepare_fit(void *arguments, struct chain *chain, struct prong_error *err)
{
    return chain->size.width ? scale_size(arguments, false, &chain->size, err) : 0;
}

static void bound_fit(const void *arguments, struct size_range *range)
{
    for (int axis = 0; axis < 2; axis++) {
        range->min[axis] = 1;
        range->max[axis] = MIN(range->max[axis], side_of(arguments, axis));
    }
    size_range_any_shape(range);
}

static int draw_fit(const void *arguments, struct random *random, struct steps *steps,
                    struct prong_error *err)
{
    (void)random;
    return add_step(arguments, false, steps, err);
}

const struct op_type op_resize_to_cover = {OP("resize_to_cover", CLASS_GEOMETRY, fields, defaults),
                                           .prepare = prepare_cover, .bound = bound_cover,
                                           .draw = draw_cover};
const struct op_type op_shrink_to_fit = {OP("shrink_to_fit", CLASS_GEOMETRY, fields, defaults),
                                         .prepare = prepare_fit, .bound = bound_fit,
                                         .draw = draw_fit};
