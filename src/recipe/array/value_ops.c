/* The ops that change each value on its own. */
#include "src/recipe/array/op.h"

#include <float.h>

#define FLOAT_FIELD(key, member)                                                                \
    {                                                                                           \
        .name = (key), .type = FIELD_NUMBER, .offset = ARRAY_ARGUMENT(member), .min = -FLT_MAX, \
        .max = FLT_MAX                                                                          \
    }

/* One value, or [least, most] to draw it from. */
#define RANGE_FIELD(key, least, is_required)                                                   \
    {                                                                                          \
        .name = (key), .type = FIELD_NUMBERS, .offset = ARRAY_ARGUMENT(range), .min = (least), \
        .max = FLT_MAX, .counts = COUNTS(1, 2, 2), .required = (is_required)                   \
    }

static const struct field no_fields[] = {{0}};
static const struct field clip_fields[] = {
    ARRAY_NODE_FIELD("min", first.node, false), ARRAY_NODE_FIELD("max", second.node, false), {0}};
static const struct field normalize_fields[] = {
    ARRAY_NODE_FIELD("mean", first.node, true), ARRAY_NODE_FIELD("std", second.node, true), {0}};
static const struct field gain_fields[] = {
    RANGE_FIELD("factor", -FLT_MAX, true), CHANCE_FIELD(struct array_arguments), {0}};
static const struct field noise_fields[] = {
    FLOAT_FIELD("mean", mean),
    RANGE_FIELD("sigma", 0, false),
    {.name = "clip", .type = FIELD_BOOLEAN, .offset = ARRAY_ARGUMENT(clips)},
    CHANCE_FIELD(struct array_arguments),
    {0},
};
static const struct field nan_fields[] = {
    ARRAY_NODE_FIELD("nan", first.node, false),
    FLOAT_FIELD("posinf", posinf),
    FLOAT_FIELD("neginf", neginf),
    {.name = "fill_values",
     .type = FIELD_NUMBERS,
     .offset = ARRAY_ARGUMENT(fill_values),
     .min = -DBL_MAX,
     .max = DBL_MAX,
     .counts = COUNTS(1, 2, 3) | COUNTS(4, 4, 4)},
    {0},
};

static int read_values(struct array_op *op, struct attachments *files, struct prong_error *err)
{
    struct array_arguments *args = op->arguments;
    if (read_channel_values(args->first.node, files, &args->first.values, err) < 0)
        return -1;
    return read_channel_values(args->second.node, files, &args->second.values, err);
}

static int check_values(const struct array_arguments *args, const struct array_draw *draw,
                        struct prong_error *err)
{
    const struct values_argument *both[] = {&args->first, &args->second};
    for (size_t i = 0; i < COUNT_OF(both); i++)
        if (both[i]->node &&
            check_channel_values(both[i]->node->key, both[i]->values, draw_shape(draw), err) < 0)
            return -1;
    return 0;
}

static int read_clip(struct array_op *op, struct attachments *files, struct prong_error *err)
{
    if (read_values(op, files, err) < 0)
        return -1;
    struct channel_values min = op->arguments->first.values, max = op->arguments->second.values;
    if (!min.count && !max.count)
        return fail_at(op->node, err, "has no limit; give min, max or both");
    bool are_paired = min.count == max.count || MIN(min.count, max.count) == 1;
    for (int c = 0; are_paired && c < MAX(min.count, max.count); c++)
        if (channel_value(min, c) > channel_value(max, c))
            return fail_at(op->node, err, "min is %g, which is above max, %g; swap them",
                           channel_value(min, c), channel_value(max, c));
    return 0;
}

static int draw_clip(const struct array_arguments *args, struct array_draw *draw,
                     struct prong_error *err)
{
    struct array_step *step = draw_add_step(draw, ARRAY_STEP_CLIP);
    step->clip.min = args->first.values;
    step->clip.max = args->second.values;
    return check_values(args, draw, err);
}

static int read_normalize(struct array_op *op, struct attachments *files, struct prong_error *err)
{
    if (read_values(op, files, err) < 0)
        return -1;
    const struct values_argument *std = &op->arguments->second;
    for (int c = 0; c < std->values.count; c++)
        if (std->values.value[c] <= 0)
            return fail_at(std->node, err,
                           "is %g for the channel %d, and must be above 0; give 1 for a constant "
                           "channel",
                           std->values.value[c], c);
    return 0;
}

static int draw_normalize(const struct array_arguments *args, struct array_draw *draw,
                          struct prong_error *err)
{
    struct array_step *step = draw_add_step(draw, ARRAY_STEP_NORMALIZE);
    step->normalize.mean = args->first.values;
    step->normalize.std = args->second.values;
    return check_values(args, draw, err);
}

static int draw_nan_to_num(const struct array_arguments *args, struct array_draw *draw,
                           struct prong_error *err)
{
    struct array_step *step = draw_add_step(draw, ARRAY_STEP_NAN_TO_NUM);
    step->nan_to_num.nan = args->first.values;
    step->nan_to_num.posinf = (float)args->posinf;
    step->nan_to_num.neginf = (float)args->neginf;
    step->nan_to_num.fill_values = &args->fill_values;
    return check_values(args, draw, err);
}

static int draw_log1p(const struct array_arguments *args, struct array_draw *draw,
                      struct prong_error *err)
{
    (void)args;
    (void)err;
    draw_add_step(draw, ARRAY_STEP_LOG1P);
    return 0;
}

static int read_range(struct array_op *op, struct attachments *files, struct prong_error *err)
{
    (void)files;
    if (check_range("a range", &op->arguments->range, err) == 0)
        return 0;
    node_add_location(op->node, err);
    return -1;
}

/* What is fixed takes no draw, so noise gets the seed that it would get on an image. */
static bool applies(const struct array_arguments *args, struct array_draw *draw)
{
    return args->p == 1 || draw_chance(draw, args->p);
}

static float draw_from_range(const struct array_arguments *args, struct array_draw *draw)
{
    const struct numbers *range = &args->range;
    return (float)(range->count == 1 ? range->value[0] : draw_within(&draw->random, range));
}

static int draw_gain(const struct array_arguments *args, struct array_draw *draw,
                     struct prong_error *err)
{
    (void)err;
    if (applies(args, draw))
        draw_add_step(draw, ARRAY_STEP_GAIN)->gain = draw_from_range(args, draw);
    return 0;
}

static int draw_noise(const struct array_arguments *args, struct array_draw *draw,
                      struct prong_error *err)
{
    (void)err;
    if (!applies(args, draw))
        return 0;
    struct array_step *step = draw_add_step(draw, ARRAY_STEP_NOISE);
    step->noise.mean = (float)args->mean;
    step->noise.sigma = draw_from_range(args, draw);
    step->noise.seed = random_seed(&draw->random);
    step->noise.clips = args->clips;
    return 0;
}

const struct array_op_type array_value_ops[] = {
    {"clip", clip_fields, .is_own = true, .computes = true, .read = read_clip, .draw = draw_clip},
    {"log1p", no_fields, .is_own = true, .computes = true, .draw = draw_log1p},
    {"gain",
     gain_fields,
     {.p = 1},
     .is_own = true,
     .computes = true,
     .read = read_range,
     .draw = draw_gain},
    {"gaussian_noise",
     noise_fields,
     {.p = 1, .range = {1, {0.1}}},
     .computes = true,
     .is_random = true,
     .read = read_range,
     .draw = draw_noise},
    {"nan_to_num",
     nan_fields,
     {.posinf = FLT_MAX, .neginf = -FLT_MAX},
     .is_own = true,
     .computes = true,
     .read = read_values,
     .draw = draw_nan_to_num},
    {"normalize", normalize_fields, .computes = true, .read = read_normalize,
     .draw = draw_normalize},
    {0},
};
