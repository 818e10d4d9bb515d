/* The ops of a job, in order, for each view of a sample. */
#ifndef PRONG_RECIPE_RECIPE_H
#define PRONG_RECIPE_RECIPE_H

#include "src/recipe/op.h"

/* The ops before `views`, those of one of its entries, and those after it. */
struct view_recipe {
    struct op_list ops;
    struct chain result;
    int count; /* of the views that it makes */
};

struct recipe {
    int view_count, kind_count;
    int shared_ops; /* the ops before `views`, which draw the same for all views */
    bool has_views;
    const struct node *views_node; /* the item that makes several views */
    struct view_recipe *kind;      /* one for each entry of `views` */
    const struct view_recipe *view[MAX_VIEWS];
};

/* Reads a list of ops, which must outlive the recipe. With `stores_uint8`, normalisation is left
 * to the reader. Free the recipe after a failure too. */
int recipe_read(struct recipe *recipe, const struct node *list, bool stores_uint8,
                struct attachments *files, struct prong_error *err);
void recipe_free(struct recipe *recipe);

/* Fails if a normalize has a mean or std that fits pixel values from 0 to 255, as OpenMMLab's and
 * DALI's do. Such a recipe is valid, so the message is for a warning. */
int recipe_check_normalize(const struct recipe *recipe, struct prong_error *err);

/* Fails, with an op's line, unless the recipe can carry these targets and needs no others. Call it
 * once the dataset is open, also for one with no targets. */
int recipe_check_targets(const struct recipe *recipe, struct target_kinds kinds,
                         struct prong_error *err);

/* What pads the semantic masks of a batch: the last mask fill that the recipe names, or 255. */
uint16_t recipe_mask_fill(const struct recipe *recipe);

/* Whether samples may differ in size. Such a recipe has one view. */
static inline bool recipe_size_varies(const struct recipe *recipe)
{
    return recipe->view[0]->result.size.width == 0;
}

/* Bounds the first view of an image of this size, whatever is drawn. The sides are at most
 * MAX_OUTPUT_SIDE, beyond which a draw fails. A smaller image may have the larger bound, so ask for
 * each size that the dataset has. */
struct size_bound recipe_bound(const struct recipe *recipe, struct extent image);

/* The same for all images at once. Returns false if the recipe has no such bound. */
bool recipe_own_bound(const struct recipe *recipe, struct size_bound *bound);

/* Draws the steps of one view of a sample. */
int recipe_draw_sample(const struct recipe *recipe, int view, struct sample_key key,
                       struct draw_input input, struct steps *steps, struct prong_error *err);

/* The same for an image of the given size, with no objects. */
static inline int recipe_draw(const struct recipe *recipe, int view, struct sample_key key,
                              struct extent image, struct steps *steps, struct prong_error *err)
{
    return recipe_draw_sample(recipe, view, key, (struct draw_input){.image = image}, steps, err);
}

#endif
