#include "src/pixel/convolve/convolution.h"

#include "src/base/hash.h"
#include "src/pixel/convolve/isas.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

const char *const precision_names[] = {"fp32", "fp16", "bf16", "int8", NULL};

static const double largest_fp16 = 65504;
/* Far enough below FLT_MAX that rounding cannot overflow. */
static const double largest_value = 1e38;

/* A subnormal weight adds nothing of note, and slows x86 a hundredfold. */
static float without_subnormal(float value)
{
    return fabsf(value) < FLT_MIN ? 0.0F : value;
}

static float largest_of(const float *values, size_t count)
{
    float largest = 0;
    for (size_t i = 0; i < count; i++)
        largest = MAX(largest, fabsf(values[i]));
    return largest;
}

/* Returns the sum of the row's magnitudes, as does `quantize_row`. */
static double round_row(struct convolution *convolution, int channel, const float *row)
{
    int terms = convolution_terms(&convolution->shape);
    float *weights = convolution->weights + (size_t)channel * terms;
    double sum = 0;
    for (int k = 0; k < terms; k++) {
        weights[k] = without_subnormal(round_to(convolution->shape.precision, row[k]));
        sum += fabsf(weights[k]);
    }
    return sum;
}

static double quantize_row(struct convolution *convolution, int channel, const float *row)
{
    int terms = convolution_terms(&convolution->shape);
    int8_t *quantized = convolution->int8_weights + (size_t)channel * terms;
    double quantum = (double)largest_of(row, terms) / INT8_MAX_VALUE, sum = 0;
    for (int k = 0; k < terms && quantum > 0; k++) {
        quantized[k] = (int8_t)rint(row[k] / quantum);
        sum += abs(quantized[k]) * quantum;
    }
    double scale = quantum / convolution->shape.int8_per_unit;
    convolution->scales[channel] = without_subnormal((float)MIN(scale, largest_value));
    return sum;
}

static int check_ranges(const struct convolution_shape *shape, const float *weights,
                        double largest_input, struct prong_error *err)
{
    int terms = convolution_terms(shape), max_terms = INT32_MAX / (INT8_MAX_VALUE * INT8_MAX_VALUE);
    bool is_fp16 = shape->precision == PRECISION_FP16;
    double weight = largest_of(weights, (size_t)shape->out_channels * terms);
    double limit = is_fp16 ? largest_fp16 : largest_value;
    if (weight > limit || largest_input > limit)
        return fail_with(err, "%s %g, and %s takes at most %g; %s",
                         weight > limit ? "a weight is" : "an input can be",
                         weight > limit ? weight : largest_input, precision_names[shape->precision],
                         limit, is_fp16 ? "use precision bf16 or fp32" : "scale the weights down");
    if (shape->precision == PRECISION_INT8 && terms > max_terms)
        return fail_with(err,
                         "an output is the sum of %d products, and int8 can add %d; use another "
                         "precision",
                         terms, max_terms);
    return 0;
}

static uint64_t hash_of(const struct convolution *convolution)
{
    size_t channels = (size_t)convolution->shape.out_channels;
    size_t count = channels * convolution_terms(&convolution->shape);
    uint64_t hash = hash_bytes(&convolution->shape, sizeof convolution->shape);
    hash = hash_extend(hash, convolution->bias, channels * sizeof(float));
    if (convolution->weights)
        return hash_extend(hash, convolution->weights, count * sizeof(float));
    hash = hash_extend(hash, convolution->scales, channels * sizeof(float));
    return hash_extend(hash, convolution->int8_weights, count);
}

static int fill(struct convolution *convolution, const float *weights, const float *bias,
                double largest_input, struct prong_error *err)
{
    struct convolution_shape *shape = &convolution->shape;
    size_t channels = (size_t)shape->out_channels, terms = (size_t)convolution_terms(shape);
    bool is_int8 = shape->precision == PRECISION_INT8;
    convolution->bias = calloc(channels, sizeof(float));
    if (is_int8) {
        convolution->int8_weights = calloc(channels, terms);
        convolution->scales = calloc(channels, sizeof(float));
    } else {
        convolution->weights = calloc(channels * terms, sizeof(float));
    }
    if (!convolution->bias ||
        (is_int8 ? !convolution->int8_weights || !convolution->scales : !convolution->weights))
        return fail_memory(err);

    largest_input = MAX(largest_input, 1e-30);
    shape->int8_per_unit = is_int8 ? (float)(INT8_MAX_VALUE / largest_input) : 0;
    /* Room for the rounding of an input, and of each sum. */
    double margin = (1 + 0x1p-7) * (1 + (double)terms * 0x1p-23);
    for (int o = 0; o < shape->out_channels; o++) {
        const float *row = weights + o * terms;
        double gain = is_int8 ? quantize_row(convolution, o, row) : round_row(convolution, o, row);
        convolution->bias[o] = bias ? without_subnormal(bias[o]) : 0;
        double largest = (gain * largest_input + fabsf(convolution->bias[o])) * margin;
        convolution->largest_output = MAX(convolution->largest_output, largest);
    }
    if (convolution->largest_output > largest_value)
        return fail_with(err,
                         "an output can be %g, which overflows float32; scale the weights down",
                         convolution->largest_output);
    convolution->hash = hash_of(convolution);
    return panels_make(&convolution->panels, convolution, err);
}

struct convolution *convolution_make(struct convolution_shape shape, const float *weights,
                                     const float *bias, double largest_input,
                                     struct prong_error *err)
{
    if (check_ranges(&shape, weights, largest_input, err) < 0)
        return NULL;
    struct convolution *convolution = calloc(1, sizeof *convolution);
    if (!convolution) {
        (void)fail_memory(err);
        return NULL;
    }
    convolution->shape = shape;
    if (fill(convolution, weights, bias, largest_input, err) < 0) {
        convolution_free(convolution);
        return NULL;
    }
    return convolution;
}

void convolution_free(struct convolution *convolution)
{
    if (!convolution)
        return;
    free(convolution->weights);
    free(convolution->int8_weights);
    free(convolution->scales);
    free(convolution->bias);
    panels_free(&convolution->panels);
    free(convolution);
}

int convolution_resize(const struct convolution *convolution, struct extent *size,
                       struct prong_error *err)
{
    const struct convolution_shape *shape = &convolution->shape;
    const struct convolution_axis *x = &shape->x, *y = &shape->y;
    int width = size->width + x->before + x->after, height = size->height + y->before + y->after;
    if (width < convolution_dilated_kernel(x) || height < convolution_dilated_kernel(y))
        return fail_with(err,
                         "the kernel covers [%d, %d], and the padded image is only [%d, %d]; add "
                         "padding, or make the image larger",
                         convolution_dilated_kernel(y), convolution_dilated_kernel(x), height,
                         width);
    struct extent out = {convolution_length(x, size->width), convolution_length(y, size->height)};
    /* Kernels count values in 32 bits. */
    if (MAX((double)shape->in_channels * width * height,
            (double)shape->out_channels * out.width * out.height) > 1 << 28)
        return fail_with(err,
                         "[%d, %d, %d] with its padding becomes [%d, %d, %d], and each may have "
                         "2^28 values; make the image smaller",
                         shape->in_channels, height, width, shape->out_channels, out.height,
                         out.width);
    *size = out;
    return 0;
}

static convolver *convolver_for(const char *isa)
{
#ifdef __x86_64__
    if (strcmp(isa, "avx2") == 0 && __builtin_cpu_supports("fma"))
        return convolve_avx2;
    if (strcmp(isa, "avx512") == 0)
        return convolve_avx512;
    if (strcmp(isa, "avx512icl") == 0)
        return convolve_avx512icl;
#elif defined(__aarch64__)
    if (strcmp(isa, "neon") == 0)
        return convolve_neon;
#endif
    (void)isa;
    return convolve_plain;
}

int convolution_apply(const struct convolution *convolution, const struct kernels *kernels,
                      const float *in, struct extent size, float *out, struct buffer *scratch,
                      struct prong_error *err)
{
    return convolver_for(kernels->isa)(convolution, in, size, out, scratch, err);
}
