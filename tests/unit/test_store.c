/* Rounding to the 16-bit floats, and the types and layouts of a stored sample. */
#include "src/pixel/floats.h"
#include "src/recipe/recipe.h"
#include "src/render/render.h"
#include "tests/unit/support/harness.h"
#include "tests/unit/support/images.h"

#include <float.h>
#include <math.h>

/* The value of positive bits. Infinity's gives the next power of two, which is where it rounds. */
static double value_of(int bits, int mantissa_bits)
{
    int bias = (1 << (14 - mantissa_bits)) - 1, exponent = bits >> mantissa_bits;
    int mantissa = (bits & ((1 << mantissa_bits) - 1)) | (exponent ? 1 << mantissa_bits : 0);
    return ldexp(mantissa, MAX(exponent, 1) - bias - mantissa_bits);
}

static void expect_bits(uint16_t (*convert)(float), float value, int bits)
{
    expect(convert(value) == bits && convert(-value) == (bits | 0x8000), "%a gives %04x, not %04x",
           value, convert(value), bits);
}

/* Every finite value, the tie above it, and the floats on both sides of that. */
static void expect_nearest_even(uint16_t (*convert)(float), int mantissa_bits)
{
    int infinity = 0x7FFF >> mantissa_bits << mantissa_bits;
    for (int bits = 0; bits < infinity; bits++) {
        double value = value_of(bits, mantissa_bits);
        float tie = (float)((value + value_of(bits + 1, mantissa_bits)) / 2);
        expect_bits(convert, (float)value, bits);
        expect_bits(convert, nextafterf(tie, 0), bits);
        expect_bits(convert, tie, bits + bits % 2);
        expect_bits(convert, nextafterf(tie, INFINITY), bits + 1);
    }
    expect_bits(convert, FLT_MAX, infinity);
    expect_bits(convert, FLT_TRUE_MIN, 0);
}

TEST(float16_rounds_to_nearest_even)
{
    expect_bits(float16_bits, 1, 0x3C00);
    expect_nearest_even(float16_bits, 10);
}

TEST(bfloat16_rounds_to_nearest_even)
{
    expect_bits(bfloat16_bits, 1, 0x3F80);
    expect_nearest_even(bfloat16_bits, 7);
}

static double stored_value(const uint8_t *at, enum dtype dtype)
{
    float single;
    uint16_t half;
    if (dtype == DTYPE_UINT8)
        return *at;
    if (dtype == DTYPE_FLOAT32) {
        memcpy(&single, at, sizeof single);
        return single;
    }
    memcpy(&half, at, sizeof half);
    return (half >> 15 ? -1 : 1) * value_of(half & 0x7FFF, dtype == DTYPE_FLOAT16 ? 10 : 7);
}

static void check_sample(const struct planes *image, const struct chain *chain,
                         const struct store *store, const uint8_t *sample)
{
    static const double tolerance[DTYPE_COUNT] = {0, 1e-6, 0x1p-10, 0x1p-7};
    int pixels = image->width * image->height;
    for (int c = 0; c < RGB_CHANNELS; c++)
        for (int i = 0; i < pixels; i++) {
            int x = i % image->width, y = i / image->width;
            double wanted = *pixel_at(image, c, x, y);
            if (store->dtype != DTYPE_UINT8)
                wanted /= 255;
            if (store->dtype != DTYPE_UINT8 && chain->normalizes)
                wanted = (wanted - chain->mean[c]) / chain->std[c];
            size_t index = store->layout == LAYOUT_NCHW ? c * pixels + i : i * RGB_CHANNELS + c;
            double got = stored_value(sample + index * store->value_bytes, store->dtype);
            expect(fabs(got - wanted) <= tolerance[store->dtype] * MAX(fabs(wanted), 1),
                   "%s %s: value %zu is %g, not %g", dtype_names[store->dtype],
                   layout_names[store->layout], index, got, wanted);
        }
}

TEST(each_dtype_and_layout_holds_the_pixels)
{
    struct prong_error err;
    struct rng rng = {.state = 1};
    struct buffer memory = {0};
    struct view_recipe view = {.result = {.size = {37, 11},
                                          .channels = RGB_CHANNELS,
                                          .mean = {0.2, 0.5, 0.7},
                                          .std = {0.25, 0.5, 2}}};
    struct recipe recipe = {.view_count = 1, .view = {&view}};
    struct kernels kernels;
    struct renderer renderer = {.kernels = &kernels};
    struct plan plan;
    kernels_select(&kernels, kernels_isa_count() - 1);
    plan_compile(&plan, view.result.size, &(struct steps){.size = view.result.size});
    for (int choice = 0; choice < DTYPE_COUNT * 4; choice++) {
        struct planes image = random_image(&rng, &memory, view.result.size, RGB_CHANNELS);
        struct memory_source source;
        struct store store;
        view.result.normalizes = choice & 1;
        expect_success(store_prepare(&store, &recipe, choice / 4,
                                     choice & 2 ? LAYOUT_NHWC : LAYOUT_NCHW, &err));
        uint8_t *sample = malloc(store.sample_bytes);
        expect(sample, "out of memory");
        expect_success(render_sample(&renderer, memory_source_open(&source, image), &plan, &store,
                                     sample, &err));
        check_sample(&image, &view.result, &store, sample);
        free(sample);
    }
    renderer_free(&renderer);
    buffer_free(&memory);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(float16_rounds_to_nearest_even),
        cmocka_unit_test(bfloat16_rounds_to_nearest_even),
        cmocka_unit_test(each_dtype_and_layout_holds_the_pixels),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
