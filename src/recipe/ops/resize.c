/* Resize: to [height, width], or by the short side with the long one truncated. */
#include "src/recipe/geometry.h"
#include "src/recipe/op.h"

#include <math.h>

/* A strip of 1 x 65,535 pixels resized to 16,384 still fits. */
static const double max_side = 1 << 30;

struct arguments {
    struct numbers size;
    int64_t max_size; /* 0 for none */
    enum filter filter;
    bool antialias;
};

static const struct arguments defaults = {.filter = FILTER_BILINEAR, .antialias = true};

static const struct field fields[] = {
    SIZE_FIELD(struct arguments, false),
    {.name = "max_size",
     .type = FIELD_INTEGER,
     .offset = offsetof(struct arguments, max_size),
     .min = 1,
     .max = MAX_OUTPUT_SIDE},
    INTERPOLATION_FIELDS(struct arguments),
    {0},
};

static int resize_extent(const struct arguments *args, struct extent *size, struct prong_error *err)
{
    if (args->size.count == 2) {
        *size = size_argument(&args->size);
        return 0;
    }
    if (size->width == 0)
        return 0;
    double shorter = MIN(size->width, size->height), longer = MAX(size->width, size->height);
    if (args->size.count == 1) {
        longer = (double)(int64_t)(args->size.value[0] * longer / shorter);
        shorter = args->size.value[0];
    }
    double limit = (double)args->max_size;
    if (args->size.count == 0 || (limit > 0 && longer > limit)) {
        shorter = (int)(limit * shorter / longer);
        longer = limit;
    }
    if (shorter < 1 || longer > max_side)
        return fail_with(err,
                         "an image of %d x %d pixels would become %.0f by %.0f; give size as "
                         "[height, width]",
                         size->width, size->height, shorter, longer);
    *size = size->width <= size->height ? (struct extent){(int)shorter, (int)longer}
                                        : (struct extent){(int)longer, (int)shorter};
    return 0;
}

static int prepare(void *arguments, struct chain *chain, struct prong_error *err)
{
    const struct arguments *args = arguments;
    if (args->size.count == 0 && args->max_size == 0)
        return fail_with(err, "the key 'size' is missing; add it");
    if (args->max_size && args->size.count == 2)
        return fail_with(err, "max_size needs a size of one number; remove one of them");
    if (args->max_size && (double)args->max_size <= args->size.value[0])
        return fail_with(err, "max_size must be greater than size");
    return resize_extent(args, &chain->size, err);
}

static void bound(const void *arguments, struct size_range *range)
{
    const struct arguments *args = arguments;
    double side = args->size.count ? args->size.value[0] : INFINITY;
    size_range_resize_short(range, side, side, args->max_size ? (double)args->max_size : INFINITY);
}

static int draw(const void *arguments, struct random *random, struct steps *steps,
                struct prong_error *err)
{
    (void)random;
    const struct arguments *args = arguments;
    struct extent size = steps->size;
    if (resize_extent(args, &size, err) < 0)
        return -1;
    add_resize(steps, size, args->filter);
    return 0;
}

const struct op_type op_resize = {OP("resize", CLASS_GEOMETRY, fields, defaults),
                                  .prepare = prepare, .bound = bound, .draw = draw};
