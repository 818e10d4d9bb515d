#include "src/recipe/step.h"

#include "src/base/text.h"

#include <stdlib.h>
#include <string.h>

const char *const filter_names[] = {"nearest", "bilinear",      "bicubic", "box", "hamming",
                                    "lanczos", "nearest-exact", "random",  NULL};
const char *const warp_filter_names[] = {"nearest", "bilinear", "bicubic", NULL};
const char *const grid_filter_names[] = {"nearest", "bilinear", NULL};
const char *const padding_mode_names[] = {"constant", "edge", "reflect", "symmetric", NULL};

void steps_add(struct steps *steps, struct step step)
{
    if (step.size.width == 0)
        step.size = steps->size;
    if (step.channels == 0)
        step.channels = steps->channels;
    steps->size = step.size;
    steps->channels = step.channels;
    steps->step[steps->count++] = step;
}

#define CROP_ARGUMENTS "top=#, left=#, height=#, width=#"

struct step crop_step(struct region region, enum object_rule rule)
{
    const char *args = CROP_ARGUMENTS;
    if (rule == OBJECTS_ZERO_OUTSIDE)
        args = CROP_ARGUMENTS "; zeroes_boxes_outside=true";
    else if (rule == OBJECTS_DROP_EMPTY)
        args = CROP_ARGUMENTS "; drops_empty_boxes=true";
    return (struct step){
        .kind = STEP_CROP,
        .size = {region.width, region.height},
        .region = region,
        .object_rule = rule,
        .call = {.fn = "crop",
                 .args = args,
                 .number = {region.top, region.left, region.height, region.width}}};
}

/* In the fewest digits that read back as the same double. */
static void write_number(FILE *stream, double value)
{
    char text[32];
    for (int digits = 15; digits <= 17; digits++) {
        snprintf(text, sizeof text, "%.*g", digits, value);
        if (strtod(text, NULL) == value)
            break;
    }
    fputs(text, stream);
}

static void write_fill(FILE *stream, const struct step *step)
{
    if (step->channels == 1)
        fprintf(stream, "[%d]", step->fill[0]);
    else
        fprintf(stream, "[%d, %d, %d]", step->fill[0], step->fill[1], step->fill[2]);
}

static void write_target_keys(FILE *stream, const struct step *step)
{
    if (step->mask_fill)
        fprintf(stream, ", \"mask_fill\": %d", step->mask_fill);
    const struct keypoint_pairs *pairs = step->swapped_keypoints;
    for (int i = 0; pairs && i < pairs->count; i++)
        fprintf(stream, "%s[%d, %d]%s", i ? ", " : ", \"swap_keypoints\": [", pairs->pair[i][0],
                pairs->pair[i][1], i == pairs->count - 1 ? "]" : "");
}

void step_write_json(FILE *stream, const struct step *step)
{
    const struct call *call = &step->call;
    const double *number = call->number;
    const char *const *word = call->word;
    bool in_args = true;
    fprintf(stream, "{\"fn\": \"%s\", \"args\": {", call->fn);
    for (const char *at = call->args; at && *at; at++) {
        int name = (int)strspn(at, "abcdefghijklmnopqrstuvwxyz_");
        if (name && at[name] == '=') {
            fprintf(stream, "\"%.*s\": ", name, at);
            at += name;
        } else if (*at == '#') {
            write_number(stream, *number++);
        } else if (*at == '$') {
            text_write_json(stream, *word++);
        } else if (*at == '@') {
            write_fill(stream, step);
        } else if (*at == ';') {
            fputs("},", stream);
            in_args = false;
        } else {
            putc(*at, stream);
        }
    }
    fputs(in_args ? "}" : "", stream);
    write_target_keys(stream, step);
    fputs(step->deferred ? ", \"deferred\": true}" : "}", stream);
}

void steps_write_json(FILE *stream, const struct steps *steps)
{
    putc('[', stream);
    for (int i = 0; i < steps->count; i++) {
        fputs(i ? ", " : "", stream);
        step_write_json(stream, &steps->step[i]);
    }
    putc(']', stream);
}
