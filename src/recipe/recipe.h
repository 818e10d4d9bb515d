/* The ops of a job, in order. */
#ifndef PRONG_RECIPE_RECIPE_H
#define PRONG_RECIPE_RECIPE_H

#include "src/recipe/op.h"

struct op {
    const struct op_type *type;
    void *arguments;
    const struct node *node;
    bool deferred;
};

struct recipe {
    int count;
    struct op op[MOST_OPS];
    struct extent size; /* of every sample */
    bool normalizes;
    struct step normalization;
};

/* Reads a list of ops, which must outlive the recipe. With `defer`, normalisation is left to the
 * reader. Free the recipe after a failure too. */
int recipe_read(struct recipe *recipe, const struct node *list, bool defer,
                struct prong_error *err);
void recipe_free(struct recipe *recipe);

/* Draws the steps of one sample, from an image of the given size. */
int recipe_draw(const struct recipe *recipe, struct sample_key key, struct extent image,
                struct steps *steps, struct prong_error *err);

#endif
