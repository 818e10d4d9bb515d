#include "src/recipe/recipe.h"

#include "src/base/text.h"
#include "src/recipe/conversion.h"

#include <stdlib.h>

struct view_entry {
    int64_t count;
    const struct node *recipe;
};

static const struct field view_fields[] = {
    {.name = "recipe",
     .type = FIELD_NODE,
     .offset = offsetof(struct view_entry, recipe),
     .required = true},
    {.name = "count",
     .type = FIELD_INTEGER,
     .offset = offsetof(struct view_entry, count),
     .min = 1,
     .max = MAX_VIEWS},
    {0},
};

static int check_list(const struct node *list, struct prong_error *err)
{
    if (list->kind == NODE_LIST)
        return 0;
    return fail_at(list, err, "must be a list of ops, such as '[center_crop: {size: 224}]'");
}

static int add_ops(struct view_recipe *kind, const struct node *first, const struct node *end,
                   struct prong_error *err)
{
    for (const struct node *item = first; item != end; item = item->next)
        if (op_list_add(&kind->ops, item, &kind->result, err) < 0)
            return -1;
    return 0;
}

static int check_result(const struct chain *result, const struct node *list,
                        struct prong_error *err)
{
    if (MAX(result->size.width, result->size.height) > MAX_OUTPUT_SIDE)
        return fail_at(list, err, "gives samples of %d x %d pixels; keep each side within %d",
                       result->size.width, result->size.height, MAX_OUTPUT_SIDE);
    return conversion_check_result(result, err);
}

static int read_view(struct view_recipe *kind, const struct node *views, const struct node *entry,
                     struct prong_error *err)
{
    struct view_entry settings = {.count = 1};
    if (fields_read(view_fields, entry, &settings, err) < 0 ||
        check_list(settings.recipe, err) < 0 ||
        add_ops(kind, views->parent->first, views, err) < 0 ||
        add_ops(kind, settings.recipe->first, NULL, err) < 0 ||
        add_ops(kind, views->next, NULL, err) < 0)
        return -1;
    kind->count = (int)settings.count;
    if (kind->result.size.width == 0)
        return fail_at(
            settings.recipe, err,
            "gives no fixed output size, and each of several views needs one; add "
            "center_crop, random_crop, random_resized_crop, or resize to [height, width]");
    return check_result(&kind->result, settings.recipe, err);
}

static int read_views(struct recipe *recipe, const struct node *views, struct chain start,
                      struct prong_error *err)
{
    int steps = 0;
    for (const struct node *entry = views->first->first; entry; entry = entry->next) {
        struct view_recipe *kind = &recipe->kind[recipe->kind_count++];
        kind->result = start;
        kind->result.has_views = true;
        if (read_view(kind, views, entry, err) < 0)
            return -1;
        steps += kind->count * kind->result.max_steps;
        if (recipe->view_count + kind->count > MAX_VIEWS || steps > MAX_SAMPLE_STEPS)
            return fail_at(entry, err, "a sample may have %d views, of %d steps in all; use fewer",
                           MAX_VIEWS, MAX_SAMPLE_STEPS);
        for (int i = 0; i < kind->count; i++)
            recipe->view[recipe->view_count++] = kind;
    }
    return 0;
}

/* Makes a view of each crop of five_crop or ten_crop. All ops are shared. */
static int add_crops(struct recipe *recipe, struct prong_error *err)
{
    struct view_recipe *kind = recipe->kind;
    for (const struct op *op = kind->ops.op; op < kind->ops.op + kind->ops.count; op++)
        if (op->type == &op_five_crop || op->type == &op_ten_crop)
            recipe->views_node = op->node;
    while (recipe->view_count < kind->result.crops)
        recipe->view[recipe->view_count++] = kind;
    kind->count = recipe->view_count;
    if (kind->count > 1 && kind->result.size.width == 0)
        return fail_at(recipe->views_node, err,
                       "its crops must end at one size; follow them with a crop, or resize to "
                       "[height, width]");
    if (kind->count * kind->result.max_steps > MAX_SAMPLE_STEPS)
        return fail_at(recipe->views_node, err,
                       "its crops may take over %d steps in all; remove some ops",
                       MAX_SAMPLE_STEPS);
    return 0;
}

int recipe_read(struct recipe *recipe, const struct node *list, bool stores_uint8,
                struct attachments *files, struct prong_error *err)
{
    *recipe = (struct recipe){0};
    if (check_list(list, err) < 0)
        return -1;
    const struct node *views = list->first;
    for (; views && !op_is_named(views, "views"); views = views->next)
        recipe->shared_ops += !is_conversion(views);
    recipe->has_views = views != NULL;
    recipe->views_node = views;
    if (views && (!views->first || views->first->kind != NODE_LIST || !views->first->first))
        return fail_at(views, err, "views must be a list, such as '[{count: 2, recipe: [...]}]'");
    size_t kinds = views ? (size_t)MIN(node_count(views->first), MAX_VIEWS + 1) : 1;
    recipe->kind = calloc(kinds, sizeof *recipe->kind);
    if (!recipe->kind)
        return fail_memory(err);
    struct chain start = {.channels = RGB_CHANNELS, .stores_uint8 = stores_uint8, .files = files};
    if (views)
        return read_views(recipe, views, start, err);

    recipe->view[0] = recipe->kind;
    recipe->view_count = recipe->kind_count = recipe->kind->count = 1;
    recipe->kind->result = start;
    if (add_ops(recipe->kind, list->first, NULL, err) < 0 || add_crops(recipe, err) < 0)
        return -1;
    return check_result(&recipe->kind->result, list, err);
}

void recipe_free(struct recipe *recipe)
{
    for (int i = 0; i < recipe->kind_count; i++)
        op_list_free(&recipe->kind[i].ops);
    free(recipe->kind);
    *recipe = (struct recipe){0};
}

/* Values from 0 to 1 have no mean above 1. A small std above 1 may be meant, to shrink them. */
static bool counts_to_255(const struct chain *chain)
{
    for (int c = 0; c < RGB_CHANNELS; c++)
        if (chain->mean[c] > 1 || chain->std[c] > 10)
            return true;
    return false;
}

static const char *divided_by_255(char *text, size_t size, const double *values)
{
    *text = '\0';
    if (values[0] == values[1] && values[0] == values[2])
        text_append(text, size, "%g", values[0] / 255);
    else
        text_append(text, size, "[%g, %g, %g]", values[0] / 255, values[1] / 255, values[2] / 255);
    return text;
}

int recipe_check_normalize(const struct recipe *recipe, struct prong_error *err)
{
    for (int k = 0; k < recipe->kind_count; k++) {
        const struct view_recipe *kind = &recipe->kind[k];
        char mean[64], std[64];
        for (const struct op *op = kind->ops.op; op < kind->ops.op + kind->ops.count; op++)
            if (op->type == &op_normalize && counts_to_255(&kind->result))
                return fail_at(op->node, err,
                               "these numbers fit pixel values from 0 to 255, but normalize first "
                               "scales to [0, 1]; divide both by 255: {mean: %s, std: %s}",
                               divided_by_255(mean, sizeof mean, kind->result.mean),
                               divided_by_255(std, sizeof std, kind->result.std));
    }
    return 0;
}

uint16_t recipe_mask_fill(const struct recipe *recipe)
{
    const struct chain *result = &recipe->view[0]->result;
    return result->has_mask_fill ? result->mask_fill : 255;
}

/* Returns whether the bound is the ops' own, and not MAX_OUTPUT_SIDE. */
static bool find_bound(const struct recipe *recipe, struct size_range range,
                       struct size_bound *bound)
{
    const struct op_list *ops = &recipe->view[0]->ops;
    for (int i = 0; i < ops->count; i++)
        op_bound(&ops->op[i], &range);
    double width = MIN(range.max[0], MAX_OUTPUT_SIDE), height = MIN(range.max[1], MAX_OUTPUT_SIDE);
    *bound = (struct size_bound){{(int)width, (int)height},
                                 (int64_t)MIN(range.max_pixels, width * height)};
    return MAX(range.max[0], range.max[1]) <= MAX_OUTPUT_SIDE;
}

struct size_bound recipe_bound(const struct recipe *recipe, struct extent image)
{
    struct size_bound bound;
    find_bound(recipe, size_range_exact(image), &bound);
    return bound;
}

bool recipe_own_bound(const struct recipe *recipe, struct size_bound *bound)
{
    struct size_range any = {.min = {1, 1}, .max = {INT32_MAX, INT32_MAX}};
    size_range_any_shape(&any);
    return find_bound(recipe, any, bound);
}

int recipe_draw_sample(const struct recipe *recipe, int view, struct sample_key key,
                       struct draw_input input, struct steps *steps, struct prong_error *err)
{
    const struct op_list *ops = &recipe->view[view]->ops;
    steps->input = input;
    steps->view = view;
    steps->size = input.image;
    steps->channels = RGB_CHANNELS;
    steps->count = 0;
    for (int i = 0; i < ops->count; i++) {
        int stream = i < recipe->shared_ops ? i : view * MAX_OPS + i;
        struct random random = {.key = key, .stream = (uint32_t)stream};
        if (op_draw(&ops->op[i], &random, steps, err) < 0)
            return -1;
    }
    if (MAX(steps->size.width, steps->size.height) > MAX_OUTPUT_SIDE)
        return fail_with(err,
                         "the recipe gives it %d x %d pixels; keep each side within %d, as with "
                         "resize's max_size",
                         steps->size.width, steps->size.height, MAX_OUTPUT_SIDE);
    return 0;
}
