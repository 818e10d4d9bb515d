#include "src/engine/bucket_recipe.h"

#include "src/base/text.h"
#include "src/engine/job.h"

#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

struct rewrite {
    const struct op_list *ops; /* as the job has them */
    const struct node *original;
    struct node *list;
    struct extent size;
};

/* It has no numbers if the op has no such argument. */
static const struct numbers *argument_of(const struct op *op, const char *name)
{
    static const struct numbers none;
    for (const struct field *field = op->type->fields; field->name; field++)
        if (strcmp(field->name, name) == 0 && field->counts)
            return (const struct numbers *)((const char *)op->arguments + field->offset);
    return &none;
}

static bool resizes_by_one_side(const struct op *op)
{
    return op->type == &op_resize && argument_of(op, "size")->count < 2;
}

static bool sets_size(const struct op *op)
{
    return op->type->classes == CLASS_GEOMETRY && op->size.width &&
           argument_of(op, "size")->count && !resizes_by_one_side(op);
}

static bool changes_size(const struct op *op)
{
    const struct size_range before = size_range_exact((struct extent){100003, 70001});
    struct size_range after = before;
    if (op->type->bound)
        op->type->bound(op->arguments, &after);
    return after.min[0] != before.min[0] || after.max[0] != before.max[0] ||
           after.min[1] != before.min[1] || after.max[1] != before.max[1];
}

/* The last of the ops before `end` for which `test` holds, or NULL. */
static const struct op *find_last(const struct op_list *ops, const struct op *end,
                                  bool (*test)(const struct op *))
{
    while (end > ops->op)
        if (test(--end))
            return end;
    return NULL;
}

/* The op's item in the copy, to which nothing may have been added yet. */
static struct node *item_of(const struct rewrite *rewrite, const struct op *op)
{
    struct node *copy = rewrite->list->first;
    for (const struct node *item = rewrite->original->first;
         item != op->node && item != op->node->parent; item = item->next)
        copy = copy->next;
    return copy;
}

static int set_pair(struct node *arguments, const char *key, double first, double second,
                    struct prong_error *err)
{
    struct node *pair = node_find(arguments, key);
    if (!pair && !(pair = node_add(arguments, key, arguments->origin, arguments->line, err)))
        return -1;
    node_clear(pair);
    arguments->kind = NODE_MAP;
    pair->kind = NODE_LIST;
    for (int i = 0; i < 2; i++) {
        struct node *item = node_add(pair, NULL, pair->origin, pair->line, err);
        if (!item)
            return -1;
        item->kind = NODE_SCALAR;
        if (asprintf(&item->text, "%.17g", i ? second : first) < 0) {
            item->text = NULL;
            return fail_memory(err);
        }
    }
    return 0;
}

static int set_size(struct node *arguments, struct extent size, struct prong_error *err)
{
    return set_pair(arguments, "size", size.height, size.width, err);
}

/* Adds an op with that size after the item `before`, or at the start. Returns its arguments. */
static struct node *insert_op(struct node *list, struct node *before, const char *name,
                              struct extent size, struct prong_error *err)
{
    struct node holder = {0};
    struct node *item = node_add(&holder, NULL, list->origin, list->line, err);
    if (!item)
        return NULL;
    struct node **link = before ? &before->next : &list->first;
    *item = (struct node){.kind = NODE_MAP,
                          .parent = list,
                          .next = *link,
                          .origin = list->origin,
                          .line = list->line};
    *link = item;
    struct node *arguments = node_add(item, name, list->origin, list->line, err);
    return arguments && set_size(arguments, size, err) == 0 ? arguments : NULL;
}

/* A resize by the short side could leave less than the crop takes. The margin that the job gives
 * it, such as 256 for 224, stays. */
static int cover_crop(const struct rewrite *rewrite, const struct op *resize, const struct op *crop,
                      struct prong_error *err)
{
    double margin =
        MAX(argument_of(resize, "size")->value[0] / MIN(crop->size.width, crop->size.height), 1.0);
    struct node *arguments = item_of(rewrite, resize)->first;
    char *name = strdup(op_resize_to_cover.name);
    if (!name)
        return fail_memory(err);
    free(arguments->key);
    arguments->key = name;
    node_remove(node_find(arguments, "max_size"));
    return set_pair(arguments, "size", rint(rewrite->size.height * margin),
                    rint(rewrite->size.width * margin), err);
}

/* An op that made `to` from `from` must now give `size`. Its input changes in proportion, so that a
 * crop is not padded and a resize stretches no more. That of a resize never grows, since it may be
 * a crop that must fit the image. */
static struct extent size_before(struct extent size, struct extent from, struct extent to,
                                 bool crops)
{
    double across = (double)size.width / to.width, down = (double)size.height / to.height;
    double divisor = crops ? 1 : MAX(across, down);
    return (struct extent){(int)CLAMP(rint(from.width * across / divisor), 1.0, (double)INT_MAX),
                           (int)CLAMP(rint(from.height * down / divisor), 1.0, (double)INT_MAX)};
}

static bool crops_or_resizes(const struct op *op)
{
    return sets_size(op) || (op->type != &op_pad && changes_size(op));
}

/* NOLINTNEXTLINE(misc-no-recursion): once for each op at most */
static int replace_size(const struct rewrite *rewrite, const struct op *op, struct prong_error *err)
{
    struct node *arguments = item_of(rewrite, op)->first;
    if (set_size(arguments, rewrite->size, err) < 0)
        return -1;
    if (op->type == &op_random_resized_crop) {
        /* Crops are stretched as much as they would be without buckets. */
        const double *ratio = argument_of(op, "ratio")->value;
        double factor = (double)rewrite->size.width * op->size.height /
                        ((double)rewrite->size.height * op->size.width);
        return set_pair(arguments, "ratio", ratio[0] * factor, ratio[1] * factor, err);
    }
    const struct op *before = find_last(rewrite->ops, op, crops_or_resizes);
    bool crops = op->type == &op_center_crop || op->type == &op_random_crop;
    if (before && crops && resizes_by_one_side(before))
        return cover_crop(rewrite, before, op, err);
    if (!before || !sets_size(before))
        return 0;
    struct rewrite earlier = *rewrite;
    earlier.size = size_before(rewrite->size, before->size, op->size, crops);
    return replace_size(&earlier, before, err);
}

static int rewrite_ops(const struct rewrite *rewrite, const struct job *job,
                       struct prong_error *err)
{
    const struct op_list *ops = rewrite->ops;
    const struct op *end = ops->op + ops->count;
    struct node *list = rewrite->list;
    if (!recipe_size_varies(&job->pipeline.recipe)) {
        const struct op *op = find_last(ops, end, sets_size);
        return op ? replace_size(rewrite, op, err)
                  : fail_at(job->pipeline.buckets.node, err,
                            "needs a recipe whose crop or resize stands directly in it; move that "
                            "op out of its container");
    }
    const struct op *last = find_last(ops, end, changes_size);
    if (last)
        return insert_op(list, item_of(rewrite, last), op_shrink_to_fit.name, rewrite->size, err)
                   ? 0
                   : -1;
    return insert_op(list, NULL, op_center_crop.name, rewrite->size, err) &&
                   insert_op(list, NULL, op_resize_to_cover.name, rewrite->size, err)
               ? 0
               : -1;
}

static int read_recipe(struct bucket_recipe *made, struct job *job, struct extent size,
                       struct prong_error *err)
{
    const struct recipe *recipe = &job->pipeline.recipe;
    const struct chain *result = &recipe->view[0]->result;
    if (recipe->has_views || recipe->view_count > 1 || result->convolution_count)
        return fail_at(job->pipeline.buckets.node, err,
                       "needs a recipe of one view, with no convolve; remove one of them");
    made->list = node_copy(job->recipe_node, err);
    const struct rewrite rewrite = {.ops = &recipe->view[0]->ops,
                                    .original = job->recipe_node,
                                    .list = made->list,
                                    .size = size};
    if (!made->list || rewrite_ops(&rewrite, job, err) < 0)
        return -1;
    if (recipe_read(&made->recipe, made->list, result->stores_uint8, &job->attachments, err) < 0)
        return fail_in(err, "for the bucket [%d, %d]", size.height, size.width);
    made->shape = recipe_size_varies(&made->recipe) ? size : made->recipe.view[0]->result.size;
    return 0;
}

struct bucket_recipe *bucket_recipe_create(struct job *job, struct extent size,
                                           struct prong_error *err)
{
    struct bucket_recipe *made = calloc(1, sizeof *made);
    if ((made ? read_recipe(made, job, size, err) : fail_memory(err)) == 0)
        return made;
    bucket_recipe_destroy(made);
    return NULL;
}

void bucket_recipe_destroy(struct bucket_recipe *recipe)
{
    if (!recipe)
        return;
    recipe_free(&recipe->recipe);
    node_free(recipe->list);
    free(recipe);
}
