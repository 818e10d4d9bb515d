#include "src/base/text.h"
#include "src/recipe/array/op.h"
#include "src/recipe/conversion.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

static const struct field compose_fields[] = {ARRAY_NODE_FIELD("transforms", transforms, true),
                                              {0}};
static const struct field apply_fields[] = {
    ARRAY_NODE_FIELD("transforms", transforms, true), CHANCE_FIELD(struct array_arguments), {0}};

static const struct array_op_type containers[] = {
    {"random_apply", apply_fields, {.p = 0.5}}, {"compose", compose_fields, {.p = 1}}, {0}};

static const struct array_op_type *const families[] = {array_crop_ops, array_move_ops,
                                                       array_value_ops, containers};

static const struct array_op_type *find_type(const struct node *item)
{
    for (size_t i = 0; i < COUNT_OF(families); i++)
        for (const struct array_op_type *type = families[i]; type->name; type++)
            if (op_is_named(item, type->name))
                return type;
    return NULL;
}

/* NOLINTNEXTLINE(misc-no-recursion): as deep as the job file */
const struct node *array_recipe_own_item(const struct node *list)
{
    for (const struct node *item = list && list->kind == NODE_LIST ? list->first : NULL; item;
         item = item->next) {
        const struct array_op_type *type = find_type(item);
        if (type && type->is_own)
            return item;
        if (!type || type->draw || !item->first || item->first->kind != NODE_MAP)
            continue;
        const struct node *nested = array_recipe_own_item(node_find(item->first, "transforms"));
        if (nested)
            return nested;
    }
    return NULL;
}

static int refuse_op(const struct node *item, struct prong_error *err)
{
    static const char *const image_ops[] = {
        "views",
#define OP_ROW(name) #name,
#include "src/recipe/op_table.h"
#undef OP_ROW
    };
    const char *name = op_item_name(item), *names[2 * MAX_ARRAY_OPS] = {NULL};
    if (!name)
        return fail_at(
            item, err,
            "write each op as '- name: {argument: value}', or indent its arguments under "
            "its name");
    char help[1024] = "";
    size_t count = 0;
    for (size_t i = 0; i < COUNT_OF(families); i++)
        for (const struct array_op_type *type = families[i]; type->name; type++) {
            text_append(help, sizeof help, "%s%s", count ? ", " : "", type->name);
            names[count++] = type->name;
        }
    for (size_t i = 0; i < COUNT_OF(image_ops); i++)
        if (op_is_named(item, image_ops[i]))
            return fail_at(item, err,
                           "%s needs uint8 images of one or three channels, and these samples take "
                           "the float path; remove it. The ops there are: %s",
                           name, help);
    return fail_at(item, err, "unknown op '%s'; %s", name,
                   text_suggest(help, sizeof help, name, names));
}

/* Accepts the conversions that change no value, since the result is a float32 tensor anyway. */
static int check_conversion(const struct node *item, struct prong_error *err)
{
    struct chain chain = {.normalizes = true}, unscaled = {0};
    if (conversion_add(item, &chain, err) < 0)
        return -1;
    struct prong_error ignored;
    bool scales = chain.to_floats && conversion_add(item, &unscaled, &ignored) == 0;
    if (!scales && (!chain.to_floats || chain.float_dtype == DTYPE_FLOAT32))
        return 0;
    return fail_at(
        item, err,
        "%s may scale or round values, and the float path keeps them as they are; remove "
        "it, and scale with gain or normalize, or set output.dtype",
        op_item_name(item));
}

/* The class of the padding so far, which is no foreground. */
static int64_t last_mask_fill(const struct array_recipe *recipe)
{
    for (int i = recipe->count - 1; i >= 0; i--)
        if (recipe->op[i].arguments->fill.mask)
            return recipe->op[i].arguments->fill.mask;
    return 0;
}

static int add_op(struct array_recipe *recipe, const struct node *item, struct attachments *files,
                  struct prong_error *err)
{
    const struct array_op_type *type = find_type(item);
    if (!type)
        return refuse_op(item, err);
    if (recipe->count == MAX_ARRAY_OPS)
        return fail_at(item, err, "a recipe may hold %d ops", MAX_ARRAY_OPS);
    struct array_arguments *args = malloc(sizeof *args);
    if (!args)
        return fail_memory(err);
    *args = type->defaults;
    struct array_op *op = &recipe->op[recipe->count++];
    *op = (struct array_op){type, type->name, item->kind == NODE_SCALAR ? item : item->first, args};
    if (op_read_arguments(type->fields, item, args, err) < 0 ||
        (type->read && type->read(op, files, err) < 0))
        return -1;
    if (args->ignore < 0)
        args->ignore = last_mask_fill(recipe);
    recipe->is_random |= type->is_random || (args->p > 0 && args->p < 1) || args->range.count > 1;
    recipe->draws_from_mask |= type->draws_from_mask;
    if (!recipe->computes && (type->computes || args->filter >= ARRAY_BILINEAR))
        recipe->computes = op;
    return 0;
}

/* NOLINTNEXTLINE(misc-no-recursion): each level adds an op, and those are bounded */
static int add_ops(struct array_recipe *recipe, const struct node *list, struct attachments *files,
                   struct prong_error *err)
{
    if (list->kind != NODE_LIST)
        return fail_at(list, err, "must be a list of ops, such as '[center_crop: {size: 224}]'");
    for (const struct node *item = list->first; item; item = item->next) {
        int index = recipe->count;
        if (is_conversion(item) ? check_conversion(item, err) : add_op(recipe, item, files, err))
            return -1;
        if (index == recipe->count || recipe->op[index].type->draw)
            continue;
        if (add_ops(recipe, recipe->op[index].arguments->transforms, files, err) < 0)
            return -1;
        recipe->op[index].nested = recipe->count - index - 1;
    }
    return 0;
}

int array_recipe_read(struct array_recipe *recipe, const struct node *list,
                      struct attachments *files, struct prong_error *err)
{
    *recipe = (struct array_recipe){.list = list};
    return add_ops(recipe, list, files, err);
}

void array_recipe_free(struct array_recipe *recipe)
{
    for (int i = 0; i < recipe->count; i++) {
        struct array_arguments *args = recipe->op[i].arguments;
        free(args->first.values.value);
        free(args->second.values.value);
        free(args->image_arguments);
        free(args);
    }
    *recipe = (struct array_recipe){0};
}

/* A larger array is a slip in a size, and its indices would pass 32 bits. */
static const double max_values = 4294967296.0;

/* The product of any four sides fits in no integer. */
static double count_values(struct array_shape shape)
{
    double values = 1;
    for (int axis = 0; axis < ARRAY_AXES; axis++)
        values *= shape.size[axis];
    return values;
}

static bool has_valid_sides(struct array_shape shape)
{
    int longest = 0;
    for (int axis = 0; axis < ARRAY_AXES; axis++)
        longest = MAX(longest, shape.size[axis]);
    return longest <= MAX_ARRAY_SIDE;
}

int check_array_size(const char *subject, struct array_shape shape, struct prong_error *err)
{
    char text[ARRAY_SHAPE_TEXT];
    if (count_values(shape) <= max_values && has_valid_sides(shape))
        return 0;
    return fail_with(err,
                     "%s of %s; keep each within %.0f values, and each side within %d, as by "
                     "cropping first",
                     subject, array_shape_text(shape, text), max_values, MAX_ARRAY_SIDE);
}

/* An op may leave a sample too large if it found it so, since a crop may follow. */
static int check_growth(struct array_shape before, struct array_shape after,
                        struct prong_error *err)
{
    return count_values(after) > count_values(before) || !has_valid_sides(after)
               ? check_array_size("gives samples", after, err)
               : 0;
}

static int draw_op(const struct array_op *op, struct array_draw *draw, struct prong_error *err)
{
    struct array_shape before = draw_shape(draw);
    if (op->type->draw(op->arguments, draw, err) == 0 &&
        check_growth(before, draw_shape(draw), err) == 0)
        return 0;
    node_add_location(op->node, err);
    return -1;
}

/* The shapes that the ops so far can give. */
struct shapes {
    int count;
    struct array_shape shape[16];
};

static int add_shape(struct shapes *shapes, struct array_shape shape, const struct array_op *op,
                     struct prong_error *err)
{
    for (int i = 0; i < shapes->count; i++)
        if (array_shapes_equal(shapes->shape[i], shape))
            return 0;
    if (shapes->count == (int)COUNT_OF(shapes->shape))
        return fail_at(op->node, err, "the ops up to here can give over %d shapes; crop before it",
                       shapes->count);
    shapes->shape[shapes->count++] = shape;
    return 0;
}

/* NOLINTNEXTLINE(misc-no-recursion): each level takes an op, and those are bounded */
static int try_ops(const struct array_op *op, int count, struct shapes *shapes,
                   struct prong_error *err)
{
    for (const struct array_op *end = op + count; op < end; op += 1 + op->nested) {
        struct shapes before = *shapes;
        if (!op->type->draw) {
            if (try_ops(op + 1, op->nested, shapes, err) < 0)
                return -1;
            for (int i = 0; op->arguments->p < 1 && i < before.count; i++)
                if (add_shape(shapes, before.shape[i], op, err) < 0)
                    return -1;
            continue;
        }
        shapes->count = 0;
        for (int i = 0; i < 2 * before.count; i++) {
            struct array_steps steps = {.input = before.shape[i / 2]};
            struct array_draw draw = {.steps = &steps, .is_trial = true, .choice = i % 2};
            if (draw_op(op, &draw, err) < 0 || add_shape(shapes, draw_shape(&draw), op, err) < 0)
                return -1;
        }
    }
    return 0;
}

static int check_uint8(const struct array_recipe *recipe, enum element_type type,
                       struct prong_error *err)
{
    static const char advice[] = "set output.dtype to float32, float16 or bfloat16";
    if (type != ELEMENT_UINT8)
        return fail_at(recipe->list, err, "the samples are %s, which does not fit in uint8; %s",
                       element_names[type], advice);
    if (recipe->computes)
        return fail_at(recipe->computes->node, err, "its results do not fit in uint8; %s", advice);
    for (const struct array_op *op = recipe->op; op < recipe->op + recipe->count; op++) {
        struct array_fill fill = op->arguments->fill;
        for (int c = 0; c <= fill.image.count; c++) {
            double value = c < fill.image.count ? fill.image.value[c] : fill.target;
            if (value < 0 || value > UINT8_MAX || value != floor(value))
                return fail_at(op->node, err, "the fill %g does not fit in uint8; %s", value,
                               advice);
        }
    }
    return 0;
}

int array_recipe_check(const struct array_recipe *recipe, struct array_contents contents,
                       struct array_shape *result, struct prong_error *err)
{
    if (contents.dtype == DTYPE_UINT8 && check_uint8(recipe, contents.type, err) < 0)
        return -1;
    for (const struct array_op *op = recipe->op; op < recipe->op + recipe->count; op++)
        if (op->type->draws_from_mask && !contents.has_mask)
            return fail_at(op->node, err,
                           "needs a mask, and the dataset has none; set dataset.masks or "
                           "dataset.label_field, or use random_crop");
    struct shapes shapes = {1, {contents.shape}};
    if (try_ops(recipe->op, recipe->count, &shapes, err) < 0)
        return -1;
    char first[ARRAY_SHAPE_TEXT], second[ARRAY_SHAPE_TEXT];
    if (shapes.count > 1)
        return fail_at(
            recipe->list, err,
            "may give samples of %s or of %s, and a batch needs one shape; crop or resize "
            "after the op that chooses, or make the sides equal before a random turn",
            array_shape_text(shapes.shape[0], first), array_shape_text(shapes.shape[1], second));
    *result = shapes.shape[0];
    if (check_array_size("gives samples", *result, err) == 0)
        return 0;
    node_add_location(recipe->list, err);
    return -1;
}

/* As for images, each op of the list has its own stream, which the ops inside it share. */
int array_recipe_draw(const struct array_recipe *recipe, struct sample_key key,
                      struct array_shape shape, struct array_mask_reader *mask,
                      struct array_steps *steps, struct prong_error *err)
{
    struct array_draw draw = {.steps = steps, .mask = mask};
    steps->input = shape;
    steps->count = 0;
    uint32_t stream = 0;
    for (int i = 0, next_stream_at = 0; i < recipe->count; i++) {
        const struct array_op *op = &recipe->op[i];
        if (i == next_stream_at) {
            draw.random = (struct random){.key = key, .stream = stream++};
            next_stream_at += 1 + op->nested;
        }
        if (op->type->draw && draw_op(op, &draw, err) < 0)
            return -1;
        if (!op->type->draw && !draw_chance(&draw, op->arguments->p))
            i += op->nested;
    }
    steps->shape = draw_shape(&draw);
    return 0;
}
