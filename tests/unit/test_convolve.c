/* Convolutions of random shapes: each isa against plain C, and plain C against doubles. */
#include "src/recipe/convolution_settings.h"
#include "tests/unit/support/harness.h"
#include "tests/unit/support/rng.h"

#include <math.h>

enum { GUARD = 24 };

struct trial {
    struct convolution_shape shape;
    struct extent in_size, out_size;
    float *weights, *bias, *in;
    size_t out_count;
    double range;
    struct convolution *convolution;
};

/* A fifth are zeros of either sign. */
static float *random_floats(struct rng *rng, size_t count, double range)
{
    float *values = malloc(count * sizeof *values);
    expect(values, "out of memory");
    for (size_t i = 0; i < count; i++) {
        values[i] = (float)(range * rng_int(rng, -10000000, 10000000) / 1e7);
        values[i] *= rng_int(rng, 0, 4) ? 1.0F : 0.0F;
    }
    return values;
}

static struct convolution_axis random_axis(struct rng *rng, int *length)
{
    struct convolution_axis axis;
    axis.kernel = rng_int(rng, 1, 6);
    axis.stride = rng_int(rng, 0, 1) ? rng_int(rng, 1, 2) : rng_int(rng, 1, 8);
    axis.dilation = rng_int(rng, 0, 1) ? 1 : rng_int(rng, 1, 6);
    axis.before = rng_int_or_edge(rng, 0, 7);
    axis.after = rng_int_or_edge(rng, 0, 7);
    int beyond = rng_int_or_edge(rng, 0, 24);
    *length = MAX(convolution_dilated_kernel(&axis) - axis.before - axis.after + beyond, 1);
    return axis;
}

static struct trial trial_of(struct rng *rng, struct convolution_shape shape, struct extent size,
                             double range, double weight_range)
{
    struct prong_error err;
    struct trial trial = {.shape = shape, .in_size = size, .out_size = size, .range = range};
    trial.weights =
        random_floats(rng, (size_t)shape.out_channels * convolution_terms(&shape), weight_range);
    if (rng_int(rng, 0, 1))
        trial.bias = random_floats(rng, (size_t)shape.out_channels, range * weight_range);
    trial.in = random_floats(rng, (size_t)shape.in_channels * size.width * size.height, range);
    trial.convolution = convolution_make(shape, trial.weights, trial.bias, range, &err);
    expect(trial.convolution, "%s", err.text);
    expect_success(convolution_resize(trial.convolution, &trial.out_size, &err));
    trial.out_count = (size_t)shape.out_channels * trial.out_size.width * trial.out_size.height;
    return trial;
}

static struct trial random_trial(struct rng *rng, enum precision precision, double range,
                                 double weight_range)
{
    struct convolution_shape shape = {.precision = precision};
    struct extent size;
    shape.x = random_axis(rng, &size.width);
    shape.y = random_axis(rng, &size.height);
    shape.groups = rng_int(rng, 0, 2) ? 1 : rng_int(rng, 2, 3);
    shape.in_channels = shape.groups * rng_int(rng, 1, 3);
    shape.out_channels = shape.groups * rng_int(rng, 1, 18 / shape.groups);
    return trial_of(rng, shape, size, range, weight_range);
}

static void trial_free(struct trial *trial)
{
    convolution_free(trial->convolution);
    free(trial->weights);
    free(trial->bias);
    free(trial->in);
}

/* The output of one isa, between guards and not aligned to a vector. */
static float *output_of(const struct trial *trial, int isa, struct buffer *scratch)
{
    struct prong_error err;
    struct kernels kernels;
    size_t bytes = (trial->out_count + 2 * GUARD + 1) * sizeof(float);
    float *out = malloc(bytes);
    expect(out, "out of memory");
    memset(out, 0xA5, bytes);
    if (scratch->data) /* what it held must not matter, and these are NaNs */
        memset(scratch->data, 0xFF, scratch->capacity);
    kernels_select(&kernels, isa);
    expect_success(convolution_apply(trial->convolution, &kernels, trial->in, trial->in_size,
                                     out + GUARD + 1, scratch, &err));
    return out;
}

static void expect_same_for_all_isas(struct trial trial, int number)
{
    struct buffer scratch = {0};
    float *plain = output_of(&trial, 0, &scratch);
    for (int isa = 1; isa < kernels_isa_count(); isa++) {
        float *fast = output_of(&trial, isa, &scratch);
        for (size_t i = 0; i < trial.out_count + 2 * GUARD + 1; i++)
            expect(bits_of_float(plain[i]) == bits_of_float(fast[i]),
                   "trial %d in %s with isa %d: value %d is %a, not %a", number,
                   precision_names[trial.shape.precision], isa, (int)i - GUARD - 1, fast[i],
                   plain[i]);
        free(fast);
    }
    free(plain);
    buffer_free(&scratch);
    trial_free(&trial);
}

TEST(isas_agree_on_random_shapes)
{
    struct rng rng = {.state = 1};
    for (int i = 0; i < 240; i++)
        expect_same_for_all_isas(random_trial(&rng, (enum precision)(i % PRECISION_COUNT), 2.5, 1),
                                 i);
}

TEST(isas_agree_where_products_underflow)
{
    struct rng rng = {.state = 2};
    for (int i = 0; i < 12; i++)
        expect_same_for_all_isas(random_trial(&rng, (enum precision)(i % PRECISION_COUNT),
                                              i < 8 ? 1e-20 : 1e-4,
                                              i < 4   ? 1e-25
                                              : i < 8 ? 1e-20
                                                      : 1e-5),
                                 i);
}

/* Wide enough for several bands, the last of them short, and for a dilation longer than one. */
TEST(isas_agree_across_bands)
{
    static const struct convolution_axis downs[] = {
        {.kernel = 3, .stride = 1, .dilation = 1, .before = 1, .after = 1},
        {.kernel = 3, .stride = 2, .dilation = 1, .before = 2},
        {.kernel = 2, .stride = 1, .dilation = 40, .before = 9, .after = 3},
        {.kernel = 3, .stride = 4, .dilation = 6, .after = 5}};
    struct rng rng = {.state = 3};
    for (int i = 0; i < 16; i++) {
        struct convolution_shape shape = {
            .x = {.kernel = 5, .stride = i < 8 ? 1 : 3, .dilation = 1, .before = 2, .after = 2},
            .y = downs[i / 2 % 4],
            .in_channels = 2,
            .out_channels = 1,
            .groups = 1,
            .precision = i % 2 ? PRECISION_INT8 : PRECISION_FP32};
        expect_same_for_all_isas(trial_of(&rng, shape, (struct extent){601, 101}, 1, 1), i);
    }
}

TEST(int8_sums_reach_the_end_of_32_bits)
{
    struct prong_error err;
    struct convolution_shape shape = {.x = {.kernel = 8, .stride = 1, .dilation = 1},
                                      .y = {.kernel = 1, .stride = 1, .dilation = 1},
                                      .in_channels = 16643,
                                      .out_channels = 1,
                                      .groups = 1,
                                      .precision = PRECISION_INT8};
    int terms = convolution_terms(&shape);
    float *ones = malloc((terms + 8) * sizeof *ones), out;
    expect(ones, "out of memory");
    for (int i = 0; i < terms + 8; i++)
        ones[i] = 1;
    struct convolution *convolution = convolution_make(shape, ones, NULL, 1, &err);
    expect(convolution, "%s", err.text);
    struct buffer scratch = {0};
    for (int isa = 0; isa < kernels_isa_count(); isa++) {
        struct kernels kernels;
        kernels_select(&kernels, isa);
        expect_success(convolution_apply(convolution, &kernels, ones, (struct extent){8, 1}, &out,
                                         &scratch, &err));
        expect(fabs((double)out - terms) < 0.05, "isa %d sums %d ones to %g", isa, terms, out);
    }
    shape.in_channels++;
    expect_error(convolution_make(shape, ones, NULL, 1, &err) ? 0 : -1, "int8 can add 133144");
    buffer_free(&scratch);
    convolution_free(convolution);
    free(ones);
}

struct exact {
    double value, bound;
};

/* An output in doubles, and the bound on its error that docs/convolve.md gives. */
static struct exact exact_output(const struct trial *trial, int channel, int x, int y)
{
    const struct convolution_shape *shape = &trial->shape;
    int terms = convolution_terms(shape), taps = shape->x.kernel * shape->y.kernel;
    int first_plane = channel / (shape->out_channels / shape->groups) * (terms / taps);
    double sum = trial->bias ? trial->bias[channel] : 0, magnitudes = fabs(sum);
    double input_magnitudes = 0, weight_magnitudes = 0, largest_weight = 0;
    for (int k = 0; k < terms; k++) {
        int row = y * shape->y.stride + k % taps / shape->x.kernel * shape->y.dilation;
        int column = x * shape->x.stride + k % shape->x.kernel * shape->x.dilation;
        row -= shape->y.before;
        column -= shape->x.before;
        struct extent size = trial->in_size;
        double weight = trial->weights[channel * terms + k], input = 0;
        if (row >= 0 && row < size.height && column >= 0 && column < size.width)
            input = trial->in[((first_plane + k / taps) * size.height + row) * size.width + column];
        sum += weight * input;
        magnitudes += fabs(weight * input);
        input_magnitudes += fabs(input);
        weight_magnitudes += fabs(weight);
        largest_weight = MAX(largest_weight, fabs(weight));
    }
    const double rounding[PRECISION_COUNT] = {
        [PRECISION_FP16] = 0x1p-10 * magnitudes + 0x1p-25 * (input_magnitudes + weight_magnitudes),
        [PRECISION_BF16] = 0x1p-7 * magnitudes,
        [PRECISION_INT8] =
            (trial->range * weight_magnitudes + largest_weight * input_magnitudes) / 254};
    double sums = shape->precision == PRECISION_INT8 ? 4 : terms;
    return (struct exact){
        .value = sum, .bound = 1.01 * (rounding[shape->precision] + sums * 0x1p-24 * magnitudes)};
}

TEST(each_precision_keeps_its_bound_against_doubles)
{
    struct rng rng = {.state = 4};
    struct buffer scratch = {0};
    double closest[PRECISION_COUNT] = {0};
    for (int i = 0; i < 80; i++) {
        enum precision precision = (enum precision)(i % PRECISION_COUNT);
        struct trial trial = random_trial(&rng, precision, 2.5, 0.3);
        float *out = output_of(&trial, 0, &scratch);
        int width = trial.out_size.width, pixels = width * trial.out_size.height;
        for (int at = 0; at < (int)trial.out_count; at++) {
            struct exact exact = exact_output(&trial, at / pixels, at % width, at % pixels / width);
            double value = out[GUARD + 1 + at], error = fabs(value - exact.value);
            expect(error <= exact.bound, "trial %d: %g is not within %g of %g", i, value,
                   exact.bound, exact.value);
            assert_true(fabs(value) <= trial.convolution->largest_output);
            if (error > 0)
                closest[precision] = MAX(closest[precision], error / exact.bound);
        }
        free(out);
        trial_free(&trial);
    }
    /* So the bounds are tight, and no precision is quietly a better one. */
    for (int precision = 0; precision < PRECISION_COUNT; precision++)
        expect(closest[precision] > 0.3, "%s errs by only %g of its bound",
               precision_names[precision], closest[precision]);
    buffer_free(&scratch);
}

static float fp16_value(int bits)
{
    return ldexpf((float)(bits % 1024 + (bits >= 1024 ? 1024 : 0)), MAX(bits / 1024, 1) - 25);
}

static void expect_rounding(enum precision precision, float low, float high, bool is_low_even)
{
    float middle = (low + high) / 2;
    assert_true(round_to(precision, low) == low && round_to(precision, -high) == -high);
    assert_true(round_to(precision, nextafterf(middle, 0)) == low);
    assert_true(round_to(precision, nextafterf(middle, INFINITY)) == high);
    assert_true(round_to(precision, -middle) == -(is_low_even ? low : high));
}

TEST(rounding_is_to_nearest_with_ties_to_even)
{
    for (int bits = 0; bits < 0x7BFF; bits++)
        expect_rounding(PRECISION_FP16, fp16_value(bits), fp16_value(bits + 1), bits % 2 == 0);
    for (uint32_t bits = 0; bits < 0x7E00; bits++)
        expect_rounding(PRECISION_BF16, float_of_bits(bits << 16), float_of_bits((bits + 1) << 16),
                        bits % 2 == 0);
    for (int quarters = -600; quarters <= 600; quarters++)
        assert_int_equal(int8_value((float)quarters / 8, 2),
                         CLAMP(lrint(quarters / 4.0), -127, 127));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(isas_agree_on_random_shapes),
        cmocka_unit_test(isas_agree_where_products_underflow),
        cmocka_unit_test(isas_agree_across_bands),
        cmocka_unit_test(int8_sums_reach_the_end_of_32_bits),
        cmocka_unit_test(each_precision_keeps_its_bound_against_doubles),
        cmocka_unit_test(rounding_is_to_nearest_with_ties_to_even),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
