/* The arithmetic of colour, for every device. It gives Pillow's bytes, rounding errors included,
 * and has no branch that would keep a compiler from vectorising it. */
#ifndef PRONG_PLAN_COLOR_H
#define PRONG_PLAN_COLOR_H

#include "src/base/numbers.h"

#include <stdint.h>

enum { LEVELS = 256 };

struct rgb {
    int32_t red, green, blue;
};

ANY_DEVICE int32_t grey_of(struct rgb pixel)
{
    return (pixel.red * 19595 + pixel.green * 38470 + pixel.blue * 7471 + 0x8000) >> 16;
}

/* `from` at a factor of 0 and `to` at 1. Keep the factor within a million. */
ANY_DEVICE int32_t blend_levels(int32_t from, int32_t to, float factor)
{
    int32_t level = (int32_t)((float)from + factor * (float)(to - from));
    return CLAMP(level, 0, 255);
}

/* The product is exact in a double, and a float's would round up to the next level. */
ANY_DEVICE int32_t level_of_share(float share)
{
    return (int32_t)((double)share * 255.0);
}

ANY_DEVICE int32_t hue_of(struct rgb in, int32_t most, int32_t least)
{
    /* Of the two channels after the largest, one is the least, and counts as 1. */
    int32_t next = in.red == most ? in.green : in.green == most ? in.blue : in.red;
    int32_t last = in.red == most ? in.blue : in.green == most ? in.red : in.green;
    float start = in.red == most ? 0.0f : in.green == most ? 2.0f : 4.0f;
    float middle = (float)(most - MAX(next, last)) / (float)MAX(most - least, 1);
    float sixths = next >= last ? (start + 1.0f) - middle : (start - 1.0f) + middle;
    float lap = sixths < 0.0f ? 1.0f : 0.0f;
    return level_of_share((float)((double)sixths * (1.0 / 6.0) + (double)lap));
}

/* Through 8-bit HSV, as Pillow goes. `shift` is added to the hue, modulo 256. */
ANY_DEVICE struct rgb shift_hue_of(struct rgb in, int32_t shift)
{
    int32_t most = MAX(in.red, MAX(in.green, in.blue));
    int32_t least = MIN(in.red, MIN(in.green, in.blue));
    int32_t saturation = level_of_share((float)(most - least) / (float)MAX(most, 1));
    int32_t sixths = 6 * ((hue_of(in, most, least) + shift) & 255);
    int32_t sector = (sixths * 257 + 257) >> 16, along = sixths - 255 * sector;
    int32_t drop = saturation * (sector & 1 ? along : 255 - along);
    int32_t low = (int32_t)((float)(most * (255 - saturation)) * (1.0f / 255) + 0.5f);
    int32_t middle = (int32_t)((double)(most * (65025 - drop)) * (1.0 / 65025) + 0.5);
    struct rgb out;
    out.red = (sector == 1) | (sector == 4) ? middle : (sector == 2) | (sector == 3) ? low : most;
    out.green = (sector == 1) | (sector == 2) ? most : (sector == 4) | (sector == 5) ? low : middle;
    out.blue = (sector == 2) | (sector == 5) ? middle : (sector == 3) | (sector == 4) ? most : low;
    return out;
}

/* Contrast blends each level with this mean of the image's greys. */
ANY_DEVICE int32_t mean_level(uint64_t sum, uint64_t pixels)
{
    return (int32_t)((2 * sum + pixels) / (2 * pixels));
}

ANY_DEVICE int32_t autocontrast_level(int32_t level, int32_t least, int32_t most)
{
    if (most <= least)
        return level;
    double scale = 255.0 / (most - least);
    int32_t stretched = (int32_t)(level * scale + -least * scale);
    return CLAMP(stretched, 0, 255);
}

/* `below` pixels of the channel are darker than `level`, and `brightest` have its highest level. */
ANY_DEVICE int32_t equalize_level(int32_t level, uint32_t below, uint32_t brightest,
                                  uint32_t pixels)
{
    uint32_t step = (pixels - brightest) / 255;
    return step ? (int32_t)MIN((step / 2 + below) / step, 255u) : level;
}

#endif
