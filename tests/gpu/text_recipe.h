/* A recipe and its store, read from one line of text, for builds that have no YAML library and no
 * files of weights. */
#ifndef PRONG_TESTS_GPU_TEXT_RECIPE_H
#define PRONG_TESTS_GPU_TEXT_RECIPE_H

#include "src/config/attachments.h"
#include "src/recipe/plan.h"
#include "src/recipe/store.h"

enum { MAX_RECIPE_TEXT = 4096 };

struct text_recipe {
    struct node *ops;
    struct attachments files;
    struct recipe recipe;
    struct store store;
};

/* The words are those of `recipe_from_words`, and also:
 *   "2: resize size=9,9 | 1: invert ..."   kinds of view, each with its count
 *   "random_apply p=0.5 invert"            holds the one op that follows it
 *   "weights=8x3x5x5 bias=8"               seeded arrays of those shapes
 * Free the recipe after a failure too. */
int text_recipe_read(struct text_recipe *recipe, const char *words, enum dtype dtype,
                     enum layout layout, struct prong_error *err);
void text_recipe_free(struct text_recipe *recipe);

/* Draws all the views of a sample, and compiles them. */
int text_recipe_plan(const struct text_recipe *recipe, struct sample_key key, struct extent image,
                     bool fuses, struct plan *plan, struct prong_error *err);

#endif
