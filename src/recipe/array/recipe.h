/* The recipe of the float path. It is read from the same list of nodes as an image's, checked once
 * the sample's shape is known, and draws from the same random streams. */
#ifndef PRONG_RECIPE_ARRAY_RECIPE_H
#define PRONG_RECIPE_ARRAY_RECIPE_H

#include "src/config/attachments.h"
#include "src/recipe/array/step.h"
#include "src/recipe/dtype.h"
#include "src/recipe/random.h"

struct array_op {
    const struct array_op_type *type;
    const char *name;
    const struct node *node; /* of its arguments, or its bare name */
    struct array_arguments *arguments;
    int nested; /* how many of the ops after it are inside it, as in random_apply */
};

struct array_recipe {
    const struct node *list;
    int count;
    struct array_op op[MAX_ARRAY_OPS];
    bool is_random;
    bool draws_from_mask;
    /* The first op that computes values and does not just move them. NULL if the recipe is exact.
     */
    const struct array_op *computes;
};

/* The first item, also within random_apply, that names an op which images lack, or NULL. Accepts
 * any node. */
const struct node *array_recipe_own_item(const struct node *list);

/* Reads a list of ops, which must outlive the recipe, and the files that they name. Checks all that
 * does not depend on the sample, and refuses an op that needs uint8 with its line. Free the recipe
 * after a failure too. */
int array_recipe_read(struct array_recipe *recipe, const struct node *list,
                      struct attachments *files, struct prong_error *err);
void array_recipe_free(struct array_recipe *recipe);

/* What the open dataset and the job tell. */
struct array_contents {
    struct array_shape shape;
    enum element_type type;
    bool has_mask;
    enum dtype dtype; /* uint8 needs uint8 elements and an exact recipe */
};

/* Checks the recipe against the samples, whatever is drawn, and gives the one shape of the result.
 * A mask or target ends with the same depth, height and width. Errors name an op's line. */
int array_recipe_check(const struct array_recipe *recipe, struct array_contents contents,
                       struct array_shape *result, struct prong_error *err);

/* Makes nan_to_num suit the types: it finds a fill value as float16 samples hold it, and by default
 * replaces an infinity with a value that is still finite in `dtype`. */
void array_recipe_set_types(struct array_recipe *recipe, enum element_type type, enum dtype dtype);

/* Fails if uint8 samples meet a normalize or noise whose numbers fit values from 0 to 1, which is
 * how the image ops of those names count. Such a recipe is valid, so the message is for a warning.
 */
int array_recipe_check_scale(const struct array_recipe *recipe, enum element_type type,
                             struct prong_error *err);

/* How a draw sees the mask. `array_draw` in src/render/array.h provides one. */
struct array_mask_reader {
    /* Gives the mask after `steps`, as `foreground_add` keeps it. NULL on an error. */
    struct buffer *(*read)(struct array_mask_reader *reader, const struct array_steps *steps,
                           struct prong_error *err);
};

/* `mask` may be NULL unless the recipe draws from it. The steps point into the recipe. */
int array_recipe_draw(const struct array_recipe *recipe, struct sample_key key,
                      struct array_shape shape, struct array_mask_reader *mask,
                      struct array_steps *steps, struct prong_error *err);

#endif
