/* The ops that rearrange a sample: channel selection, flips, quarter turns and rolls. */
#include "src/config/tuple.h"
#include "src/recipe/array/op.h"

#include <math.h>

static const struct field select_fields[] = {ARRAY_NODE_FIELD("channels", first.node, true), {0}};
static const struct field flip_fields[] = {CHANCE_FIELD(struct array_arguments), {0}};
static const struct field rot90_fields[] = {
    {.name = "k", .type = FIELD_INTEGER, .offset = ARRAY_ARGUMENT(turns), .min = -3, .max = 3},
    ARRAY_NODE_FIELD("axes", axes, false),
    {0},
};
static const struct field random_rot90_fields[] = {
    CHANCE_FIELD(struct array_arguments), ARRAY_NODE_FIELD("axes", axes, false), {0}};
static const struct field roll_fields[] = {
    {.name = "shifts",
     .type = FIELD_INTEGERS,
     .offset = ARRAY_ARGUMENT(shifts),
     .min = -MAX_ARRAY_SIDE,
     .max = MAX_ARRAY_SIDE,
     .counts = COUNTS(1, 2, 3),
     .required = true},
    ARRAY_NODE_FIELD("axes", axes, false),
    {0},
};
static const struct field random_roll_fields[] = {
    CHANCE_FIELD(struct array_arguments), ARRAY_NODE_FIELD("axes", axes, false), {0}};

static int read_channels(struct array_op *op, struct attachments *files, struct prong_error *err)
{
    (void)files;
    struct values_argument *channels = &op->arguments->first;
    if (read_channel_values(channels->node, NULL, &channels->values, err) < 0)
        return -1;
    for (int i = 0; i < channels->values.count; i++) {
        float channel = channels->values.value[i];
        if (channel < 0 || channel >= MAX_ARRAY_CHANNELS || channel != floorf(channel))
            return fail_at(channels->node, err, "must be whole numbers from 0 to %d, not %g",
                           MAX_ARRAY_CHANNELS - 1, channel);
    }
    return 0;
}

static int draw_channels(const struct array_arguments *args, struct array_draw *draw,
                         struct prong_error *err)
{
    struct array_step *step = draw_add_step(draw, ARRAY_STEP_SELECT_CHANNELS);
    int *channels = &step->shape.size[AXIS_CHANNEL];
    step->channels = args->first.values;
    for (int i = 0; i < step->channels.count; i++)
        if ((int)step->channels.value[i] >= *channels)
            return fail_with(
                err,
                "names the channel %d, and the sample has %d here, which count from 0; "
                "correct it, or check dataset.axes",
                (int)step->channels.value[i], *channels);
    *channels = step->channels.count;
    return 0;
}

static int read_axes(struct array_arguments *args, struct prong_error *err)
{
    static const char *const names[] = {"depth", "height", "width", NULL};
    static const struct field field = {.type = FIELD_CHOICE, .choices = names};
    if (!args->axes)
        return 0;
    if (check_tuple_value(args->axes, err) < 0)
        return -1;
    bool is_list = args->axes->kind == NODE_LIST, is_named[SPATIAL_AXES] = {0};
    const struct node *item = is_list ? args->axes->first : args->axes;
    for (args->axis_count = 0; item; item = is_list ? item->next : NULL) {
        int index;
        if (field_read(&field, item, &index, err) < 0)
            return -1;
        if (is_named[index])
            return fail_at(item, err, "names the %s again; list each axis once", names[index]);
        is_named[index] = true;
        args->axis[args->axis_count++] = AXIS_DEPTH + index;
    }
    return args->axis_count ? 0 : fail_at(args->axes, err, "is empty; name an axis, such as width");
}

static int check_axes(const struct array_arguments *args, const struct array_draw *draw,
                      struct prong_error *err)
{
    for (int i = 0; i < args->axis_count; i++)
        if (args->axis[i] == AXIS_DEPTH && !draw_shape(draw).has_depth)
            return fail_with(err, "works along the depth, and the sample has none; remove it, or "
                                  "name a depth in dataset.axes");
    return 0;
}

static int draw_flip(const struct array_arguments *args, struct array_draw *draw,
                     struct prong_error *err)
{
    if (draw_chance(draw, args->p))
        draw_add_step(draw, ARRAY_STEP_FLIP)->flipped = args->axis[0];
    return check_axes(args, draw, err);
}

static int read_rot90(struct array_op *op, struct attachments *files, struct prong_error *err)
{
    (void)files;
    if (read_axes(op->arguments, err) < 0)
        return -1;
    return op->arguments->axis_count == 2
               ? 0
               : fail_at(op->arguments->axes, err, "must be two axes, such as [height, width]");
}

static int add_rot90(const struct array_arguments *args, struct array_draw *draw, int turns,
                     struct prong_error *err)
{
    if (check_axes(args, draw, err) < 0)
        return -1;
    if (turns == 0)
        return 0;
    struct array_shape shape = draw_shape(draw);
    struct array_step *step = draw_add_step(draw, ARRAY_STEP_ROT90);
    step->rot90.turns = turns;
    for (int i = 0; i < 2; i++) {
        step->rot90.axis[i] = args->axis[i];
        step->shape.size[args->axis[i]] = shape.size[args->axis[(i + turns) % 2]];
    }
    return 0;
}

static int draw_rot90(const struct array_arguments *args, struct array_draw *draw,
                      struct prong_error *err)
{
    return add_rot90(args, draw, (int)(args->turns + 4) % 4, err);
}

static int draw_random_rot90(const struct array_arguments *args, struct array_draw *draw,
                             struct prong_error *err)
{
    int turns = 0;
    if (draw_chance(draw, args->p))
        turns = draw->is_trial ? draw->choice : random_below(&draw->random, 4);
    return add_rot90(args, draw, turns, err);
}

/* Without `axes`, the shifts are those of the last axes. */
static int read_roll(struct array_op *op, struct attachments *files, struct prong_error *err)
{
    (void)files;
    struct array_arguments *args = op->arguments;
    args->axis_count = MAX(args->shifts.count, 1);
    for (int i = 0; i < args->axis_count; i++)
        args->axis[i] = ARRAY_AXES - args->axis_count + i;
    if (read_axes(args, err) < 0)
        return -1;
    if (args->shifts.count > 1 && args->shifts.count != args->axis_count)
        return fail_at(op->node, err, "has %d shifts for %d axes; give one for each",
                       args->shifts.count, args->axis_count);
    return 0;
}

static int draw_roll(const struct array_arguments *args, struct array_draw *draw,
                     struct prong_error *err)
{
    if (check_axes(args, draw, err) < 0)
        return -1;
    if (!args->shifts.count && !draw_chance(draw, args->p))
        return 0;
    struct array_step *step = draw_add_step(draw, ARRAY_STEP_ROLL);
    for (int i = 0; i < args->axis_count; i++)
        step->shift[args->axis[i]] =
            args->shifts.count ? (int)numbers_at(&args->shifts, i)
                               : random_below(&draw->random, step->shape.size[args->axis[i]]);
    return 0;
}

#define FLIP(flipped) {.p = 0.5, .axis_count = 1, .axis = {flipped}}, .draw = draw_flip
#define IN_PLANE .axis_count = 2, .axis = {AXIS_HEIGHT, AXIS_WIDTH}

const struct array_op_type array_move_ops[] = {
    {"select_channels", select_fields, .is_own = true, .read = read_channels,
     .draw = draw_channels},
    {"random_horizontal_flip", flip_fields, FLIP(AXIS_WIDTH)},
    {"random_vertical_flip", flip_fields, FLIP(AXIS_HEIGHT)},
    {"random_depth_flip", flip_fields, FLIP(AXIS_DEPTH), .is_own = true},
    {"rot90",
     rot90_fields,
     {.turns = 1, IN_PLANE},
     .is_own = true,
     .read = read_rot90,
     .draw = draw_rot90},
    {"random_rot90",
     random_rot90_fields,
     {.p = 1, IN_PLANE},
     .is_own = true,
     .is_random = true,
     .read = read_rot90,
     .draw = draw_random_rot90},
    {"roll", roll_fields, .is_own = true, .read = read_roll, .draw = draw_roll},
    {"random_roll",
     random_roll_fields,
     {.p = 1},
     .is_own = true,
     .is_random = true,
     .read = read_roll,
     .draw = draw_roll},
    {0},
};
