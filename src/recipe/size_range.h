/* Bounds on the size of an image after some ops, whatever they draw. */
#ifndef PRONG_RECIPE_SIZE_RANGE_H
#define PRONG_RECIPE_SIZE_RANGE_H

#include "src/base/image.h"

/* No sample has a longer side or more pixels. */
struct size_bound {
    struct extent sides;
    int64_t pixels;
};

/* Index 0 is the width, and 1 the height. They are doubles, which a long recipe cannot overflow. */
struct size_range {
    double min[2], max[2], max_pixels;
    /* max_ratio[0] bounds width / height, and max_ratio[1] height / width. A resize by the short
     * side needs these. */
    double max_ratio[2];
};

struct size_range size_range_exact(struct extent size);

/* Widens `range` to hold `other` too. */
void size_range_join(struct size_range *range, const struct size_range *other);

/* For an op that adds `pixels`, which may be negative, to the width and to the height. */
void size_range_add(struct size_range *range, struct extent pixels);

/* For an op that has set `min` and `max`, and may give any shape within them. */
void size_range_any_shape(struct size_range *range);

/* For an op that multiplies both sides by one factor and truncates them, and has set `min` and
 * `max` to bounds on the sides before that truncation. */
void size_range_truncate(struct size_range *range);

/* For an op that resizes the short side to between `min_short` and `max_short`, or to less where
 * the long side would pass `max_long`. Any may be INFINITY. */
void size_range_resize_short(struct size_range *range, double min_short, double max_short,
                             double max_long);

#endif
