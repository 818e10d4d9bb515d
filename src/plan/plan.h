/* Compiles a sample's steps into as few passes as give the same bytes, each cut down to the pixels
 * that the next one reads. The usual recipes take one. */
#ifndef PRONG_PLAN_PLAN_H
#define PRONG_PLAN_PLAN_H

#include "src/recipe/step.h"

struct plan {
    /* The pixels to decode. The first pass counts from this region's corner, and each later one
     * reads all the output of the one before. */
    struct region region;
    int count;
    struct pass pass[2 * MOST_STEPS + 1];
};

void plan_compile(struct plan *plan, struct extent image, const struct steps *steps);

#endif
