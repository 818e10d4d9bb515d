/* The ops that change the size: crops, pads and resizes. */
#include "src/recipe/array/foreground.h"
#include "src/recipe/array/op.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#define PADDING_FIELDS(is_required)                                                                \
    ARRAY_NODE_FIELD("padding", padding, is_required), ARRAY_NODE_FIELD("fill", fill_node, false), \
    {                                                                                              \
        .name = "padding_mode", .type = FIELD_CHOICE, .offset = ARRAY_ARGUMENT(padding_mode),      \
        .choices = padding_mode_names                                                              \
    }

#define RESIZE_FIELDS                                                                   \
    {.name = "interpolation",                                                           \
     .type = FIELD_CHOICE,                                                              \
     .offset = ARRAY_ARGUMENT(filter),                                                  \
     .choices = array_filter_names},                                                    \
    {                                                                                   \
        .name = "antialias", .type = FIELD_BOOLEAN, .offset = ARRAY_ARGUMENT(antialias) \
    }

static const struct field pad_fields[] = {PADDING_FIELDS(true), {0}};
static const struct field center_fields[] = {ARRAY_SIZE_FIELD(true), {0}};
static const struct field crop_fields[] = {
    ARRAY_SIZE_FIELD(true),
    PADDING_FIELDS(false),
    {.name = "pad_if_needed", .type = FIELD_BOOLEAN, .offset = ARRAY_ARGUMENT(pad_if_needed)},
    {0},
};
static const struct field foreground_fields[] = {
    ARRAY_SIZE_FIELD(true),
    CHANCE_FIELD(struct array_arguments),
    {.name = "ignore", .type = FIELD_INTEGER, .offset = ARRAY_ARGUMENT(ignore), .max = UINT16_MAX},
    PADDING_FIELDS(false),
    {.name = "pad_if_needed", .type = FIELD_BOOLEAN, .offset = ARRAY_ARGUMENT(pad_if_needed)},
    {0},
};
static const struct field resize_fields[] = {
    ARRAY_SIZE_FIELD(false),
    {.name = "max_size",
     .type = FIELD_INTEGER,
     .offset = ARRAY_ARGUMENT(max_size),
     .min = 1,
     .max = MAX_ARRAY_SIDE},
    RESIZE_FIELDS,
    {0},
};
static const struct field resized_crop_fields[] = {
    ARRAY_SIZE_FIELD(true),
    ARRAY_NODE_FIELD("scale", scale, false),
    ARRAY_NODE_FIELD("ratio", ratio, false),
    RESIZE_FIELDS,
    {0},
};

static int read_fill(struct array_arguments *args, struct prong_error *err)
{
    static const struct field fields[] = {
        ARRAY_NODE_FIELD("image", first.node, false),
        {.name = "mask",
         .type = FIELD_INTEGER,
         .offset = ARRAY_ARGUMENT(fill.mask),
         .max = UINT16_MAX},
        {.name = "target",
         .type = FIELD_NUMBER,
         .offset = ARRAY_ARGUMENT(fill.target),
         .min = -FLT_MAX,
         .max = FLT_MAX},
        {0},
    };
    if (!args->fill_node || args->fill_node->kind != NODE_MAP)
        args->first.node = args->fill_node;
    else if (fields_read(fields, args->fill_node, args, err) < 0)
        return -1;
    if (read_channel_values(args->first.node, NULL, &args->first.values, err) < 0)
        return -1;
    args->fill.image = args->first.values;
    return 0;
}

static int read_padding(struct array_op *op, struct attachments *files, struct prong_error *err)
{
    (void)files;
    struct array_arguments *args = op->arguments;
    struct field field = {.type = FIELD_INTEGER, .max = MAX_ARRAY_SIDE};
    field.min = args->padding_mode == PADDING_CONSTANT ? -field.max : 0;
    struct number_list list = {.count = 1};
    if (args->padding && read_number_list(&field, args->padding, &list, err) < 0)
        return -1;
    if (list.count == 5 || list.count > 2 * SPATIAL_AXES)
        return fail_at(args->padding, err,
                       "must be one width, [x, y], [left, top, right, bottom], or for a volume "
                       "[x, y, z] or [left, top, front, right, bottom, back]");
    args->side_count = list.count;
    for (int i = 0; i < list.count; i++)
        args->sides[i] = (int)list.value[i];
    return read_fill(args, err);
}

/* Pads by the op's own widths, and then on both sides by what `least` still lacks. */
static int add_pad(const struct array_arguments *args, struct array_draw *draw,
                   const struct array_shape *least, struct prong_error *err)
{
    struct array_shape shape = draw_shape(draw), padded = shape;
    int count = args->side_count, axes = count > SPATIAL_AXES ? count / 2 : count;
    if (axes == SPATIAL_AXES && !shape.has_depth)
        return fail_with(err, "padding is for three axes, and the sample has no depth; give one, "
                              "two or four widths");
    if (check_channel_values("fill", args->fill.image, shape, err) < 0)
        return -1;
    int start[ARRAY_AXES] = {0};
    bool changes = false;
    for (int axis = first_spatial_axis(shape); axis < ARRAY_AXES; axis++) {
        int side = AXIS_WIDTH - axis;
        bool is_named = count == 1 || side < axes;
        int before = is_named ? args->sides[side % count] : 0;
        int after = is_named ? args->sides[(side + axes) % count] : 0;
        int missing = least ? MAX(least->size[axis] - shape.size[axis] - before - after, 0) : 0;
        start[axis] = -before - missing;
        padded.size[axis] += before + after + 2 * missing;
        changes |= before || after || missing;
        if (padded.size[axis] < 1)
            return fail_with(err, "negative padding leaves nothing of a side of %d; cut less off",
                             shape.size[axis]);
    }
    if (!changes)
        return 0;
    struct array_step *step = draw_add_step(draw, ARRAY_STEP_CROP);
    step->shape = padded;
    memcpy(step->crop.start, start, sizeof start);
    step->crop.mode = args->padding_mode;
    step->crop.fill = args->fill;
    return 0;
}

static int draw_pad(const struct array_arguments *args, struct array_draw *draw,
                    struct prong_error *err)
{
    return add_pad(args, draw, NULL, err);
}

/* Cropping rounds half to even, as Python does. Padding puts the odd element at the end. */
static int draw_center_crop(const struct array_arguments *args, struct array_draw *draw,
                            struct prong_error *err)
{
    struct array_shape shape = draw_shape(draw);
    struct array_step *step = draw_add_step(draw, ARRAY_STEP_CROP);
    if (apply_size(&args->size, &step->shape, err) < 0)
        return -1;
    for (int axis = AXIS_DEPTH; axis < ARRAY_AXES; axis++) {
        int spare = shape.size[axis] - step->shape.size[axis];
        step->crop.start[axis] = spare < 0 ? spare / 2 : (int)rint(spare / 2.0);
    }
    return 0;
}

/* Pads as the op says, and gives the shape of its crop. */
static int pad_for_crop(const struct array_arguments *args, struct array_draw *draw,
                        struct array_shape *crop, struct prong_error *err)
{
    struct array_shape least = {.has_depth = draw_shape(draw).has_depth};
    if (apply_size(&args->size, &least, err) < 0 ||
        add_pad(args, draw, args->pad_if_needed ? &least : NULL, err) < 0)
        return -1;
    struct array_shape shape = *crop = draw_shape(draw);
    apply_size(&args->size, crop, err);
    char crop_text[ARRAY_SHAPE_TEXT], text[ARRAY_SHAPE_TEXT];
    for (int axis = AXIS_DEPTH; axis < ARRAY_AXES; axis++)
        if (crop->size[axis] > shape.size[axis])
            return fail_with(
                err,
                "a crop of %s does not fit in a sample of %s; add pad_if_needed: true, "
                "or resize first",
                array_shape_text(*crop, crop_text), array_shape_text(shape, text));
    return 0;
}

/* Places the crop around `object`, or within it where that is larger. NULL stands for the sample.
 */
static void add_random_crop(struct array_draw *draw, struct array_shape crop,
                            const struct array_box *object)
{
    struct array_shape shape = draw_shape(draw);
    struct array_step *step = draw_add_step(draw, ARRAY_STEP_CROP);
    step->shape = crop;
    for (int axis = first_spatial_axis(shape); axis < ARRAY_AXES; axis++) {
        int last = shape.size[axis] - crop.size[axis];
        if (!object) {
            step->crop.start[axis] = random_below(&draw->random, last + 1);
            continue;
        }
        int spare = crop.size[axis] - object->size[axis];
        int offset = random_below(&draw->random, MAX(abs(spare), 1));
        step->crop.start[axis] =
            CLAMP(object->start[axis] + (spare < 0 ? offset : -offset), 0, last);
    }
}

static int draw_random_crop(const struct array_arguments *args, struct array_draw *draw,
                            struct prong_error *err)
{
    struct array_shape crop;
    if (pad_for_crop(args, draw, &crop, err) < 0)
        return -1;
    add_random_crop(draw, crop, NULL);
    return 0;
}

static int draw_foreground_crop(const struct array_arguments *args, struct array_draw *draw,
                                struct prong_error *err)
{
    struct array_shape crop;
    struct array_box object;
    int found = 0;
    if (pad_for_crop(args, draw, &crop, err) < 0)
        return -1;
    struct array_shape searched = draw_shape(draw);
    searched.size[AXIS_CHANNEL] = 1;
    if (args->p > 0 && check_array_size("searches whole masks", searched, err) < 0)
        return -1;
    if (!draw->is_trial && draw_chance(draw, args->p)) {
        struct array_shape shape = draw->steps->shape = draw_shape(draw);
        if (!draw->mask)
            return fail_with(err, "needs a mask, and the sample has none");
        struct buffer *mask = draw->mask->read(draw->mask, draw->steps, err);
        if (!mask)
            return -1;
        found = foreground_draw(mask, shape.size, (int)args->ignore, &draw->random, &object, err);
    }
    add_random_crop(draw, crop, found > 0 ? &object : NULL);
    return MIN(found, 0);
}

static int read_resize(struct array_op *op, struct attachments *files, struct prong_error *err)
{
    (void)files;
    const struct array_arguments *args = op->arguments;
    if (args->size.count == 0 && args->max_size == 0)
        return fail_at(op->node, err, "the key 'size' is missing; add it");
    if (args->max_size && args->size.count > 1)
        return fail_at(op->node, err, "max_size needs a size of one number; remove one of them");
    if (args->max_size && (double)args->max_size <= args->size.value[0])
        return fail_at(op->node, err, "max_size must be greater than size");
    return 0;
}

/* To a short side of `size`, or less if the long one would pass `max_size`. It truncates as
 * torchvision does. */
static int scale_short_side(const struct array_arguments *args, struct array_shape *shape,
                            struct prong_error *err)
{
    int first = first_spatial_axis(*shape);
    double shortest = INFINITY, longest = 0, limit = (double)args->max_size;
    for (int axis = first; axis < ARRAY_AXES; axis++) {
        shortest = MIN(shortest, shape->size[axis]);
        longest = MAX(longest, shape->size[axis]);
    }
    double target = args->size.count ? args->size.value[0] : shortest;
    double scaled_longest = floor(target * longest / shortest);
    for (int axis = first; axis < ARRAY_AXES; axis++) {
        double side = floor(target * shape->size[axis] / shortest);
        if (args->size.count == 0 || (limit > 0 && scaled_longest > limit))
            side = floor(limit * side / scaled_longest);
        if (side < 1 || side > MAX_ARRAY_SIDE)
            return fail_with(err, "a side of %d would become %.0f; give every side in size",
                             shape->size[axis], side);
        shape->size[axis] = (int)side;
    }
    return 0;
}

static struct array_step *add_resize(const struct array_arguments *args, struct array_draw *draw)
{
    struct array_step *step = draw_add_step(draw, ARRAY_STEP_RESIZE);
    bool is_linear = args->filter >= ARRAY_BILINEAR, has_depth = step->shape.has_depth;
    step->resize.filter = !is_linear ? args->filter : has_depth ? ARRAY_TRILINEAR : ARRAY_BILINEAR;
    step->resize.antialias = args->antialias && is_linear && !has_depth;
    return step;
}

static int draw_resize(const struct array_arguments *args, struct array_draw *draw,
                       struct prong_error *err)
{
    struct array_shape *shape = &add_resize(args, draw)->shape;
    return args->size.count > 1 ? apply_size(&args->size, shape, err)
                                : scale_short_side(args, shape, err);
}

/* The images' op reads the size, scale and ratio, and makes the draws. */
static int read_resized_crop(struct array_op *op, struct attachments *files,
                             struct prong_error *err)
{
    (void)files;
    const struct op_type *type = &op_random_resized_crop;
    void *arguments = op->arguments->image_arguments = malloc(type->arguments_size);
    if (!arguments)
        return fail_memory(err);
    memcpy(arguments, type->defaults, type->arguments_size);
    if (fields_read(type->fields, op->node, arguments, err) < 0)
        return -1;
    struct chain chain = {0};
    if (type->prepare(arguments, &chain, err) == 0)
        return 0;
    node_add_location(op->node, err);
    return -1;
}

static int draw_resized_crop(const struct array_arguments *args, struct array_draw *draw,
                             struct prong_error *err)
{
    struct array_shape shape = draw_shape(draw);
    if (shape.has_depth)
        return fail_with(err, "is for 2-D samples; for a volume, use random_crop and resize");
    struct steps image_steps;
    image_steps.size = (struct extent){shape.size[AXIS_WIDTH], shape.size[AXIS_HEIGHT]};
    image_steps.channels = 1;
    image_steps.count = 0;
    if (op_random_resized_crop.draw(args->image_arguments, &draw->random, &image_steps, err) < 0)
        return -1;
    struct region region = image_steps.step[0].region;
    struct array_step *crop = draw_add_step(draw, ARRAY_STEP_CROP);
    crop->crop.start[AXIS_HEIGHT] = region.top;
    crop->crop.start[AXIS_WIDTH] = region.left;
    crop->shape.size[AXIS_HEIGHT] = region.height;
    crop->shape.size[AXIS_WIDTH] = region.width;
    return apply_size(&args->size, &add_resize(args, draw)->shape, err);
}

const struct array_op_type array_crop_ops[] = {
    {"center_crop", center_fields, .draw = draw_center_crop},
    {"random_crop", crop_fields, .is_random = true, .read = read_padding, .draw = draw_random_crop},
    {"random_foreground_crop",
     foreground_fields,
     {.p = 0.4, .ignore = -1},
     .is_own = true,
     .is_random = true,
     .draws_from_mask = true,
     .read = read_padding,
     .draw = draw_foreground_crop},
    {"pad", pad_fields, .read = read_padding, .draw = draw_pad},
    {"resize",
     resize_fields,
     {.filter = ARRAY_BILINEAR, .antialias = true},
     .read = read_resize,
     .draw = draw_resize},
    {"random_resized_crop",
     resized_crop_fields,
     {.filter = ARRAY_BILINEAR, .antialias = true},
     .is_random = true,
     .read = read_resized_crop,
     .draw = draw_resized_crop},
    {0},
};
