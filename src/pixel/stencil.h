/* The arithmetic of the stencils, for every device. Each function makes one value from a line of
 * `length` values that lie `stride` apart. They are symmetric and sum in integers, so a flip gives
 * the same bytes before or after them. */
#ifndef PRONG_PIXEL_STENCIL_H
#define PRONG_PIXEL_STENCIL_H

#include "src/pixel/color.h"

#include <stddef.h>

enum {
    MAX_GAUSSIAN_RADIUS = 63,
    GAUSSIAN_FRACTION_BITS = 7,
    BOX_PASSES = 3,
    BOX_WEIGHT_BITS = 24,
};

/* weight[k] / 65536 multiplies the sum of the two values k away. At 0 that is the centre twice. */
struct gaussian_axis {
    int32_t radius; /* less than the image's side */
    uint16_t weight[MAX_GAUSSIAN_RADIUS + 1];
};

/* torchvision's, to within one pixel value: down and then across, reflecting at the edges. */
struct gaussian {
    struct gaussian_axis x, y;
};

/* Pillow's GaussianBlur: BOX_PASSES across and then as many down, repeating the edges. */
struct box_blur {
    int32_t radius;
    uint32_t weight, edge_weight; /* of each value within the radius, and of the next one out */
};

ANY_DEVICE int reflect_within(int position, int length)
{
    return position < 0 ? -position : position < length ? position : 2 * length - 2 - position;
}

ANY_DEVICE uint16_t gaussian_term(uint16_t pair, uint16_t weight)
{
    return (uint16_t)((uint32_t)pair * weight >> 16);
}

/* Makes up for what the terms lose, on average, by rounding down. */
ANY_DEVICE uint16_t gaussian_bias(const struct gaussian_axis *axis)
{
    return (uint16_t)((axis->radius + 1) / 2);
}

ANY_DEVICE uint8_t gaussian_round(uint16_t sum)
{
    uint16_t value =
        (uint16_t)(sum + (1 << (GAUSSIAN_FRACTION_BITS - 1))) >> GAUSSIAN_FRACTION_BITS;
    return (uint8_t)MIN(value, 255);
}

ANY_DEVICE uint16_t gaussian_down_at(const struct gaussian_axis *axis, const uint8_t *line,
                                     ptrdiff_t stride, int position, int length)
{
    uint16_t sum = gaussian_bias(axis);
    for (int k = 0; k <= axis->radius; k++) {
        int pair = line[reflect_within(position - k, length) * stride] +
                   line[reflect_within(position + k, length) * stride];
        sum += gaussian_term((uint16_t)(pair << GAUSSIAN_FRACTION_BITS), axis->weight[k]);
    }
    return sum;
}

ANY_DEVICE uint8_t gaussian_across_at(const struct gaussian_axis *axis, const uint16_t *line,
                                      int position, int length)
{
    uint16_t sum = gaussian_bias(axis);
    for (int k = 0; k <= axis->radius; k++) {
        int pair =
            line[reflect_within(position - k, length)] + line[reflect_within(position + k, length)];
        sum += gaussian_term((uint16_t)pair, axis->weight[k]);
    }
    return gaussian_round(sum);
}

ANY_DEVICE uint8_t box_round(struct box_blur box, uint32_t within, uint32_t edges)
{
    uint32_t sum = within * box.weight + edges * box.edge_weight;
    return (uint8_t)((sum + (1u << (BOX_WEIGHT_BITS - 1))) >> BOX_WEIGHT_BITS);
}

ANY_DEVICE uint8_t box_at(struct box_blur box, const uint8_t *line, ptrdiff_t stride, int position,
                          int length)
{
    uint32_t within = 0;
    for (int k = -box.radius; k <= box.radius; k++)
        within += line[CLAMP(position + k, 0, length - 1) * stride];
    uint32_t edges = (uint32_t)line[MAX(position - box.radius - 1, 0) * stride] +
                     line[MIN(position + box.radius + 1, length - 1) * stride];
    return box_round(box, within, edges);
}

/* For a pixel that is not on the border. Sharpening does not change border pixels. */
ANY_DEVICE int32_t smooth_at(const uint8_t *pixel, ptrdiff_t stride)
{
    const uint8_t *above = pixel - stride, *below = pixel + stride;
    uint16_t sum = (uint16_t)(above[-1] + above[0] + above[1] + pixel[-1] + 5 * pixel[0] +
                              pixel[1] + below[-1] + below[0] + below[1] + 6);
    return sum / 13;
}

ANY_DEVICE uint8_t sharpen_at(const uint8_t *pixel, ptrdiff_t stride, float factor)
{
    return (uint8_t)blend_values(smooth_at(pixel, stride), pixel[0], factor);
}

#endif
