/* The reference convolution: the definition in arithmetic.h, in plain C. */
#include "src/pixel/convolve/isas.h"

#include <math.h>

/* `group` is the first input plane of the channel's group. */
static float convolve_one(const struct convolution *convolution, const float *group,
                          struct extent size, int channel, int x, int y)
{
    const struct convolution_shape *shape = &convolution->shape;
    bool is_int8 = shape->precision == PRECISION_INT8;
    size_t k = (size_t)channel * convolution_terms(shape);
    float sum = convolution->bias[channel];
    int32_t int_sum = 0;
    for (int c = 0; c < shape->in_channels / shape->groups; c++)
        for (int i = 0; i < shape->y.kernel; i++)
            for (int j = 0; j < shape->x.kernel; j++, k++) {
                int row = convolution_source(&shape->y, y, i);
                int column = convolution_source(&shape->x, x, j);
                if (row < 0 || row >= size.height || column < 0 || column >= size.width)
                    continue;
                float input = group[((ptrdiff_t)c * size.height + row) * size.width + column];
                if (is_int8)
                    int_sum +=
                        int8_value(input, shape->int8_per_unit) * convolution->int8_weights[k];
                else
                    sum = fmaf(round_to(shape->precision, input), convolution->weights[k], sum);
            }
    if (is_int8)
        return int8_output(int_sum, convolution->scales[channel], convolution->bias[channel]);
    return float_output(sum);
}

int convolve_plain(const struct convolution *convolution, const float *in, struct extent size,
                   float *out, struct buffer *scratch, struct prong_error *err)
{
    (void)scratch;
    (void)err;
    const struct convolution_shape *shape = &convolution->shape;
    int width = convolution_length(&shape->x, size.width);
    int height = convolution_length(&shape->y, size.height);
    ptrdiff_t group_values =
        (ptrdiff_t)shape->in_channels / shape->groups * size.width * size.height;
    for (int channel = 0; channel < shape->out_channels; channel++) {
        const float *group = in + channel / (shape->out_channels / shape->groups) * group_values;
        for (int y = 0; y < height; y++)
            for (int x = 0; x < width; x++)
                *out++ = convolve_one(convolution, group, size, channel, x, y);
    }
    return 0;
}
