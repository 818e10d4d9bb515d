/* torch's grid_sample, for every device. torchvision uses it for the elastic transform, and for the
 * warps inside AugMix, even on a Pillow image. It works in float32, in coordinates that run from -1
 * to 1 over the image. The roundings are those of torch on x86. */
#ifndef PRONG_PIXEL_SAMPLING_GRID_H
#define PRONG_PIXEL_SAMPLING_GRID_H

#include "src/pixel/noise.h"
#include "src/pixel/pass.h"
#include "src/pixel/stencil.h"
#include "src/pixel/tensor_color.h"

enum { MAX_FIELD_RADIUS = 256 };

/* The Gaussian that smooths one component of a displacement field. weight[k] multiplies the sum of
 * the two values k away, which at 0 is the centre twice. */
struct field_blur {
    int32_t radius; /* less than both of the image's sides */
    float across[MAX_FIELD_RADIUS + 1], down[MAX_FIELD_RADIUS + 1];
};

/* The input point of each output pixel. An `axis` is 0 for x and 1 for y. */
struct sampling_grid {
    struct extent size; /* of the whole input, and of the whole output */
    enum filter filter; /* nearest or bilinear */
    /* Without a fill, what lies outside the input counts as black. */
    int32_t has_fill;
    uint8_t fill[4];
    /* An affine grid has no `blur`. Its matrix takes pixels from the image's centre. */
    float matrix[2][3];
    /* An elastic grid is the identity plus smoothed noise. `blur` has one for each axis, in host
     * memory that lives as long as the recipe. */
    const struct field_blur *blur;
    uint32_t seed;
    float alpha[2];
};

ANY_DEVICE int grid_side(const struct sampling_grid *grid, int axis)
{
    return axis ? grid->size.height : grid->size.width;
}

ANY_DEVICE float grid_affine_at(const struct sampling_grid *grid, int axis, int x, int y)
{
    const float *m = grid->matrix[axis];
    float across = (float)x - (float)(grid->size.width - 1) * 0.5f;
    float down = (float)y - (float)(grid->size.height - 1) * 0.5f;
    return across * m[0] + down * m[1] + m[2];
}

/* The centre of a pixel, by torch.linspace, which counts from the nearer end. */
ANY_DEVICE float grid_identity_at(int position, int side)
{
    float last = (float)((double)(side - 1) / side), increment = 2 * last / (float)MAX(side - 1, 1);
    return position < side / 2 ? multiply_add(increment, (float)position, -last)
                               : multiply_add(-increment, (float)(side - 1 - position), last);
}

/* Uniform in (-1, 1). docs/ops.md defines it. */
ANY_DEVICE float field_noise_at(const struct sampling_grid *grid, int axis, int x, int y)
{
    uint32_t row = (uint32_t)axis * (uint32_t)grid->size.height + (uint32_t)y;
    uint32_t index = row * (uint32_t)grid->size.width + (uint32_t)x;
    return unit_of_bits(scramble(scramble(index) ^ grid->seed)) * 2 - 1;
}

/* The noise is blurred across by this, and then down by `field_down_at`. */
ANY_DEVICE float field_across_at(const struct sampling_grid *grid, const struct field_blur *blur,
                                 int axis, int x, int y)
{
    float sum = 0;
    for (int k = 0; k <= blur->radius; k++)
        sum += blur->across[k] *
               (field_noise_at(grid, axis, reflect_within(x - k, grid->size.width), y) +
                field_noise_at(grid, axis, reflect_within(x + k, grid->size.width), y));
    return sum;
}

ANY_DEVICE float field_scale(const struct sampling_grid *grid, int axis, float smoothed)
{
    return smoothed * grid->alpha[axis] / (float)grid_side(grid, axis);
}

/* The displacement in row `y` of a column of a dense plane. */
ANY_DEVICE float field_down_at(const struct sampling_grid *grid, const struct field_blur *blur,
                               int axis, const float *column, int y)
{
    ptrdiff_t stride = grid->size.width;
    float sum = 0;
    for (int k = 0; k <= blur->radius; k++)
        sum += blur->down[k] * (column[reflect_within(y - k, grid->size.height) * stride] +
                                column[reflect_within(y + k, grid->size.height) * stride]);
    return field_scale(grid, axis, sum);
}

/* The two inputs on one axis. One outside the image has a weight of 0, and an index within it. */
struct grid_taps {
    int32_t first, second;
    float first_weight, second_weight;
};

ANY_DEVICE struct grid_taps grid_taps_at(const struct sampling_grid *grid, int axis, float point)
{
    int side = grid_side(grid, axis);
    float position = multiply_add(point + 1, (float)side * 0.5f, -0.5f);
    position = CLAMP(position, -2.0f, (float)side + 1);
    position = grid->filter == FILTER_NEAREST ? rintf(position) : position;
    int first = (int)position - (position < (float)(int)position);
    float fraction = position - (float)first;
    struct grid_taps taps = {.first = CLAMP(first, 0, side - 1),
                             .second = CLAMP(first + 1, 0, side - 1),
                             .first_weight = (uint32_t)first < (uint32_t)side ? 1 - fraction : 0,
                             .second_weight =
                                 (uint32_t)(first + 1) < (uint32_t)side ? fraction : 0};
    return taps;
}

ANY_DEVICE float grid_weigh(struct grid_taps x, struct grid_taps y, float top_left, float top_right,
                            float bottom_left, float bottom_right)
{
    float sum = top_left * (y.first_weight * x.first_weight);
    sum = multiply_add(top_right, y.first_weight * x.second_weight, sum);
    sum = multiply_add(bottom_left, y.second_weight * x.first_weight, sum);
    return multiply_add(bottom_right, y.second_weight * x.second_weight, sum);
}

/* How much of an output pixel comes from the image. */
ANY_DEVICE float grid_coverage(struct grid_taps x, struct grid_taps y)
{
    return grid_weigh(x, y, 1, 1, 1, 1);
}

ANY_DEVICE uint8_t grid_value(const struct sampling_grid *grid, int channel, const uint8_t *plane,
                              ptrdiff_t stride, struct grid_taps x, struct grid_taps y,
                              float coverage)
{
    const uint8_t *top = plane + y.first * stride, *bottom = plane + y.second * stride;
    float value = grid_weigh(x, y, top[x.first], top[x.second], bottom[x.first], bottom[x.second]);
    float fill = grid->fill[channel];
    if (grid->has_fill)
        value = (value - fill) * coverage + fill;
    /* Adding 2^23 rounds half to even. */
    int32_t rounded = (int32_t)(value + 8388608.0f) - 8388608;
    return (uint8_t)MIN(rounded, 255);
}

#endif
