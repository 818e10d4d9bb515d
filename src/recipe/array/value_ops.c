/* The ops that change each value on its own. */
#include "src/pixel/array/arithmetic.h"
#include "src/recipe/array/op.h"

#include <float.h>
#include <math.h>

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

static void round_to_float16(struct numbers *values)
{
    for (int i = 0; i < values->count; i++) {
        float rounded = float_of_float16(float16_bits((float)values->value[i]));
        if (isfinite(rounded))
            values->value[i] = rounded;
    }
}

void array_recipe_set_types(struct array_recipe *recipe, enum element_type type, enum dtype dtype)
{
    double largest = dtype == DTYPE_FLOAT16    ? float_of_float16(0x7BFF)
                     : dtype == DTYPE_BFLOAT16 ? float_of_bits(0x7F7F0000)
                                               : FLT_MAX;
    for (const struct array_op *op = recipe->op; op < recipe->op + recipe->count; op++) {
        if (op->type->draw != draw_nan_to_num)
            continue;
        struct array_arguments *args = op->arguments;
        args->posinf = args->posinf == FLT_MAX ? largest : args->posinf;
        args->neginf = args->neginf == -FLT_MAX ? -largest : args->neginf;
        if (type == ELEMENT_FLOAT16 && op == recipe->computes)
            round_to_float16(&args->fill_values);
    }
}

static bool are_within_one(struct channel_values values)
{
    for (int c = 0; c < values.count; c++)
        if (fabsf(values.value[c]) > 1)
            return false;
    return true;
}

int array_recipe_check_scale(const struct array_recipe *recipe, enum element_type type,
                             struct prong_error *err)
{
    const struct array_op *op = recipe->op, *end = op + recipe->count;
    for (; type == ELEMENT_UINT8 && op < end; op++) {
        const struct array_arguments *args = op->arguments;
        bool normalizes = op->type->draw == draw_normalize;
        bool fits_fractions =
            normalizes
                ? are_within_one(args->first.values) && are_within_one(args->second.values)
                : op->type->draw == draw_noise && args->range.value[args->range.count - 1] < 1;
        if (fits_fractions)
            return fail_at(op->node, err,
                           "these numbers fit values from 0 to 1, but the uint8 samples take the "
                           "float path, which does not divide by 255; put 'gain: {factor: 1/255}' "
                           "before it, or a factor of 1 to accept that");
        if (normalizes || op->type->draw == draw_gain || op->type->draw == draw_log1p)
            break;
    }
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
