#include "src/recipe/array/plan.h"

#include <limits.h>
#include <math.h>
#include <string.h>

struct compiler {
    struct array_plan *plan;
    enum array_role role;
    struct array_pass pass; /* the gather that is being built */
    bool has_noise;
    struct prong_error *err;
};

/* Adds zeros, and may move the other words. */
static union array_word *add_words(struct compiler *compiler, size_t count, uint32_t *offset)
{
    struct buffer *words = &compiler->plan->words;
    size_t used = words->size / sizeof(union array_word);
    if (used + count > UINT32_MAX) {
        (void)fail_memory(compiler->err);
        return NULL;
    }
    if (buffer_append(words, NULL, count * sizeof(union array_word), compiler->err) < 0)
        return NULL;
    *offset = (uint32_t)used;
    return array_plan_words(compiler->plan) + used;
}

static int add_pass(struct compiler *compiler, const struct array_pass *pass)
{
    return buffer_append(&compiler->plan->passes, pass, sizeof *pass, compiler->err);
}

/* Starts a gather that so far only copies. */
static int begin_gather(struct compiler *compiler, const int size[ARRAY_AXES])
{
    struct array_pass pass = {.stored_type = STORED_FLOAT32};
    for (int axis = 0; axis < ARRAY_AXES; axis++) {
        pass.size[axis] = size[axis];
        pass.source_axis[axis] = axis;
        union array_word *map = add_words(compiler, (size_t)size[axis], &pass.map[axis]);
        if (!map)
            return -1;
        for (int i = 0; i < size[axis]; i++)
            map[i].index = i;
    }
    compiler->pass = pass;
    compiler->has_noise = false;
    return 0;
}

static int begin_next_gather(struct compiler *compiler)
{
    return add_pass(compiler, &compiler->pass) < 0 ? -1
                                                   : begin_gather(compiler, compiler->pass.size);
}

/* Which position of a step's input, which has `length` along the axis, its output `at` shows. */
static int position_in_input(const struct array_step *step, int axis, int length, int at)
{
    int outputs = step->shape.size[axis];
    switch (step->kind) {
    case ARRAY_STEP_CROP: {
        struct pass_axis padded = {
            .keep_end = length, .origin = step->crop.start[axis], .direction = 1};
        if (step->crop.mode == PADDING_CONSTANT && axis_is_padding(&padded, at))
            return MAP_PADDING;
        return axis_position(&padded, step->crop.mode, at);
    }
    case ARRAY_STEP_ROLL:
        return ((at - step->shift[axis]) % length + length) % length;
    case ARRAY_STEP_RESIZE: {
        /* In float32, as torch computes it. */
        float offset = step->resize.filter == ARRAY_NEAREST_EXACT ? 0.5f : 0;
        int position = (int)(((float)at + offset) * ((float)length / (float)outputs));
        return length == outputs ? at : MIN(position, length - 1);
    }
    case ARRAY_STEP_SELECT_CHANNELS:
        return (int)step->channels.value[at];
    default:
        return length - 1 - at;
    }
}

/* Folds a step into the map of one axis. A step of any kind that is not named above reverses it. */
static int fold_axis(struct compiler *compiler, const struct array_step *step, int axis)
{
    struct array_pass *pass = &compiler->pass;
    uint32_t old_map = pass->map[axis];
    int length = pass->size[axis];
    pass->size[axis] = step->shape.size[axis];
    union array_word *map = add_words(compiler, (size_t)pass->size[axis], &pass->map[axis]);
    if (!map)
        return -1;
    const union array_word *old = array_plan_words(compiler->plan) + old_map;
    for (int i = 0; i < pass->size[axis]; i++) {
        int position = position_in_input(step, axis, length, i);
        map[i].index = position == MAP_PADDING ? MAP_PADDING : old[position].index;
    }
    return 0;
}

static int fold_spatial_axes(struct compiler *compiler, const struct array_step *step)
{
    for (int axis = AXIS_DEPTH; axis < ARRAY_AXES; axis++)
        if (fold_axis(compiler, step, axis) < 0)
            return -1;
    return 0;
}

/* A pass has one fill. */
static int add_crop(struct compiler *compiler, const struct array_step *step)
{
    struct array_pass *pass = &compiler->pass;
    bool pads = false;
    for (int axis = AXIS_DEPTH; axis < ARRAY_AXES; axis++)
        pads |= step->crop.start[axis] < 0 ||
                step->crop.start[axis] + step->shape.size[axis] > pass->size[axis];
    if (!pads || step->crop.mode != PADDING_CONSTANT)
        return fold_spatial_axes(compiler, step);
    if (pass->pads && begin_next_gather(compiler) < 0)
        return -1;
    union array_word *fill = add_words(compiler, (size_t)pass->size[AXIS_CHANNEL], &pass->fill);
    if (!fill)
        return -1;
    for (int c = 0; c < pass->size[AXIS_CHANNEL]; c++)
        fill[c].value = compiler->role == ARRAY_MASK     ? (float)step->crop.fill.mask
                        : compiler->role == ARRAY_TARGET ? (float)step->crop.fill.target
                                                         : channel_value(step->crop.fill.image, c);
    pass->pads = true;
    pass->first_fill_op = pass->op_count;
    return fold_spatial_axes(compiler, step);
}

/* As numpy.rot90: one turn transposes and reverses the first axis, and three the second. */
static int add_rot90(struct compiler *compiler, const struct array_step *step)
{
    struct array_pass *pass = &compiler->pass, before = *pass;
    const enum array_axis *axis = step->rot90.axis;
    int turns = step->rot90.turns;
    for (int i = 0; turns != 2 && i < 2; i++) {
        pass->size[axis[i]] = before.size[axis[!i]];
        pass->source_axis[axis[i]] = before.source_axis[axis[!i]];
        pass->map[axis[i]] = before.map[axis[!i]];
    }
    if (turns != 3 && fold_axis(compiler, step, axis[0]) < 0)
        return -1;
    return turns != 1 ? fold_axis(compiler, step, axis[1]) : 0;
}

/* The taps of torch's interpolate, without align_corners, and with its roundings. */
static void fill_linear_taps(union array_word *taps, int at, float scale, int length)
{
    /* Rounded once, as by the fused multiply-add that torch's kernels are compiled to. */
    float position = (float)MAX(scale * (at + 0.5) - 0.5, 0.0);
    taps[0].index = MIN((int)position, length - 1);
    taps[1].index = MIN(2, length - taps[0].index);
    taps[3].value = taps[1].index == 2 ? position - (float)taps[0].index : 0;
    taps[2].value = 1 - taps[3].value;
}

static void fill_antialiased_taps(union array_word *taps, int at, float scale, int length,
                                  int max_taps)
{
    float center = (float)(scale * (at + 0.5)), support = MAX(scale, 1.0f);
    float inverse = (float)(1.0 / support), sum = 0;
    int first = CLAMP((int)(center - support + 0.5), 0, length - 1);
    int count = CLAMP(MIN((int)(center + support + 0.5), length) - first, 1, max_taps);
    taps[0].index = first;
    taps[1].index = count;
    for (int t = 0; t < count; t++) {
        float distance = fabsf((float)(((float)(t + first) - center + 0.5) * inverse));
        sum += taps[2 + t].value = MAX(1 - distance, 0.0f);
    }
    for (int t = 0; sum > 0 && t < count; t++)
        taps[2 + t].value /= sum;
}

static int add_resize_pass(struct compiler *compiler, int size[ARRAY_AXES], int axis,
                           const struct array_step *step)
{
    int length = size[axis], outputs = size[axis] = step->shape.size[axis];
    float scale = (float)length / (float)outputs;
    struct array_pass pass = {.stored_type = STORED_FLOAT32, .resized_axis = axis};
    pass.max_taps = step->resize.antialias ? 2 * DIVIDE_UP(length, outputs) + 1 : 2;
    memcpy(pass.size, size, sizeof pass.size);
    size_t stride = 2 + (size_t)pass.max_taps;
    union array_word *taps = add_words(compiler, (size_t)outputs * stride, &pass.taps);
    if (!taps)
        return -1;
    for (int i = 0; i < outputs; i++, taps += stride)
        if (step->resize.antialias)
            fill_antialiased_taps(taps, i, scale, length, pass.max_taps);
        else
            fill_linear_taps(taps, i, scale, length);
    return add_pass(compiler, &pass);
}

/* Axes shrink before any grows, so no result is larger than both ends. The width, which is slowest
 * to resize, has its turn when the array is smallest. */
static int add_resize(struct compiler *compiler, const struct array_step *step)
{
    int size[ARRAY_AXES];
    memcpy(size, compiler->pass.size, sizeof size);
    const int *goal = step->shape.size;
    if (memcmp(size + AXIS_DEPTH, goal + AXIS_DEPTH, sizeof size - sizeof *size) == 0)
        return 0;
    if (step->resize.filter < ARRAY_BILINEAR || compiler->role == ARRAY_MASK)
        return fold_spatial_axes(compiler, step);
    if (add_pass(compiler, &compiler->pass) < 0)
        return -1;
    for (int axis = AXIS_DEPTH; axis < ARRAY_AXES; axis++)
        if (goal[axis] < size[axis] && add_resize_pass(compiler, size, axis, step) < 0)
            return -1;
    for (int axis = AXIS_WIDTH; axis >= AXIS_DEPTH; axis--)
        if (goal[axis] > size[axis] && add_resize_pass(compiler, size, axis, step) < 0)
            return -1;
    return begin_gather(compiler, size);
}

static int add_value_op(struct compiler *compiler, struct value_op op, struct channel_values a,
                        struct channel_values b)
{
    struct array_pass *pass = &compiler->pass;
    if (pass->op_count == MAX_PASS_VALUE_OPS && begin_next_gather(compiler) < 0)
        return -1;
    int channels = pass->size[AXIS_CHANNEL];
    union array_word *parameters = add_words(compiler, 2 * (size_t)channels, &op.parameters);
    if (!parameters)
        return -1;
    for (int c = 0; c < channels; c++, parameters += 2) {
        parameters[0].value = channel_value(a, c);
        parameters[1].value = channel_value(b, c);
    }
    pass->op[pass->op_count++] = op;
    compiler->has_noise |= op.kind == VALUE_NOISE;
    return 0;
}

#define FOR_ALL(number) ((struct channel_values){1, (float[]){number}})
#define VALUE_OP(kind) ((struct value_op){kind})

static int add_nan_to_num(struct compiler *compiler, const struct array_step *step)
{
    struct value_op replace = {VALUE_REPLACE};
    const struct numbers *fills = step->nan_to_num.fill_values;
    struct channel_values nan = step->nan_to_num.nan;
    for (int i = 0; i < fills->count; i++)
        if (add_value_op(compiler, replace, FOR_ALL((float)fills->value[i]), nan) < 0)
            return -1;
    if (add_value_op(compiler, VALUE_OP(VALUE_REPLACE_NAN), nan, nan) < 0 ||
        add_value_op(compiler, replace, FOR_ALL(INFINITY), FOR_ALL(step->nan_to_num.posinf)) < 0)
        return -1;
    return add_value_op(compiler, replace, FOR_ALL(-INFINITY), FOR_ALL(step->nan_to_num.neginf));
}

static int add_noise(struct compiler *compiler, const struct array_step *step)
{
    struct value_op op = {VALUE_NOISE, .seed = step->noise.seed};
    if (add_value_op(compiler, op, FOR_ALL(step->noise.mean), FOR_ALL(step->noise.sigma)) < 0)
        return -1;
    return step->noise.clips ? add_value_op(compiler, VALUE_OP(VALUE_CLIP), FOR_ALL(0), FOR_ALL(1))
                             : 0;
}

static int add_step(struct compiler *compiler, const struct array_step *step)
{
    /* Noise is indexed by the position in its pass's result, and parameters by the channel there.
     */
    bool is_geometry = step->kind < ARRAY_STEP_SELECT_CHANNELS;
    bool moves_parameters = step->kind == ARRAY_STEP_SELECT_CHANNELS &&
                            (compiler->pass.op_count || compiler->pass.pads);
    if (!is_geometry && compiler->role >= ARRAY_TARGET)
        return 0;
    if ((moves_parameters || (is_geometry && compiler->has_noise)) &&
        begin_next_gather(compiler) < 0)
        return -1;
    switch (step->kind) {
    case ARRAY_STEP_CROP:
        return add_crop(compiler, step);
    case ARRAY_STEP_FLIP:
        return fold_axis(compiler, step, step->flipped);
    case ARRAY_STEP_ROT90:
        return add_rot90(compiler, step);
    case ARRAY_STEP_ROLL:
        return fold_spatial_axes(compiler, step);
    case ARRAY_STEP_RESIZE:
        return add_resize(compiler, step);
    case ARRAY_STEP_SELECT_CHANNELS:
        return fold_axis(compiler, step, AXIS_CHANNEL);
    case ARRAY_STEP_CLIP:
        return add_value_op(compiler, VALUE_OP(VALUE_CLIP),
                            step->clip.min.count ? step->clip.min : FOR_ALL(-INFINITY),
                            step->clip.max.count ? step->clip.max : FOR_ALL(INFINITY));
    case ARRAY_STEP_LOG1P:
        return add_value_op(compiler, VALUE_OP(VALUE_LOG1P), FOR_ALL(0), FOR_ALL(0));
    case ARRAY_STEP_GAIN:
        return add_value_op(compiler, VALUE_OP(VALUE_GAIN), FOR_ALL(step->gain), FOR_ALL(0));
    case ARRAY_STEP_NOISE:
        return compiler->role == ARRAY_INPUT ? add_noise(compiler, step) : 0;
    case ARRAY_STEP_NAN_TO_NUM:
        return add_nan_to_num(compiler, step);
    case ARRAY_STEP_NORMALIZE:
        return add_value_op(compiler, VALUE_OP(VALUE_NORMALIZE), step->normalize.mean,
                            step->normalize.std);
    }
    return 0;
}

/* Finds the input under the pass's `out`. If all of an axis is padding, that is its first element.
 */
static void find_input(struct array_pass *pass, const union array_word *words)
{
    pass->in = pass->out;
    for (int axis = 0; axis < ARRAY_AXES; axis++) {
        if (pass->max_taps && axis != (int)pass->resized_axis)
            continue;
        int low = INT_MAX, high = 0, start = pass->out.start[axis];
        for (int i = start; i < start + pass->out.size[axis]; i++) {
            const union array_word *entry =
                pass->max_taps ? words + pass->taps + (size_t)i * (2 + pass->max_taps)
                               : words + pass->map[axis] + i;
            if (entry->index == MAP_PADDING)
                continue;
            low = MIN(low, entry->index);
            high = MAX(high, entry->index + (pass->max_taps ? entry[1].index : 1));
        }
        int source_axis = pass->max_taps ? axis : (int)pass->source_axis[axis];
        pass->in.start[source_axis] = high ? low : 0;
        pass->in.size[source_axis] = high ? high - low : 1;
    }
}

/* From the last pass back, so that none makes or reads more than is needed. */
static void narrow(struct array_plan *plan, int source_channels)
{
    int last = array_plan_count(plan) - 1;
    struct array_pass *pass = array_plan_pass(plan, last);
    memcpy(pass->out.size, pass->size, sizeof pass->size);
    find_input(pass, array_plan_words(plan));
    for (int i = last; i > 0; i--) {
        pass--;
        pass->out = pass[1].in;
        find_input(pass, array_plan_words(plan));
    }
    memset(plan->wanted, 0, (size_t)source_channels);
    const union array_word *map = array_plan_words(plan) + pass->map[AXIS_CHANNEL];
    for (int c = 0; c < pass->out.size[AXIS_CHANNEL]; c++)
        plan->wanted[map[pass->out.start[AXIS_CHANNEL] + c].index] = true;
}

int array_plan_compile(struct array_plan *plan, const struct array_steps *steps,
                       struct array_shape shape, struct array_form form, struct prong_error *err)
{
    struct array_shape expected = steps->input;
    if (form.role >= ARRAY_TARGET)
        expected.size[AXIS_CHANNEL] = form.role == ARRAY_MASK ? 1 : shape.size[AXIS_CHANNEL];
    char text[ARRAY_SHAPE_TEXT], expected_text[ARRAY_SHAPE_TEXT];
    if (!array_shapes_equal(shape, expected))
        return fail_bad_image(err, "its %s has the shape %s, and needs %s",
                              form.role == ARRAY_MASK ? "mask" : "target",
                              array_shape_text(shape, text),
                              array_shape_text(expected, expected_text));
    if (shape.size[AXIS_CHANNEL] > MAX_ARRAY_CHANNELS)
        return fail_bad_image(err, "it has %d channels, and may have %d; check dataset.axes",
                              shape.size[AXIS_CHANNEL], MAX_ARRAY_CHANNELS);

    struct compiler compiler = {.plan = plan, .role = form.role, .err = err};
    plan->passes.size = plan->words.size = 0;
    if (begin_gather(&compiler, shape.size) < 0)
        return -1;
    for (int i = 0; i < steps->count; i++)
        if (add_step(&compiler, &steps->step[i]) < 0)
            return -1;
    _Static_assert((int)STORED_FLOAT32 == DTYPE_FLOAT32 && (int)STORED_FLOAT16 == DTYPE_FLOAT16 &&
                       (int)STORED_BFLOAT16 == DTYPE_BFLOAT16 && (int)STORED_UINT8 == DTYPE_UINT8,
                   "a dtype is a stored type");
    compiler.pass.stored_type =
        form.role == ARRAY_MASK ? STORED_UINT16 : (enum stored_type)form.dtype;
    compiler.pass.channels_last = form.channels_last && compiler.pass.size[AXIS_CHANNEL] > 1;
    if (add_pass(&compiler, &compiler.pass) < 0)
        return -1;
    narrow(plan, shape.size[AXIS_CHANNEL]);
    return 0;
}

void array_plan_free(struct array_plan *plan)
{
    buffer_free(&plan->passes);
    buffer_free(&plan->words);
}
