#include "src/recipe/array/step.h"

#include "src/recipe/step.h"

#include <stdlib.h>

const char *const array_filter_names[] = {"nearest", "nearest-exact", "bilinear", "trilinear",
                                          NULL};

/* In few digits that read back as the same float32. */
static void write_float(FILE *stream, const char *before, float value)
{
    char text[32];
    for (int digits = 6; digits <= 9; digits++) {
        snprintf(text, sizeof text, "%.*g", digits, value);
        if ((float)strtod(text, NULL) == value)
            break;
    }
    fprintf(stream, "%s%s", before, text);
}

static void write_values(FILE *stream, const char *before, struct channel_values values)
{
    fputs(before, stream);
    for (int c = 0; c < MAX(values.count, 1); c++)
        write_float(stream, c ? ", " : "[", channel_value(values, c));
    putc(']', stream);
}

static void write_sides(FILE *stream, const char *before, const int *sides,
                        struct array_shape shape)
{
    fprintf(stream, "%s[", before);
    if (shape.has_depth)
        fprintf(stream, "%d, ", sides[AXIS_DEPTH]);
    fprintf(stream, "%d, %d]", sides[AXIS_HEIGHT], sides[AXIS_WIDTH]);
}

static void write_crop(FILE *stream, const struct array_step *step, struct array_shape input)
{
    write_sides(stream, "\"start\": ", step->crop.start, input);
    write_sides(stream, ", \"size\": ", step->shape.size, input);
    bool pads = false;
    for (int axis = AXIS_DEPTH; axis < ARRAY_AXES; axis++)
        pads |= step->crop.start[axis] < 0 ||
                step->crop.start[axis] + step->shape.size[axis] > input.size[axis];
    if (pads)
        fprintf(stream, ", \"padding_mode\": \"%s\"", padding_mode_names[step->crop.mode]);
    if (!pads || step->crop.mode != PADDING_CONSTANT)
        return;
    write_values(stream, ", \"fill\": ", step->crop.fill.image);
    fprintf(stream, ", \"mask_fill\": %d", (int)step->crop.fill.mask);
    write_float(stream, ", \"target_fill\": ", (float)step->crop.fill.target);
}

static void write_nan_to_num(FILE *stream, const struct array_step *step)
{
    write_values(stream, "\"nan\": ", step->nan_to_num.nan);
    write_float(stream, ", \"posinf\": ", step->nan_to_num.posinf);
    write_float(stream, ", \"neginf\": ", step->nan_to_num.neginf);
    fputs(", \"fill_values\": [", stream);
    for (int i = 0; i < step->nan_to_num.fill_values->count; i++)
        fprintf(stream, "%s%.17g", i ? ", " : "", step->nan_to_num.fill_values->value[i]);
    putc(']', stream);
}

/* Axes count from the end, as NumPy's may, so they hold with or without a depth. */
static void write_arguments(FILE *stream, const struct array_step *step, struct array_shape input)
{
    switch (step->kind) {
    case ARRAY_STEP_CROP:
        write_crop(stream, step, input);
        break;
    case ARRAY_STEP_FLIP:
        fprintf(stream, "\"axis\": %d", (int)step->flipped - ARRAY_AXES);
        break;
    case ARRAY_STEP_ROT90:
        fprintf(stream, "\"k\": %d, \"axes\": [%d, %d]", step->rot90.turns,
                (int)step->rot90.axis[0] - ARRAY_AXES, (int)step->rot90.axis[1] - ARRAY_AXES);
        break;
    case ARRAY_STEP_ROLL:
        write_sides(stream, "\"shifts\": ", step->shift, input);
        break;
    case ARRAY_STEP_RESIZE:
        write_sides(stream, "\"size\": ", step->shape.size, input);
        fprintf(stream, ", \"interpolation\": \"%s\", \"antialias\": %s",
                array_filter_names[step->resize.filter], step->resize.antialias ? "true" : "false");
        break;
    case ARRAY_STEP_SELECT_CHANNELS:
        write_values(stream, "\"channels\": ", step->channels);
        break;
    case ARRAY_STEP_CLIP:
        if (step->clip.min.count)
            write_values(stream, "\"min\": ", step->clip.min);
        if (step->clip.max.count)
            write_values(stream,
                         step->clip.min.count ? ", \"max\": " : "\"max\": ", step->clip.max);
        break;
    case ARRAY_STEP_LOG1P:
        break;
    case ARRAY_STEP_GAIN:
        write_float(stream, "\"factor\": ", step->gain);
        break;
    case ARRAY_STEP_NOISE:
        write_float(stream, "\"mean\": ", step->noise.mean);
        write_float(stream, ", \"sigma\": ", step->noise.sigma);
        fprintf(stream, ", \"clip\": %s, \"seed\": %u", step->noise.clips ? "true" : "false",
                step->noise.seed);
        break;
    case ARRAY_STEP_NAN_TO_NUM:
        write_nan_to_num(stream, step);
        break;
    case ARRAY_STEP_NORMALIZE:
        write_values(stream, "\"mean\": ", step->normalize.mean);
        write_values(stream, ", \"std\": ", step->normalize.std);
        break;
    }
}

void array_steps_write_json(FILE *stream, const struct array_steps *steps)
{
    static const char *const names[] = {
        [ARRAY_STEP_CROP] = "crop",
        [ARRAY_STEP_FLIP] = "flip",
        [ARRAY_STEP_ROT90] = "rot90",
        [ARRAY_STEP_ROLL] = "roll",
        [ARRAY_STEP_RESIZE] = "resize",
        [ARRAY_STEP_SELECT_CHANNELS] = "select_channels",
        [ARRAY_STEP_CLIP] = "clip",
        [ARRAY_STEP_LOG1P] = "log1p",
        [ARRAY_STEP_GAIN] = "gain",
        [ARRAY_STEP_NOISE] = "gaussian_noise",
        [ARRAY_STEP_NAN_TO_NUM] = "nan_to_num",
        [ARRAY_STEP_NORMALIZE] = "normalize",
    };
    putc('[', stream);
    for (int i = 0; i < steps->count; i++) {
        const struct array_step *step = &steps->step[i];
        fprintf(stream, "%s{\"fn\": \"%s\", \"args\": {", i ? ", " : "", names[step->kind]);
        write_arguments(stream, step, i ? step[-1].shape : steps->input);
        fputs("}}", stream);
    }
    putc(']', stream);
}
