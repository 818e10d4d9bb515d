/* Seeded random recipes for text_recipe.h. Some are invalid, and the caller must skip those. */
#ifndef PRONG_TESTS_GPU_RANDOM_RECIPE_H
#define PRONG_TESTS_GPU_RANDOM_RECIPE_H

#include "tests/gpu/text_recipe.h"
#include "tests/unit/support/rng.h"

/* What a recipe may have beside crops, resizes, pads and flips. */
enum {
    HAS_POINTS = 1,
    HAS_WARPS = 2,
    HAS_STENCILS = 4,
    HAS_STATISTICS = 8,
    HAS_ERASING = 16, /* after normalize */
    HAS_VIEWS = 32,
    HAS_CONVOLUTIONS = 64,
    HAS_STAGES = HAS_POINTS | HAS_WARPS | HAS_STENCILS | HAS_STATISTICS,
};

void random_recipe(char words[MAX_RECIPE_TEXT], struct rng *rng, unsigned features);

#endif
