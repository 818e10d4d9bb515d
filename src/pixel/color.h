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

/* A hue shift goes through 8-bit HSV, as Pillow's does. It has four parts, each in the narrowest
 * type that serves, so that a loop over one part fills its vectors. Pillow mixes floats and
 * doubles; these give the same result for every colour. */
struct rgb8 {
    uint8_t red, green, blue;
};

/* The hue in sixths of a turn is `sixth` plus `offset / range`. */
struct hue_ratio {
    uint8_t max, range;
    int8_t sixth;
    int16_t offset;
};

/* One of the two channels that are not the largest is the minimum, and Pillow's ratio for it is
 * exactly 1. Only the other needs a division. */
ANY_DEVICE struct hue_ratio hue_ratio_of(struct rgb8 in)
{
    uint8_t max = MAX(in.green, in.blue), min = MIN(in.green, in.blue);
    max = MAX(max, in.red);
    min = MIN(min, in.red);
    uint8_t next = in.green == max ? in.blue : in.red, last = in.green == max ? in.red : in.green;
    int8_t start = in.green == max ? 2 : 4;
    next = in.red == max ? in.green : next;
    last = in.red == max ? in.blue : last;
    start = in.red == max ? 0 : start;
    uint8_t middle = MAX(next, last), below = (uint8_t)(max - middle);
    struct hue_ratio ratio = {.max = max,
                              .range = (uint8_t)(max - min),
                              .sixth = (int8_t)(middle == next ? start + 1 : start - 1),
                              .offset = (int16_t)(middle == next ? -below : below)};
    return ratio;
}

ANY_DEVICE uint8_t hue_of(struct hue_ratio ratio)
{
    uint8_t divisor = MAX(ratio.range, 1);
    float sixth = ratio.sixth, turns = (sixth + (float)ratio.offset / divisor) / 6;
    return (uint8_t)(int32_t)((turns + (sixth < 0 ? 1.0f : 0.0f)) * 255);
}

ANY_DEVICE uint8_t saturation_of(struct hue_ratio ratio)
{
    uint8_t divisor = MAX(ratio.max, 1);
    return (uint8_t)(int32_t)((float)ratio.range / divisor * 255);
}

/* The two lower channels, and the sixth of the hue circle that puts the three in order. */
struct hue_levels {
    uint8_t low, middle, sector;
};

ANY_DEVICE uint16_t divide_by_255(uint32_t value)
{
    return (uint16_t)value / 255;
}

ANY_DEVICE struct hue_levels hue_levels_of(uint8_t hue, uint8_t saturation, uint8_t max)
{
    uint16_t sixths = (uint16_t)(6 * hue), sector = divide_by_255(sixths);
    uint16_t along = (uint16_t)(sixths - 255 * sector), rest = (uint16_t)(255 - along);
    uint16_t drop = (uint16_t)(saturation * (sector & 1 ? along : rest));
    /* max * drop / 255^2, rounded, by the two digits of `drop` in base 255. */
    uint16_t high = divide_by_255(drop), low = (uint16_t)(drop - 255 * high);
    uint16_t fall = divide_by_255(max * high + 127u + divide_by_255(max * low + 127u));
    struct hue_levels levels = {.low = (uint8_t)(max - divide_by_255(max * saturation + 127u)),
                                .middle = (uint8_t)(max - fall),
                                .sector = (uint8_t)sector};
    return levels;
}

/* Each third of the hue circle uses the same three values, rotated by one channel. */
ANY_DEVICE struct rgb8 rgb_of_levels(struct hue_levels levels, uint8_t max)
{
    uint8_t is_odd = levels.sector & 1, third = levels.sector & 6, low = levels.low;
    uint8_t falling = is_odd ? levels.middle : max, rising = is_odd ? max : levels.middle;
    struct rgb8 out = {.red = third == 4 ? rising : falling,
                       .green = third == 4 ? low : rising,
                       .blue = third == 4 ? falling : low};
    out.red = third == 2 ? low : out.red;
    out.green = third == 2 ? falling : out.green;
    out.blue = third == 2 ? rising : out.blue;
    return out;
}

/* `shift` is added to the hue, modulo 256. */
ANY_DEVICE struct rgb shift_hue_of(struct rgb in, int32_t shift)
{
    struct rgb8 bytes = {
        .red = (uint8_t)in.red, .green = (uint8_t)in.green, .blue = (uint8_t)in.blue};
    struct hue_ratio ratio = hue_ratio_of(bytes);
    uint8_t hue = (uint8_t)(hue_of(ratio) + shift);
    bytes = rgb_of_levels(hue_levels_of(hue, saturation_of(ratio), ratio.max), ratio.max);
    struct rgb out = {.red = bytes.red, .green = bytes.green, .blue = bytes.blue};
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
