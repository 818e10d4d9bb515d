/* The arithmetic of colour, for every device. It gives Pillow's bytes, rounding errors included,
 * and has no branch that would keep a compiler from vectorising it. */
#ifndef PRONG_PIXEL_COLOR_H
#define PRONG_PIXEL_COLOR_H

#include "src/base/numbers.h"

#include <stdint.h>

enum { PIXEL_VALUES = 256 };

struct rgb {
    int32_t red, green, blue;
};

ANY_DEVICE int32_t grey_of(struct rgb pixel)
{
    return (pixel.red * 19595 + pixel.green * 38470 + pixel.blue * 7471 + 0x8000) >> 16;
}

/* Gives `from` at a factor of 0 and `to` at 1. The factor must be within a million. */
ANY_DEVICE int32_t blend_values(int32_t from, int32_t to, float factor)
{
    int32_t value = (int32_t)((float)from + factor * (float)(to - from));
    return CLAMP(value, 0, 255);
}

/* Multiplies in double, where the product is exact. In float it could round up to the next pixel
 * value. */
ANY_DEVICE int32_t value_of_fraction(float fraction)
{
    return (int32_t)((double)fraction * 255.0);
}

/* `condition ? yes : no`, for a condition of 0 or 1. Compilers turn nested conditionals into
 * branches. */
ANY_DEVICE int32_t select_int(int32_t condition, int32_t yes, int32_t no)
{
    return no ^ ((yes ^ no) & -condition);
}

ANY_DEVICE int32_t hue_of(struct rgb in, int32_t max, int32_t min)
{
    /* One of the two channels that are not the largest is the minimum, and Pillow's ratio for it is
     * exactly 1. Only the other needs a division. */
    int32_t next =
        select_int(in.red == max, in.green, select_int(in.green == max, in.blue, in.red));
    int32_t last =
        select_int(in.red == max, in.blue, select_int(in.green == max, in.red, in.green));
    int32_t start = select_int(in.red == max, 0, select_int(in.green == max, 2, 4));
    int32_t direction = select_int(next >= last, 1, -1);
    float middle = (float)(max - MAX(next, last)) / (float)MAX(max - min, 1);
    float sixths = (float)(start + direction) - (float)direction * middle;
    int32_t wrap = select_int(start + direction < 0, 1, 0);
    return value_of_fraction((float)((double)sixths * (1.0 / 6.0) + (double)wrap));
}

/* Through 8-bit HSV, as Pillow goes. `shift` is added to the hue, modulo 256. */
ANY_DEVICE struct rgb shift_hue_of(struct rgb in, int32_t shift)
{
    int32_t max = MAX(in.red, MAX(in.green, in.blue));
    int32_t min = MIN(in.red, MIN(in.green, in.blue));
    int32_t saturation = value_of_fraction((float)(max - min) / (float)MAX(max, 1));
    int32_t sixths = 6 * ((hue_of(in, max, min) + shift) & 255);
    int32_t sector = (sixths * 257 + 257) >> 16, along = sixths - 255 * sector;
    int32_t drop = saturation * (sector & 1 ? along : 255 - along);
    int32_t low = (int32_t)((float)(max * (255 - saturation)) * (1.0f / 255) + 0.5f);
    int32_t middle = (int32_t)((double)(max * (65025 - drop)) * (1.0 / 65025) + 0.5);
    /* Each third of the hue circle uses the same three values, rotated by one channel. */
    int32_t falling = select_int(sector & 1, middle, max),
            rising = select_int(sector & 1, max, middle);
    int32_t is_second = sector >> 1 == 1, is_third = sector >> 1 == 2;
    struct rgb out = {.red = select_int(is_second, low, select_int(is_third, rising, falling)),
                      .green = select_int(is_second, falling, select_int(is_third, low, rising)),
                      .blue = select_int(is_second, rising, select_int(is_third, falling, low))};
    return out;
}

/* The mean grey of an image, rounded. Contrast blends each pixel value with it. */
ANY_DEVICE int32_t mean_value(uint64_t sum, uint64_t pixels)
{
    return (int32_t)((2 * sum + pixels) / (2 * pixels));
}

ANY_DEVICE int32_t autocontrast_value(int32_t value, int32_t min, int32_t max)
{
    if (max <= min)
        return value;
    double scale = 255.0 / (max - min);
    int32_t stretched = (int32_t)(value * scale + -min * scale);
    return CLAMP(stretched, 0, 255);
}

/* `below` pixels of the channel are darker than `value`, and `brightest` have its highest value. */
ANY_DEVICE int32_t equalize_value(int32_t value, uint32_t below, uint32_t brightest,
                                  uint32_t pixels)
{
    uint32_t pixels_per_value = (pixels - brightest) / 255;
    return pixels_per_value ? (int32_t)MIN((pixels_per_value / 2 + below) / pixels_per_value, 255u)
                            : value;
}

#endif
