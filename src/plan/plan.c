#include "src/plan/plan.h"

#include <string.h>

/* Pillow resizes down before across when it shrinks an image this much taller than wide. */
enum { TALL_RATIO = 100 };

struct span {
    int start, length;
};

static struct pass_axis whole_axis(int length)
{
    return (struct pass_axis){0, length, length, 0, length, 0, 1, length};
}

static struct pass *add_pass(struct plan *plan, int width, int height)
{
    struct pass *pass = &plan->pass[plan->count++];
    *pass = (struct pass){.x = whole_axis(width), .y = whole_axis(height)};
    return pass;
}

static struct pass *last_pass(struct plan *plan)
{
    return &plan->pass[plan->count - 1];
}

static bool axis_pads(const struct pass_axis *axis)
{
    return axis_is_padding(axis, 0) || axis_is_padding(axis, axis->length - 1);
}

static bool axis_only_crops(const struct pass_axis *axis)
{
    return !axis_resizes(axis) && !axis_pads(axis) && axis->direction > 0;
}

/* The lowest scaled position that the axis shows, padding included. */
static int axis_lowest(const struct pass_axis *axis)
{
    return axis->direction > 0 ? axis->origin : axis->origin - (axis->length - 1);
}

static void axis_crop(struct pass_axis *axis, int start, int length)
{
    axis->origin += axis->direction * start;
    axis->length = length;
}

static void axis_flip(struct pass_axis *axis)
{
    axis->origin += axis->direction * (axis->length - 1);
    axis->direction = -axis->direction;
}

static void axis_keep_shown(struct pass_axis *axis)
{
    axis->keep_start = axis_lowest(axis);
    axis->keep_end = axis->keep_start + axis->length;
}

static void axis_resize(struct pass_axis *axis, int length)
{
    int start = axis->source_start + axis->origin, source_length = axis->length;
    *axis = whole_axis(length);
    axis->source_start = start;
    axis->source_length = source_length;
}

static void add_crop(struct plan *plan, const struct step *step)
{
    struct pass *pass = last_pass(plan);
    struct region region = step->region;
    if (region.left < 0 || region.top < 0 || region.left + region.width > pass->x.length ||
        region.top + region.height > pass->y.length) {
        if (axis_pads(&pass->x) || axis_pads(&pass->y))
            pass = add_pass(plan, pass->x.length, pass->y.length);
        axis_keep_shown(&pass->x);
        axis_keep_shown(&pass->y);
        pass->padding_mode = step->padding_mode;
        memcpy(pass->fill, step->fill, sizeof step->fill);
    }
    axis_crop(&pass->x, region.left, region.width);
    axis_crop(&pass->y, region.top, region.height);
}

static void add_resize(struct plan *plan, int width, int height, enum filter filter)
{
    struct pass *pass = last_pass(plan);
    if (width == pass->x.length && height == pass->y.length)
        return;
    if (!axis_only_crops(&pass->x) || !axis_only_crops(&pass->y))
        pass = add_pass(plan, pass->x.length, pass->y.length);
    axis_resize(&pass->x, width);
    axis_resize(&pass->y, height);
    pass->filter = filter;
}

static void add_step(struct plan *plan, const struct step *step)
{
    if (step->kind == STEP_HORIZONTAL_FLIP)
        axis_flip(&last_pass(plan)->x);
    if (step->kind == STEP_VERTICAL_FLIP)
        axis_flip(&last_pass(plan)->y);
    if (step->region.width)
        add_crop(plan, step);
    if (step->kind == STEP_RESIZE || step->kind == STEP_RESIZED_CROP) {
        int width = last_pass(plan)->x.length, height = last_pass(plan)->y.length;
        if (height > (int64_t)width * TALL_RATIO && step->size.height < height)
            add_resize(plan, width, step->size.height, step->filter);
        add_resize(plan, step->size.width, step->size.height, step->filter);
    }
}

/* Returns the inputs that the axis reads, and makes it count from the first of them. */
static struct span narrow_input(struct pass_axis *axis, const struct pass *pass)
{
    int first = axis->keep_start, last = axis->keep_end - 1;
    if (pass->padding_mode <= PADDING_EDGE || !axis_pads(axis)) {
        int lowest = axis_lowest(axis);
        first = CLAMP(lowest, axis->keep_start, last);
        last = CLAMP(lowest + axis->length - 1, axis->keep_start, last);
    }
    if (axis_resizes(axis)) {
        /* Bilinear's window also covers whatever pixel nearest picks. */
        double scale = axis_scale(axis), support = filter_support(pass->filter, scale);
        first = filter_window((first + 0.5) * scale, support, axis->source_length).start;
        last = filter_window((last + 0.5) * scale, support, axis->source_length).end - 1;
    }
    struct span inputs = {axis->source_start + first, last - first + 1};
    axis->source_start = -first;
    return inputs;
}

void plan_compile(struct plan *plan, struct extent image, const struct steps *steps)
{
    plan->count = 0;
    add_pass(plan, image.width, image.height);
    for (int i = 0; i < steps->count; i++)
        add_step(plan, &steps->step[i]);

    for (int i = plan->count - 1; i >= 0; i--) {
        struct pass *pass = &plan->pass[i];
        struct span x = narrow_input(&pass->x, pass), y = narrow_input(&pass->y, pass);
        if (i > 0) {
            axis_crop(&pass[-1].x, x.start, x.length);
            axis_crop(&pass[-1].y, y.start, y.length);
        } else {
            plan->region = (struct region){x.start, y.start, x.length, y.length};
        }
    }
}
