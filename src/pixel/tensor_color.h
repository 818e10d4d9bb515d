/* torchvision's colour arithmetic on a uint8 tensor, for every device. AugMix uses it even on a
 * Pillow image. It works in float32, and the roundings are those of torch on x86. */
#ifndef PRONG_PIXEL_TENSOR_COLOR_H
#define PRONG_PIXEL_TENSOR_COLOR_H

#include "src/pixel/color.h"

/* a * b + c with an exact product, as in a fused multiply-add, which not every processor has. */
ANY_DEVICE float multiply_add(float a, float b, float c)
{
    return (float)((double)a * b + c);
}

/* The weights of a pixel value and of what it is blended with. Each is rounded from a double. */
struct blend {
    float factor, complement;
};

ANY_DEVICE int32_t truncate_value(float value)
{
    int32_t whole = (int32_t)value;
    return CLAMP(whole, 0, 255);
}

ANY_DEVICE int32_t tensor_grey_of(struct rgb pixel)
{
    float sum = multiply_add((float)pixel.green, 0.587f, (float)pixel.red * 0.2989f);
    return (int32_t)multiply_add((float)pixel.blue, 0.114f, sum);
}

ANY_DEVICE int32_t tensor_blend(float other, int32_t value, struct blend blend)
{
    return truncate_value(multiply_add(other, blend.complement, (float)value * blend.factor));
}

ANY_DEVICE struct rgb tensor_saturate(struct rgb in, struct blend blend)
{
    float grey = (float)tensor_grey_of(in);
    struct rgb out = {.red = tensor_blend(grey, in.red, blend),
                      .green = tensor_blend(grey, in.green, blend),
                      .blue = tensor_blend(grey, in.blue, blend)};
    return out;
}

ANY_DEVICE int32_t tensor_contrast_value(int32_t value, uint64_t sum, uint32_t pixels,
                                         struct blend blend)
{
    return tensor_blend((float)sum / (float)pixels, value, blend);
}

ANY_DEVICE int32_t tensor_autocontrast_value(int32_t value, int32_t min, int32_t max)
{
    if (max <= min)
        return value;
    return truncate_value((float)(value - min) / ((float)(max - min) * (float)(1.0 / 255)));
}

ANY_DEVICE int32_t tensor_sharpen(int32_t smooth, int32_t value, struct blend blend)
{
    return truncate_value(multiply_add((float)(smooth - value), blend.complement, (float)value));
}

/* AugMix adds up weighted images: its input, and the result of each chain of ops on that input. */
struct branch {
    float weight;
    /* The first saves its input, and the last gives the sum. The others give the saved image. */
    uint8_t is_first, is_last;
};

ANY_DEVICE float branch_sum(struct branch branch, float before, int32_t value)
{
    return (branch.is_first ? 0 : before) + branch.weight * (float)value;
}

#endif
