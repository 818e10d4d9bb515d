#include "src/recipe/size_range.h"

#include "src/base/numbers.h"

#include <math.h>

/* More than the rounding error of any op's arithmetic, which may be in float32. */
static const double slack = 1 + 1e-6;

struct size_range size_range_exact(struct extent size)
{
    struct size_range range = {.min = {size.width, size.height}, .max = {size.width, size.height}};
    size_range_any_shape(&range);
    return range;
}

void size_range_join(struct size_range *range, const struct size_range *other)
{
    range->max_pixels = MAX(range->max_pixels, other->max_pixels);
    for (int axis = 0; axis < 2; axis++) {
        range->min[axis] = MIN(range->min[axis], other->min[axis]);
        range->max[axis] = MAX(range->max[axis], other->max[axis]);
        range->max_ratio[axis] = MAX(range->max_ratio[axis], other->max_ratio[axis]);
    }
}

void size_range_any_shape(struct size_range *range)
{
    range->max_pixels = range->max[0] * range->max[1];
    for (int axis = 0; axis < 2; axis++)
        range->max_ratio[axis] = range->max[axis] / range->min[!axis];
}

/* Each side ends as between `least` and `most` times what it would be at the old shape. */
static void distort(struct size_range *range, const double least[2], const double most[2])
{
    range->max_pixels = range->max[0] * range->max[1];
    for (int axis = 0; axis < 2; axis++)
        range->max_ratio[axis] = MIN(range->max_ratio[axis] * most[axis] / least[!axis],
                                     range->max[axis] / range->min[!axis]);
}

void size_range_add(struct size_range *range, struct extent pixels)
{
    double least[2], most[2];
    /* (w + a)(h + b) = wh + ah + bw + ab */
    double a = MAX(pixels.width, 0), b = MAX(pixels.height, 0);
    double max_pixels = range->max_pixels + a * range->max[1] + b * range->max[0] + a * b;
    for (int axis = 0; axis < 2; axis++) {
        int added = axis ? pixels.height : pixels.width;
        double min = range->min[axis], max = range->max[axis];
        range->min[axis] = MAX(min + added, 1);
        range->max[axis] = MAX(max + added, 1);
        /* A side that would vanish fails the draw, so the smallest that counts leaves 1. */
        double of_min = range->min[axis] / (range->min[axis] - added);
        double of_max = range->max[axis] / (range->max[axis] - added);
        least[axis] = MIN(of_min, of_max);
        most[axis] = MAX(of_min, of_max);
    }
    distort(range, least, most);
    range->max_pixels = MIN(range->max_pixels, max_pixels);
}

void size_range_truncate(struct size_range *range)
{
    double least[2], most[2];
    for (int axis = 0; axis < 2; axis++) {
        most[axis] = MAX(1 / range->min[axis], 1) * slack; /* a side keeps at least one pixel */
        range->min[axis] = MAX(floor(range->min[axis] / slack), 1);
        range->max[axis] = MAX(floor(range->max[axis] * slack), 1);
        least[axis] = range->min[axis] / (range->min[axis] + 1);
    }
    distort(range, least, most);
}

void size_range_resize_short(struct size_range *range, double min_short, double max_short,
                             double max_long)
{
    for (int axis = 0; axis < 2; axis++) {
        /* This side grows with its ratio to the other one. */
        double most = range->max_ratio[axis], least = 1 / range->max_ratio[!axis];
        range->max[axis] = MIN(max_short * MAX(most, 1), max_long * MIN(most, 1));
        range->min[axis] = MIN(min_short * MAX(least, 1), max_long * MIN(least, 1));
    }
    size_range_truncate(range);
    range->max_pixels = MIN(range->max_pixels, max_short * max_long);
}
