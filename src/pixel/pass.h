/* The parameter record that geometry kernels take on every device, and the arithmetic that gives
 * it meaning. A pass crops, resizes, then pads, crops and flips, on each axis independently.
 * The resize is Pillow's, down to the order of its floating-point operations. */
#ifndef PRONG_PIXEL_PASS_H
#define PRONG_PIXEL_PASS_H

#include "src/base/numbers.h"

#include <stdint.h>

enum filter {
    FILTER_NEAREST,
    FILTER_BILINEAR,
    FILTER_BICUBIC,
    /* Only a resize has these. */
    FILTER_BOX,
    FILTER_HAMMING,
    FILTER_LANCZOS,
    /* A recipe may also name these, which no stage has. */
    FILTER_NEAREST_EXACT, /* Pillow's nearest */
    FILTER_RANDOM,        /* timm's choice between bilinear and bicubic */
};

enum padding_mode { PADDING_CONSTANT, PADDING_EDGE, PADDING_REFLECT, PADDING_SYMMETRIC };

enum { WEIGHT_BITS = 22 };

struct pass_axis {
    /* This window of the input... */
    int32_t source_start, source_length;
    /* ...is resized to this length, */
    int32_t scaled_length;
    /* of which [keep_start, keep_end) is kept. All around it is padding. */
    int32_t keep_start, keep_end;
    /* Output i, for i < length, shows the scaled position origin + direction * i. */
    int32_t origin, direction, length;
};

struct pass {
    struct pass_axis x, y;
    enum filter filter;
    enum padding_mode padding_mode;
    uint8_t fill[4];
};

/* The inputs [start, end) of one output, counted from the axis's source_start. */
struct tap_window {
    int32_t start, end;
};

ANY_DEVICE int axis_resizes(const struct pass_axis *axis)
{
    return axis->scaled_length != axis->source_length;
}

ANY_DEVICE int axis_is_padding(const struct pass_axis *axis, int output)
{
    int position = axis->origin + axis->direction * output;
    return position < axis->keep_start || position >= axis->keep_end;
}

ANY_DEVICE int axis_pads(const struct pass_axis *axis)
{
    return axis_is_padding(axis, 0) || axis_is_padding(axis, axis->length - 1);
}

/* The outputs that are not padding are consecutive. Returns their count, which may be 0. */
ANY_DEVICE int axis_kept_outputs(const struct pass_axis *axis, int *first)
{
    int start =
        axis->direction > 0 ? axis->keep_start - axis->origin : axis->origin - axis->keep_end + 1;
    int end = MIN(start + axis->keep_end - axis->keep_start, axis->length);
    int count = MAX(end - MAX(start, 0), 0);
    *first = count ? MAX(start, 0) : 0;
    return count;
}

/* The scaled position that an output shows. For constant padding it is that of the edge, and the
 * fill is written over it later. */
ANY_DEVICE int axis_position(const struct pass_axis *axis, enum padding_mode mode, int output)
{
    int position = axis->origin + axis->direction * output;
    int kept = axis->keep_end - axis->keep_start;
    if (!axis_is_padding(axis, output) || mode == PADDING_CONSTANT || mode == PADDING_EDGE ||
        kept == 1)
        return CLAMP(position, axis->keep_start, axis->keep_end - 1);
    int repeats_edge = mode == PADDING_SYMMETRIC;
    int period = 2 * (kept - 1 + repeats_edge);
    int phase = ((position - axis->keep_start) % period + period) % period;
    return axis->keep_start + (phase < kept ? phase : period - repeats_edge - phase);
}

/* Input pixels for each scaled one. Nearest takes input (int)(scale / 2 + scale + scale + ...),
 * summed one term at a time as Pillow does: a product rounds differently. */
ANY_DEVICE double axis_scale(const struct pass_axis *axis)
{
    return (double)axis->source_length / axis->scaled_length;
}

ANY_DEVICE double filter_support(enum filter filter, double scale)
{
    double support = filter == FILTER_LANCZOS   ? 3.0
                     : filter == FILTER_BICUBIC ? 2.0
                     : filter == FILTER_BOX     ? 0.5
                                                : 1.0;
    return support * MAX(scale, 1.0);
}

ANY_DEVICE struct tap_window filter_window(double center, double support, int source_length)
{
    int start = (int)(center - support + 0.5), end = (int)(center + support + 0.5);
    struct tap_window window = {.start = MAX(start, 0), .end = MIN(end, source_length)};
    return window;
}

/* sin(pi * x), by Taylor's series. Pillow calls libm, whose last bit differs between platforms.
 * This is as close to the true value, and a weight keeps only 22 of the 53 bits. */
ANY_DEVICE double sin_of_half_turns(double x)
{
    int whole = (int)(x + 0.5);
    double angle = (x - whole) * 3.141592653589793, square = angle * angle;
    double sum = 1 - square * (1.0 / (20 * 21));
    sum = 1 - square * (1.0 / (18 * 19)) * sum;
    sum = 1 - square * (1.0 / (16 * 17)) * sum;
    sum = 1 - square * (1.0 / (14 * 15)) * sum;
    sum = 1 - square * (1.0 / (12 * 13)) * sum;
    sum = 1 - square * (1.0 / (10 * 11)) * sum;
    sum = 1 - square * (1.0 / (8 * 9)) * sum;
    sum = 1 - square * (1.0 / (6 * 7)) * sum;
    sum = 1 - square * (1.0 / (4 * 5)) * sum;
    sum = 1 - square * (1.0 / (2 * 3)) * sum;
    return (1 - 2 * (whole & 1)) * angle * sum;
}

/* For x >= 0. */
ANY_DEVICE double filter_sinc(double x)
{
    double ratio = sin_of_half_turns(x) / (x * 3.141592653589793);
    return x == 0.0 ? 1.0 : ratio;
}

/* The weight of `input` before the window is normalised. `inverse_scale` is 1 / MAX(scale, 1). */
ANY_DEVICE double filter_weight(enum filter filter, int input, double center, double inverse_scale)
{
    double offset = (input - center + 0.5) * inverse_scale, x = __builtin_fabs(offset);
    if (filter == FILTER_BOX)
        return offset > -0.5 && offset <= 0.5 ? 1.0 : 0.0;
    if (filter == FILTER_HAMMING) {
        /* Pillow's constants are floats, and do not add up to the 1 that it has at 0. */
        double weight = filter_sinc(x) * (0.54f + 0.46f * sin_of_half_turns(x + 0.5));
        return x == 0.0 ? 1.0 : x < 1.0 ? weight : 0.0;
    }
    if (filter == FILTER_LANCZOS) {
        double weight = filter_sinc(x) * filter_sinc(x / 3);
        return x < 3.0 ? weight : 0.0;
    }
    if (filter == FILTER_BILINEAR)
        return x < 1.0 ? 1.0 - x : 0.0;
    double inner = (1.5 * x - 2.5) * x * x + 1.0;
    double outer = (((x - 5.0) * x + 8.0) * x - 4.0) * -0.5;
    return x < 1.0 ? inner : x < 2.0 ? outer : 0.0;
}

ANY_DEVICE int32_t filter_fixed_weight(double weight, double window_sum)
{
    double normalized = weight / window_sum;
    return (int32_t)((normalized < 0.0 ? -0.5 : 0.5) + normalized * (1 << WEIGHT_BITS));
}

/* Turns a sum of pixels times fixed weights into a pixel. */
ANY_DEVICE uint8_t filter_round(int32_t sum)
{
    int32_t value = (sum + (1 << (WEIGHT_BITS - 1))) >> WEIGHT_BITS;
    return (uint8_t)CLAMP(value, 0, 255);
}

#endif
