#include "src/cli/stats/fixed_recipe.h"

#include "io/dataset/arrays.h"
#include "src/base/text.h"
#include "src/recipe/array/op.h"
#include "src/recipe/conversion.h"

/* Puts the items of each compose in its place, since it may hold fixed ops and random ones. */
static void flatten(struct node *list)
{
    for (struct node *item = list->first, *next; item; item = next) {
        struct node *nested = op_is_named(item, "compose") && item->first
                                  ? node_find(item->first, "transforms")
                                  : NULL;
        next = item->next;
        if (!nested || nested->kind != NODE_LIST || !nested->first)
            continue;
        struct node *last = nested->first;
        for (; last->next; last = last->next)
            last->parent = list;
        last->parent = list;
        last->next = next;
        next = item->next = nested->first;
        nested->first = NULL;
        node_remove(item);
    }
}

/* An image's values are no pixels after a convolution, and its views have no one set of ops. */
static void cut_end(struct node *list, bool is_array)
{
    struct node *end = NULL;
    for (struct node *item = list->first; item && (is_array || !end); item = item->next)
        if (op_is_named(item, "normalize") ||
            (!is_array && (op_is_named(item, "views") || op_is_named(item, "convolve"))))
            end = item;
    while (end && end->next)
        node_remove(end->next);
    node_remove(end);
}

struct item_traits {
    bool is_fixed, changes_size;
};

static struct item_traits array_traits(const struct array_recipe *recipe)
{
    struct item_traits traits = {.is_fixed = !recipe->is_random};
    for (int i = 0; i < recipe->count; i += 1 + recipe->op[i].nested) {
        traits.changes_size = false;
        for (int k = i; k <= i + recipe->op[i].nested; k++) {
            const struct array_arguments *args = recipe->op[k].arguments;
            traits.changes_size |= args->size.count || args->max_size || args->side_count;
        }
    }
    return traits;
}

static struct item_traits image_traits(const struct recipe *recipe)
{
    const struct op_list *ops = &recipe->view[0]->ops;
    const struct op *op = &ops->op[ops->count - 1];
    struct extent before = ops->count > 1 ? op[-1].size : (struct extent){0};
    return (struct item_traits){.is_fixed = !recipe->view[0]->result.is_random &&
                                            recipe->view_count == 1 && !op->type->keeps_image,
                                .changes_size = (op->type->bound && !op->type->nests) ||
                                                op->size.width != before.width ||
                                                op->size.height != before.height};
}

/* Reads the list as far as `item`. Those before it are fixed. */
static int find_traits(struct fixed_recipe *recipe, const struct node *list, struct node *item,
                       struct item_traits *traits, struct prong_error *err)
{
    struct node *rest = item->next;
    item->next = NULL;
    int result = recipe->is_array ? array_recipe_read(&recipe->arrays, list, &recipe->files, err)
                                  : recipe_read(&recipe->images, list, false, &recipe->files, err);
    item->next = rest;
    if (result == 0)
        *traits = recipe->is_array ? array_traits(&recipe->arrays) : image_traits(&recipe->images);
    array_recipe_free(&recipe->arrays);
    recipe_free(&recipe->images);
    return result;
}

/* A crop or padding that suits the result of a random resize does not suit the whole sample. */
static int keep_fixed(struct fixed_recipe *recipe, struct node *list, struct prong_error *err)
{
    bool has_other_size = false;
    for (struct node *item = list->first, *next; item; item = next) {
        next = item->next;
        if (is_conversion(item)) {
            node_remove(item);
            continue;
        }
        struct item_traits traits = {0};
        if (find_traits(recipe, list, item, &traits, err) < 0)
            return -1;
        bool applies = traits.is_fixed && !(traits.changes_size && has_other_size);
        has_other_size |= traits.changes_size && !applies;
        char *names = applies ? recipe->applied : recipe->left_out;
        text_append(names, sizeof recipe->applied, "%s%s", *names ? ", " : "", op_item_name(item));
        if (!applies)
            node_remove(item);
    }
    return 0;
}

static int read_for_arrays(struct fixed_recipe *recipe, const struct node *list,
                           const struct array_kind *input, enum dtype dtype,
                           struct prong_error *err)
{
    struct array_steps steps;
    if (array_recipe_read(&recipe->arrays, list, &recipe->files, err) < 0 ||
        array_recipe_draw(&recipe->arrays, (struct sample_key){0}, input->shape, NULL, &steps,
                          err) < 0)
        return -1;
    array_recipe_set_types(&recipe->arrays, input->type, dtype);
    recipe->channels = steps.shape.size[AXIS_CHANNEL];
    return 0;
}

int fixed_recipe_read(struct fixed_recipe *recipe, struct node *list, const struct dataset *dataset,
                      enum dtype dtype, struct prong_error *err)
{
    const struct array_kinds *kinds = dataset_arrays(dataset);
    const struct node *own = array_recipe_own_item(list);
    if (own && !kinds)
        return fail_at(own, err,
                       "%s is an op for arrays, and the dataset holds 8-bit images; check "
                       "dataset.path and dataset.depth",
                       op_item_name(own));
    bool is_array = kinds && (!arrays_are_images(kinds) || own);
    recipe->is_array = is_array;
    if (list->kind == NODE_LIST) {
        flatten(list);
        cut_end(list, is_array);
        if (keep_fixed(recipe, list, err) < 0)
            return -1;
    }
    if (is_array)
        return read_for_arrays(recipe, list, &kinds->role[ROLE_INPUT], dtype, err);
    if (recipe_read(&recipe->images, list, false, &recipe->files, err) < 0)
        return -1;
    recipe->channels = recipe->images.view[0]->result.channels;
    return 0;
}

void fixed_recipe_free(struct fixed_recipe *recipe)
{
    array_recipe_free(&recipe->arrays);
    recipe_free(&recipe->images);
    attachments_free(&recipe->files);
}
