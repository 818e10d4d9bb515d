/* A job's recipe, rewritten to give the size of one bucket. docs/sampling.md has the rules. */
#ifndef PRONG_ENGINE_BUCKET_RECIPE_H
#define PRONG_ENGINE_BUCKET_RECIPE_H

#include "src/recipe/recipe.h"

struct bucket_recipe {
    struct recipe recipe;
    struct extent shape; /* of its batches; a sample is no larger */
    struct node *list;   /* the rewritten ops */
};

struct job;

/* The job must outlive the result. */
struct bucket_recipe *bucket_recipe_create(struct job *job, struct extent size,
                                           struct prong_error *err);
/* Accepts NULL. */
void bucket_recipe_destroy(struct bucket_recipe *recipe);

#endif
