#include "src/recipe/recipe.h"

#include "src/base/text.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

static const struct op_type *const op_types[] = {
    &op_random_resized_crop,
    &op_resize,
    &op_center_crop,
    &op_random_crop,
    &op_random_horizontal_flip,
    &op_random_vertical_flip,
    &op_normalize,
};

/* "RandomResizedCrop" is "random_resized_crop". */
static bool same_name(const char *a, const char *b)
{
    for (;; a++, b++) {
        a += strspn(a, "_");
        b += strspn(b, "_");
        if (tolower((unsigned char)*a) != tolower((unsigned char)*b))
            return false;
        if (!*a)
            return true;
    }
}

static int find_type(struct op *op, const struct node *item, const char *name,
                     struct prong_error *err)
{
    const char *names[COUNT_OF(op_types) + 1] = {NULL};
    for (size_t i = 0; i < COUNT_OF(op_types); i++) {
        op->type = op_types[i];
        names[i] = op->type->name;
        if (same_name(name, names[i]))
            return 0;
    }
    if (same_name(name, "to_tensor") || same_name(name, "to_image") || same_name(name, "to_dtype"))
        return fail_at(item, err,
                       "remove '%s': normalize scales to [0, 1] itself, and "
                       "output.dtype sets the type",
                       name);
    char help[1024];
    return fail_at(item, err, "unknown op '%s'; %s", name,
                   text_suggest(help, sizeof help, name, names));
}

static int read_op(struct op *op, const struct node *item, struct extent *size,
                   struct prong_error *err)
{
    bool is_bare = item->kind == NODE_SCALAR;
    if (!is_bare && (item->kind != NODE_MAP || node_count(item) != 1))
        return fail_at(item, err,
                       "write each op as '- name: {argument: value}', or indent its "
                       "arguments under its name");
    op->node = is_bare ? item : item->first;
    if (find_type(op, item, is_bare ? item->text : op->node->key, err) < 0)
        return -1;
    op->arguments = malloc(op->type->arguments_size);
    if (!op->arguments)
        return fail_memory(err);
    memcpy(op->arguments, op->type->defaults, op->type->arguments_size);

    struct node none = {
        .key = item->text, .parent = item->parent, .origin = item->origin, .line = item->line};
    if (fields_read(op->type->fields, is_bare ? &none : op->node, op->arguments, err) < 0)
        return -1;
    if (op->type->prepare && op->type->prepare(op->arguments, size, err) < 0) {
        node_blame(op->node, err);
        return -1;
    }
    return 0;
}

static int place_normalization(struct recipe *recipe, struct op *op, bool defer,
                               struct prong_error *err)
{
    if (recipe->normalizes && op->type == &op_normalize)
        return fail_at(op->node, err, "the recipe normalises twice; keep one");
    if (recipe->normalizes && (defer || !op->type->ignores_values))
        return fail_at(op->node, err, "%s cannot follow %snormalize; move it before",
                       op->type->name, defer ? "a deferred " : "");
    if (op->type != &op_normalize)
        return 0;
    struct steps steps = {.count = 0};
    if (op->type->draw(op->arguments, NULL, &steps, err) < 0)
        return -1;
    recipe->normalizes = true;
    recipe->normalization = steps.step[0];
    recipe->normalization.deferred = op->deferred = defer;
    return 0;
}

int recipe_read(struct recipe *recipe, const struct node *list, bool defer, struct prong_error *err)
{
    *recipe = (struct recipe){0};
    if (list->kind != NODE_LIST)
        return fail_at(list, err, "must be a list of ops, such as '[center_crop: {size: 224}]'");
    for (const struct node *item = list->first; item; item = item->next) {
        if (recipe->count == MOST_OPS)
            return fail_at(item, err, "a recipe may hold %d ops", MOST_OPS);
        struct op *op = &recipe->op[recipe->count++];
        if (read_op(op, item, &recipe->size, err) < 0 ||
            place_normalization(recipe, op, defer, err) < 0)
            return -1;
    }
    if (recipe->size.width == 0)
        return fail_at(
            list, err,
            "gives no fixed output size, and a batch needs one; add "
            "center_crop, random_crop, random_resized_crop, or resize to [height, width]");
    if (MAX(recipe->size.width, recipe->size.height) > LARGEST_SIDE)
        return fail_at(list, err, "gives samples of %d x %d pixels; keep each side within %d",
                       recipe->size.width, recipe->size.height, LARGEST_SIDE);
    return 0;
}

void recipe_free(struct recipe *recipe)
{
    for (int i = 0; i < recipe->count; i++)
        free(recipe->op[i].arguments);
    recipe->count = 0;
}

int recipe_draw(const struct recipe *recipe, struct sample_key key, struct extent image,
                struct steps *steps, struct prong_error *err)
{
    steps->size = image;
    steps->count = 0;
    for (int i = 0; i < recipe->count; i++) {
        const struct op *op = &recipe->op[i];
        struct random random = {.key = key, .stream = (uint32_t)i};
        int first = steps->count;
        if (op->type->draw(op->arguments, &random, steps, err) < 0) {
            node_blame(op->node, err);
            return -1;
        }
        for (int s = first; s < steps->count; s++)
            steps->step[s].deferred = op->deferred;
    }
    return 0;
}
