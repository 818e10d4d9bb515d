#include "src/recipe/fold.h"

#include <string.h>

/* Rounding leaves each weight up to half a unit off. With no more taps than this, a window of one
 * pixel value still gives that value. */
enum { MAX_EXACT_TAPS = (1 << WEIGHT_BITS) / 256 };

struct interval {
    int start, length;
};

static struct pass_axis whole_axis(int length)
{
    return (struct pass_axis){.source_start = 0,
                              .source_length = length,
                              .scaled_length = length,
                              .keep_start = 0,
                              .keep_end = length,
                              .origin = 0,
                              .direction = 1,
                              .length = length};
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

/* Returns the inputs that the axis reads, and makes its coordinates relative to the first. */
static struct interval narrow_input(struct pass_axis *axis, const struct pass *pass)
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
    struct interval inputs = {.start = axis->source_start + first, .length = last - first + 1};
    axis->source_start = -first;
    return inputs;
}

struct pass fold_begin(struct extent size)
{
    return (struct pass){.x = whole_axis(size.width), .y = whole_axis(size.height)};
}

bool fold_only_crops(const struct pass *pass)
{
    return axis_only_crops(&pass->x) && axis_only_crops(&pass->y);
}

void fold_flip(struct pass *pass, bool is_vertical)
{
    axis_flip(is_vertical ? &pass->y : &pass->x);
}

bool fold_crop(struct pass *pass, struct region region, enum padding_mode mode, const uint8_t *fill)
{
    if (region.left < 0 || region.top < 0 || region.left + region.width > pass->x.length ||
        region.top + region.height > pass->y.length) {
        if (axis_pads(&pass->x) || axis_pads(&pass->y))
            return false;
        axis_keep_shown(&pass->x);
        axis_keep_shown(&pass->y);
        pass->padding_mode = mode;
        memcpy(pass->fill, fill, RGB_CHANNELS);
    }
    axis_crop(&pass->x, region.left, region.width);
    axis_crop(&pass->y, region.top, region.height);
    return true;
}

bool fold_resize(struct pass *pass, struct extent size, enum filter filter)
{
    if (!fold_only_crops(pass))
        return false;
    axis_resize(&pass->x, size.width);
    axis_resize(&pass->y, size.height);
    pass->filter = filter;
    return true;
}

/* Keeps the outputs whose windows may reach what `before` keeps, and at least one. */
static void keep_reaching(struct pass_axis *axis, enum filter filter,
                          const struct pass_axis *before)
{
    int first, count = axis_kept_outputs(before, &first);
    double scale = axis_scale(axis), reach = filter_support(filter, scale) + 1;
    double start = (first - reach) / scale - 1, end = (first + count + reach) / scale + 1;
    axis->keep_start = (int)CLAMP(start, 0, axis->length - 1);
    axis->keep_end = (int)CLAMP(end, axis->keep_start + 1, axis->length);
}

void fold_padding_through(struct pass *pass, const struct pass *before)
{
    double support = filter_support(pass->filter, MAX(axis_scale(&pass->x), axis_scale(&pass->y)));
    if (before->padding_mode != PADDING_CONSTANT || 2 * support + 1 > MAX_EXACT_TAPS ||
        !(axis_pads(&before->x) || axis_pads(&before->y)))
        return;
    keep_reaching(&pass->x, pass->filter, &before->x);
    keep_reaching(&pass->y, pass->filter, &before->y);
    pass->padding_mode = PADDING_CONSTANT;
    memcpy(pass->fill, before->fill, sizeof pass->fill);
}

struct region fold_narrow(struct pass *pass, struct region wanted)
{
    axis_crop(&pass->x, wanted.left, wanted.width);
    axis_crop(&pass->y, wanted.top, wanted.height);
    struct interval x = narrow_input(&pass->x, pass), y = narrow_input(&pass->y, pass);
    return (struct region){x.start, y.start, x.length, y.length};
}
