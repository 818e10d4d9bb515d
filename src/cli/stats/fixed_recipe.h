/* What prong stats applies of a recipe: the ops before its last normalize that are not random. */
#ifndef PRONG_CLI_STATS_FIXED_RECIPE_H
#define PRONG_CLI_STATS_FIXED_RECIPE_H

#include "io/dataset/dataset.h"
#include "src/recipe/array/recipe.h"
#include "src/recipe/recipe.h"

/* Starts as zeros. */
struct fixed_recipe {
    bool is_array; /* the samples take the float path */
    struct array_recipe arrays;
    struct recipe images;
    struct attachments files;
    int channels;                       /* of the result */
    char applied[1024], left_out[1024]; /* the names of ops */
};

/* Removes the other ops from `list`, which must outlive the recipe. The normalize is not read, so
 * its files need not exist. `dtype` is the output's. Free the recipe after a failure too. */
int fixed_recipe_read(struct fixed_recipe *recipe, struct node *list, const struct dataset *dataset,
                      enum dtype dtype, struct prong_error *err);
void fixed_recipe_free(struct fixed_recipe *recipe);

#endif
