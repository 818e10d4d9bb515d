/* Compiles the steps of an array into passes. Crops, pads, flips, turns, rolls, nearest resizes and
 * channel selection fold into one map for each axis, so most recipes take one pass. */
#ifndef PRONG_RECIPE_ARRAY_PLAN_H
#define PRONG_RECIPE_ARRAY_PLAN_H

#include "src/pixel/array/pass.h"
#include "src/recipe/array/step.h"
#include "src/recipe/dtype.h"

/* Which array of a sample to make, and how it is stored. */
struct array_form {
    enum array_role role;
    enum dtype dtype;
    bool channels_last;
};

/* Starts as zeros, and may be compiled into many times. The first and the last pass gather. */
struct array_plan {
    struct buffer passes, words;
    bool wanted[MAX_ARRAY_CHANNELS]; /* the source's channels that the first pass reads */
};

/* `shape` is the source's. One that does not fit the steps' input is a bad image. */
int array_plan_compile(struct array_plan *plan, const struct array_steps *steps,
                       struct array_shape shape, struct array_form form, struct prong_error *err);

void array_plan_free(struct array_plan *plan);

static inline int array_plan_count(const struct array_plan *plan)
{
    return (int)(plan->passes.size / sizeof(struct array_pass));
}

static inline struct array_pass *array_plan_pass(const struct array_plan *plan, int index)
{
    return (struct array_pass *)plan->passes.data + index;
}

static inline union array_word *array_plan_words(const struct array_plan *plan)
{
    return (union array_word *)plan->words.data;
}

#endif
