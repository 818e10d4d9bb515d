/* RandomApply, RandomChoice, RandomOrder and Compose: ops that hold others, which draw from the
 * container's random stream. */
#include "src/config/tuple.h"
#include "src/recipe/op.h"

#include <string.h>

struct arguments {
    struct nest nest;
    double p;
    const struct node *weights;
    double weight[MAX_OPS];
};

static const struct arguments sometimes = {.p = 0.5}, always = {.p = 1};

#define TRANSFORMS_FIELD                                                                           \
    {                                                                                              \
        .name = "transforms", .type = FIELD_NODE, .offset = offsetof(struct arguments, nest.node), \
        .required = true                                                                           \
    }

static const struct field compose_fields[] = {TRANSFORMS_FIELD, {0}};
static const struct field apply_fields[] = {TRANSFORMS_FIELD, CHANCE_FIELD(struct arguments), {0}};
static const struct field choice_fields[] = {
    TRANSFORMS_FIELD,
    {.name = "p", .type = FIELD_NODE, .offset = offsetof(struct arguments, weights)},
    {0},
};

static int check_transforms(const struct node *list, struct prong_error *err)
{
    if (list->kind == NODE_LIST && list->first)
        return 0;
    return fail_at(list, err, "must be a list of one or more ops, such as '[invert, equalize]'");
}

/* Merges two alternatives, so that `chain` keeps only what is true whichever of them is drawn. */
static int join(struct chain *chain, const struct chain *other, const struct node *list,
                struct prong_error *err)
{
    if (chain->channels != other->channels)
        return fail_at(list, err,
                       "may give one channel or three, and a batch needs one shape; give grayscale "
                       "num_output_channels: 3, or move it out of this list");
    if (chain->size.width != other->size.width || chain->size.height != other->size.height)
        chain->size = (struct extent){0};
    chain->max_steps = MAX(chain->max_steps, other->max_steps);
    chain->classes |= other->classes;
    if (!chain->has_mask_fill) {
        chain->has_mask_fill = other->has_mask_fill;
        chain->mask_fill = other->mask_fill;
    }
    chain->is_random = true;
    if (!chain->differs_on_tensor)
        chain->differs_on_tensor = other->differs_on_tensor;
    return 0;
}

static int prepare_all(void *arguments, struct chain *chain, struct prong_error *err)
{
    struct arguments *args = arguments;
    if (check_transforms(args->nest.node, err) < 0)
        return -1;
    struct chain skipped = *chain;
    chain->is_nested = true;
    for (const struct node *item = args->nest.node->first; item; item = item->next)
        if (op_list_add(&args->nest.ops, item, chain, err) < 0)
            return -1;
    chain->is_nested = skipped.is_nested;
    return args->p < 1 ? join(chain, &skipped, args->nest.node, err) : 0;
}

static int draw_all(const void *arguments, struct random *random, struct steps *steps,
                    struct prong_error *err)
{
    const struct arguments *args = arguments;
    if (!random_chance(random, args->p))
        return 0;
    for (int i = 0; i < args->nest.ops.count; i++)
        if (op_draw(&args->nest.ops.op[i], random, steps, err) < 0)
            return -1;
    return 0;
}

/* Stores the cumulative sums of the weights. */
static int read_weights(struct arguments *args, struct prong_error *err)
{
    static const struct field field = {.name = "p", .type = FIELD_NUMBER, .max = 1e9};
    const struct node *list = args->weights, *item = list ? list->first : NULL;
    int count = args->nest.ops.count;
    if (list && check_tuple_value(list, err) < 0)
        return -1;
    if (list && (list->kind != NODE_LIST || node_count(list) != count))
        return fail_at(list, err, "must be a list of %d weights, one for each transform", count);
    double sum = 0;
    for (int i = 0; i < count; i++, item = item ? item->next : NULL) {
        double weight = 1;
        if (item && field_read(&field, item, &weight, err) < 0)
            return -1;
        sum += weight;
        args->weight[i] = sum;
    }
    return sum > 0 ? 0 : fail_at(list, err, "must have a weight above 0");
}

/* Every op that erases stored values has its own entry, whether or not it is chosen. */
static void keep_erasures(struct chain *chain, const struct chain *from)
{
    chain->erasure_count = from->erasure_count;
    memcpy(chain->erasure, from->erasure, sizeof chain->erasure);
}

static int prepare_choice(void *arguments, struct chain *chain, struct prong_error *err)
{
    struct arguments *args = arguments;
    const struct node *list = args->nest.node;
    if (check_transforms(list, err) < 0)
        return -1;
    const struct chain before = *chain;
    for (const struct node *item = list->first; item; item = item->next) {
        struct chain chosen = before;
        chosen.is_nested = true;
        keep_erasures(&chosen, chain);
        if (op_list_add(&args->nest.ops, item, &chosen, err) < 0)
            return -1;
        keep_erasures(chain, &chosen);
        if (item == list->first)
            *chain = chosen;
        else if (join(chain, &chosen, list, err) < 0)
            return -1;
    }
    chain->is_nested = before.is_nested;
    return read_weights(args, err);
}

static int draw_choice(const void *arguments, struct random *random, struct steps *steps,
                       struct prong_error *err)
{
    const struct arguments *args = arguments;
    int chosen = 0, last = args->nest.ops.count - 1;
    double point = random_uniform(random, 0, args->weight[last]);
    while (chosen < last && point >= args->weight[chosen])
        chosen++;
    return op_draw(&args->nest.ops.op[chosen], random, steps, err);
}

static void bound_all(const void *arguments, struct size_range *range)
{
    const struct arguments *args = arguments;
    const struct size_range skipped = *range;
    for (int i = 0; i < args->nest.ops.count; i++)
        op_bound(&args->nest.ops.op[i], range);
    if (args->p < 1)
        size_range_join(range, &skipped);
}

static void bound_choice(const void *arguments, struct size_range *range)
{
    const struct op_list *ops = &((const struct arguments *)arguments)->nest.ops;
    const struct size_range before = *range;
    op_bound(&ops->op[0], range);
    for (int i = 1; i < ops->count; i++) {
        struct size_range chosen = before;
        op_bound(&ops->op[i], &chosen);
        size_range_join(range, &chosen);
    }
}

static bool may_change(const struct op *op, int side)
{
    struct size_range range = size_range_exact((struct extent){side, side});
    op_bound(op, &range);
    return range.min[0] != side || range.min[1] != side || range.max[0] != side ||
           range.max[1] != side;
}

/* For an op that was read with no known size. Some change only a small image, and some only a large
 * one. A range of sizes would not do as the input, since it hides any result within it. */
static bool may_resize(const struct op *op)
{
    return may_change(op, 1) || may_change(op, 1 << 20);
}

/* In each round, any of the ops that may resize could be the next. */
static void bound_order(const void *arguments, struct size_range *range)
{
    const struct op_list *ops = &((const struct arguments *)arguments)->nest.ops;
    const struct op *resizing[MAX_OPS];
    int count = 0;
    for (int i = 0; i < ops->count; i++)
        if (may_resize(&ops->op[i]))
            resizing[count++] = &ops->op[i];
    for (int round = 0; round < count; round++) {
        const struct size_range before = *range;
        op_bound(resizing[0], range);
        for (int i = 1; i < count; i++) {
            struct size_range next = before;
            op_bound(resizing[i], &next);
            size_range_join(range, &next);
        }
    }
}

/* No op can count on the size of its input. The result has one size if its bounds meet. */
static int prepare_order(void *arguments, struct chain *chain, struct prong_error *err)
{
    struct arguments *args = arguments;
    const struct node *list = args->nest.node;
    if (check_transforms(list, err) < 0)
        return -1;
    if (chain->normalizes)
        return fail_at(list, err,
                       "cannot follow normalize, after which the order is fixed; move it before");
    const struct chain before = *chain;
    chain->is_nested = chain->is_random = true;
    for (const struct node *item = list->first; item; item = item->next) {
        chain->size = (struct extent){0};
        if (op_list_add(&args->nest.ops, item, chain, err) < 0)
            return -1;
        if (chain->channels != before.channels)
            return fail_at(item, err,
                           "changes the number of channels that the other ops get; move it out of "
                           "random_order");
    }
    chain->is_nested = before.is_nested;
    struct size_range range = {.min = {1, 1}, .max = {INT32_MAX, INT32_MAX}};
    size_range_any_shape(&range);
    if (before.size.width)
        range = size_range_exact(before.size);
    bound_order(args, &range);
    bool is_fixed = range.min[0] == range.max[0] && range.min[1] == range.max[1];
    chain->size =
        is_fixed ? (struct extent){(int)range.max[0], (int)range.max[1]} : (struct extent){0};
    return 0;
}

static int draw_order(const void *arguments, struct random *random, struct steps *steps,
                      struct prong_error *err)
{
    const struct op_list *ops = &((const struct arguments *)arguments)->nest.ops;
    int order[MAX_OPS];
    random_permutation(random, order, ops->count);
    for (int i = 0; i < ops->count; i++)
        if (op_draw(&ops->op[order[i]], random, steps, err) < 0)
            return -1;
    return 0;
}

const struct op_type op_compose = {OP("compose", 0, compose_fields, always), .nests = true,
                                   .prepare = prepare_all, .bound = bound_all, .draw = draw_all};
const struct op_type op_random_apply = {OP("random_apply", 0, apply_fields, sometimes),
                                        .nests = true, .prepare = prepare_all, .bound = bound_all,
                                        .draw = draw_all};
const struct op_type op_random_choice = {OP("random_choice", 0, choice_fields, always),
                                         .nests = true, .prepare = prepare_choice,
                                         .bound = bound_choice, .draw = draw_choice};
const struct op_type op_random_order = {OP("random_order", 0, compose_fields, always),
                                        .nests = true, .prepare = prepare_order,
                                        .bound = bound_order, .draw = draw_order};
