/* Whether a recipe can carry the targets that its dataset has. */
#include "src/recipe/recipe.h"

#include <string.h>

/* The value of an op's argument, or NULL if it takes none of that name. */
static const void *find_argument(const struct op *op, const char *name)
{
    for (const struct field *field = op->type->fields; field->name; field++)
        if (strcmp(field->name, name) == 0)
            return (const char *)op->arguments + field->offset;
    return NULL;
}

/* torchvision writes a plain `fill` into the mask too, where a colour would pass for a class. */
static int check_mask_fill(const struct op *op, struct prong_error *err)
{
    const struct numbers *fill = find_argument(op, "fill");
    const enum padding_mode *mode = find_argument(op, "padding_mode");
    if (!fill || op->has_mask_fill || (mode && *mode != PADDING_CONSTANT))
        return 0;
    for (int c = 0; c < fill->count; c++)
        if (fill->value[c] != 0)
            return fail_at(op->node, err,
                           "the image's fill is no class for the dataset's masks; give each its "
                           "own, as in 'fill: {image: %g, mask: 255}'",
                           fill->value[c]);
    return 0;
}

static int check_op(const struct op *op, struct target_kinds kinds, struct prong_error *err)
{
    const struct op_type *type = op->type;
    if (type->needs_boxes && !kinds.boxes)
        return fail_at(op->node, err,
                       "%s needs boxes, and the dataset has none; give dataset.annotations, or "
                       "remove it",
                       type->name);
    if (type->needs_keypoints && !kinds.keypoint_count)
        return fail_at(op->node, err, "%s needs keypoints, and the dataset has none; remove it",
                       type->name);
    if (type->check_targets && type->check_targets(op->arguments, kinds, err) < 0) {
        node_add_location(op->node, err);
        return -1;
    }
    if (!has_targets(kinds))
        return 0;
    const char *name = kinds.boxes ? "boxes" : "masks";
    if (type->classes & CLASS_GEOMETRY && type->classes & CLASS_TABLE)
        return fail_at(op->node, err,
                       "%s cannot carry the dataset's %s, as in torchvision; use random_affine and "
                       "colour ops in its place",
                       type->name, name);
    const enum padding_mode *mode = find_argument(op, "padding_mode");
    if (kinds.boxes && type->classes & CLASS_GEOMETRY && mode && *mode != PADDING_CONSTANT)
        return fail_at(op->node, err,
                       "padding_mode: %s repeats objects without their boxes, so it cannot carry "
                       "them; use constant",
                       padding_mode_names[*mode]);
    return kinds.mask && type->classes & CLASS_GEOMETRY ? check_mask_fill(op, err) : 0;
}

/* NOLINTNEXTLINE(misc-no-recursion): as deep as the job file */
static int check_ops(const struct op_list *list, struct target_kinds kinds, struct prong_error *err)
{
    for (const struct op *op = list->op; op < list->op + list->count; op++)
        if ((op->type->nests ? check_ops(&((const struct nest *)op->arguments)->ops, kinds, err)
                             : check_op(op, kinds, err)) < 0)
            return -1;
    return 0;
}

static int check_convolutions(const struct view_recipe *kind, struct prong_error *err)
{
    struct extent before = kind->result.pixel_size;
    for (const struct op *op = kind->ops.op; op < kind->ops.op + kind->ops.count; op++)
        if (op->type == &op_convolve &&
            (op->size.width != before.width || op->size.height != before.height))
            return fail_at(op->node, err,
                           "this convolution changes the image's size, which the dataset's targets "
                           "cannot follow; give it a stride of 1, and padding that keeps the size");
    return 0;
}

int recipe_check_targets(const struct recipe *recipe, struct target_kinds kinds,
                         struct prong_error *err)
{
    if (has_targets(kinds) && recipe->view_count > 1)
        return fail_at(recipe->views_node, err,
                       "a sample has one set of %s, so it cannot have several views; keep one",
                       kinds.boxes ? "boxes" : "masks");
    for (int k = 0; k < recipe->kind_count; k++)
        if (check_ops(&recipe->kind[k].ops, kinds, err) < 0 ||
            (has_targets(kinds) && check_convolutions(&recipe->kind[k], err) < 0))
            return -1;
    return 0;
}
