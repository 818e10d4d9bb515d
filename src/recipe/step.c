#include "src/recipe/step.h"

#include <stdlib.h>

const char *const filter_names[] = {"nearest", "bilinear", "bicubic", NULL};
const char *const padding_mode_names[] = {"constant", "edge", "reflect", "symmetric", NULL};

static const char *const function_names[] = {
    "resized_crop", "resize",          "crop",          "center_crop",
    "pad",          "horizontal_flip", "vertical_flip", "normalize",
};

void steps_add(struct steps *steps, struct step step)
{
    if (step.size.width == 0)
        step.size = steps->size;
    steps->size = step.size;
    steps->step[steps->count++] = step;
}

/* Each number in the fewest digits that read back as the same double. */
static void write_triple(FILE *stream, const char *name, const double values[RGB_CHANNELS])
{
    fprintf(stream, "\"%s\": ", name);
    for (int c = 0; c < RGB_CHANNELS; c++) {
        char text[32];
        for (int digits = 15; digits <= 17; digits++) {
            snprintf(text, sizeof text, "%.*g", digits, values[c]);
            if (strtod(text, NULL) == values[c])
                break;
        }
        fprintf(stream, "%s%s", c ? ", " : "[", text);
    }
    putc(']', stream);
}

static void write_region(FILE *stream, struct region region)
{
    fprintf(stream, "\"top\": %d, \"left\": %d, \"height\": %d, \"width\": %d", region.top,
            region.left, region.height, region.width);
}

static void write_resize(FILE *stream, const struct step *step)
{
    fprintf(stream, "\"size\": [%d, %d], \"interpolation\": \"%s\"", step->size.height,
            step->size.width, filter_names[step->filter]);
}

static void write_arguments(FILE *stream, const struct step *step)
{
    switch (step->kind) {
    case STEP_RESIZED_CROP:
        write_region(stream, step->region);
        fputs(", ", stream);
        write_resize(stream, step);
        break;
    case STEP_RESIZE:
        write_resize(stream, step);
        break;
    case STEP_CROP:
        write_region(stream, step->region);
        break;
    case STEP_CENTER_CROP:
        fprintf(stream, "\"output_size\": [%d, %d]", step->size.height, step->size.width);
        break;
    case STEP_PAD:
        fprintf(stream,
                "\"padding\": [%d, %d, %d, %d], \"fill\": [%d, %d, %d], \"padding_mode\": \"%s\"",
                step->padding[0], step->padding[1], step->padding[2], step->padding[3],
                step->fill[0], step->fill[1], step->fill[2],
                padding_mode_names[step->padding_mode]);
        break;
    case STEP_NORMALIZE:
        write_triple(stream, "mean", step->mean);
        fputs(", ", stream);
        write_triple(stream, "std", step->std);
        break;
    case STEP_HORIZONTAL_FLIP:
    case STEP_VERTICAL_FLIP:
        break;
    }
}

void steps_write_json(FILE *stream, const struct steps *steps)
{
    putc('[', stream);
    for (int i = 0; i < steps->count; i++) {
        const struct step *step = &steps->step[i];
        fprintf(stream, "%s{\"fn\": \"%s\", \"args\": {", i ? ", " : "",
                function_names[step->kind]);
        write_arguments(stream, step);
        fputs(step->deferred ? "}, \"deferred\": true}" : "}}", stream);
    }
    putc(']', stream);
}
