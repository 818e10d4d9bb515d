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

/* `from` at a factor of 0 and `to` at 1. Keep the factor within a million. */
ANY_DEVICE int32_t blend_values(int32_t from, int32_t to, float factor)
{
    int32_t level = (int32_t)((float)from + factor * (float)(to - from));
    return CLAMP(level, 0, 255);
}

/* The product is exact in a double, and a float's would round up to the next level. */
ANY_DEVICE int32_t level_of_share(float share)
{
    return (int32_t)((double)share * 255.0);
}

/* Compilers turn nested conditions into branches. */
ANY_DEVICE int32_t pick(int32_t condition, int32_t yes, int32_t no)
{
    return no ^ ((yes ^ no) & -condition);
}

ANY_DEVICE int32_t hue_of(struct rgb in, int32_t max, int32_t min)
{
    /* Of the two channels after the largest, one is the least, and counts as 1. */
    int32_t next = pick(in.red == max, in.green, pick(in.green == max, in.blue, in.red));
    int32_t last = pick(in.red == max, in.blue, pick(in.green == max, in.red, in.green));
    int32_t start = pick(in.red == max, 0, pick(in.green == max, 2, 4));
    int32_t way = pick(next >= last, 1, -1);
    float middle = (float)(max - MAX(next, last)) / (float)MAX(max - min, 1);
    float sixths = (float)(start + way) - (float)way * middle;
    int32_t lap = pick(start + way < 0, 1, 0);
    return level_of_share((float)((double)sixths * (1.0 / 6.0) + (double)lap));
}

/* Through 8-bit HSV, as Pillow goes. `shift` is added to the hue, modulo 256. */
ANY_DEVICE struct rgb shift_hue_of(struct rgb in, int32_t shift)
{
    int32_t max = MAX(in.red, MAX(in.green, in.blue));
    int32_t min = MIN(in.red, MIN(in.green, in.blue));
    int32_t saturation = level_of_share((float)(max - min) / (float)MAX(max, 1));
    int32_t sixths = 6 * ((hue_of(in, max, min) + shift) & 255);
    int32_t sector = (sixths * 257 + 257) >> 16, along = sixths - 255 * sector;
    int32_t drop = saturation * (sector & 1 ? along : 255 - along);
    int32_t low = (int32_t)((float)(max * (255 - saturation)) * (1.0f / 255) + 0.5f);
    int32_t middle = (int32_t)((double)(max * (65025 - drop)) * (1.0 / 65025) + 0.5);
    /* In each third of the circle the channels have the same three parts, passed on by one. */
    int32_t falling = pick(sector & 1, middle, max), rising = pick(sector & 1, max, middle);
    int32_t is_second = sector >> 1 == 1, is_third = sector >> 1 == 2;
    struct rgb out = {pick(is_second, low, pick(is_third, rising, falling)),
                      pick(is_second, falling, pick(is_third, low, rising)),
                      pick(is_second, rising, pick(is_third, falling, low))};
    return out;
}

/* Contrast blends each level with this mean of the image's greys. */
ANY_DEVICE int32_t mean_value(uint64_t sum, uint64_t pixels)
{
    return (int32_t)((2 * sum + pixels) / (2 * pixels));
}

ANY_DEVICE int32_t autocontrast_value(int32_t level, int32_t min, int32_t max)
{
    if (max <= min)
        return level;
    double scale = 255.0 / (max - min);
    int32_t stretched = (int32_t)(level * scale + -min * scale);
    return CLAMP(stretched, 0, 255);
}

/* `below` pixels of the channel are darker than `level`, and `brightest` have its highest level. */
ANY_DEVICE int32_t equalize_value(int32_t level, uint32_t below, uint32_t brightest,
                                  uint32_t pixels)
{
    uint32_t step = (pixels - brightest) / 255;
    return step ? (int32_t)MIN((step / 2 + below) / step, 255u) : level;
}

#endif
