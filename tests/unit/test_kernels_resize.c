/* The resize kernels of every isa against plain C, on the tables that real passes make. */
#include "src/render/taps.h"
#include "tests/unit/support/compare_isas.h"
#include "tests/unit/support/harness.h"
#include "tests/unit/support/images.h"

#include <math.h>

/* Source and scaled lengths. They lie around each change in the number of taps, and around the
 * reduction at which outputs no longer share a load. */
static const int ratios[][2] = {
    {1, 50}, {1, 7}, {2, 3}, {99, 100}, {1, 1},   {101, 100}, {5, 4}, {3, 2},  {2, 1},  {21, 10},
    {3, 1},  {7, 2}, {4, 1}, {41, 10},  {43, 10}, {6, 1},     {8, 1}, {17, 2}, {20, 1}, {50, 1}};

/* One past two of the widest vectors. */
enum { MAX_LENGTH = 129 };

struct resize {
    struct pass pass; /* only `x` is used */
    struct tap_table table;
    struct planes in;
    struct buffer table_memory, in_memory;
    char description[128];
};

/* An axis of `length` outputs, which may be cropped, flipped, and padded on either side. */
static void make_random_resize(struct resize *resize, struct rng *rng, int length,
                               const int ratio[2])
{
    struct pass *pass = &resize->pass;
    struct pass_axis *axis = &pass->x;
    *resize = (struct resize){.pass.x.length = length};
    pass->filter =
        rng_int(rng, 0, 6)
            ? rng_int(rng, FILTER_BILINEAR, rng_int(rng, 0, 2) ? FILTER_BICUBIC : FILTER_LANCZOS)
            : FILTER_NEAREST;
    pass->padding_mode = rng_int(rng, PADDING_CONSTANT, PADDING_SYMMETRIC);
    bool pads = rng_int(rng, 0, 2) == 0;
    axis->scaled_length = pads ? rng_int(rng, 1, length) : length + rng_int_or_edge(rng, 0, 9);
    axis->source_length = MAX(axis->scaled_length * ratio[0] / ratio[1], 1);
    axis->source_start = rng_int_or_edge(rng, 0, 70);
    axis->keep_start = pads ? rng_int_or_edge(rng, 0, axis->scaled_length / 3) : 0;
    axis->keep_end = axis->scaled_length;
    int spare = axis->scaled_length - length;
    int lowest = rng_int(rng, MIN(spare, 0), MAX(spare, 0));
    axis->direction = rng_int(rng, 0, 1) ? 1 : -1;
    axis->origin = axis->direction > 0 ? lowest : lowest + length - 1;
    snprintf(resize->description, sizeof resize->description,
             "%d to %d, %d outputs from %d by %d, filter %d, padding %d", axis->source_length,
             axis->scaled_length, length, axis->origin, axis->direction, pass->filter,
             pass->padding_mode);

    struct prong_error err;
    struct kernels plain;
    kernels_select(&plain, 0);
    expect_success(taps_build(&resize->table, &resize->table_memory, &plain, pass, axis, &err));
}

static void for_each_resize(void (*check)(struct resize *resize, struct rng *rng))
{
    struct rng rng = {.state = 1};
    for (int length = 1; length <= MAX_LENGTH; length++)
        for (size_t r = 0; r < COUNT_OF(ratios); r++) {
            if (length > 2 * TAP_GROUP + 1 && rng_int(&rng, 0, 3))
                continue;
            struct resize resize;
            make_random_resize(&resize, &rng, length, ratios[r]);
            check(&resize, &rng);
            buffer_free(&resize.table_memory);
            buffer_free(&resize.in_memory);
        }
}

static void check_taps(struct resize *resize, struct rng *rng)
{
    (void)rng;
    const struct tap_table *plain = &resize->table;
    size_t row_bytes = (size_t)plain->stride * sizeof(int32_t);
    for (int isa = 1; isa < kernels_isa_count(); isa++) {
        struct prong_error err;
        struct kernels kernels;
        struct tap_table table;
        struct buffer memory = {0};
        kernels_select(&kernels, isa);
        expect_success(taps_build(&table, &memory, &kernels, &resize->pass, &resize->pass.x, &err));
        expect(table.taps == plain->taps && memcmp(table.start, plain->start, row_bytes) == 0 &&
                   memcmp(table.weights, plain->weights, row_bytes * (size_t)table.taps) == 0,
               "%s, %s: the table differs", kernels.isa, resize->description);
        buffer_free(&memory);
    }
    for (int i = 0; i < plain->stride; i++) {
        int sum = 0;
        for (int t = 0; t < plain->taps; t++)
            sum += plain->weights[t * plain->stride + i];
        expect(abs(sum - (1 << WEIGHT_BITS)) <= plain->taps / 2,
               "%s: the weights of output %d sum to %d", resize->description, i, sum);
    }
}

/* The table as this isa prepares it. */
static struct tap_table table_for(const struct kernels *kernels, const struct resize *resize)
{
    static _Alignas(BUFFER_ALIGNMENT)
        uint8_t room[ROUND_UP(MAX_LENGTH, TAP_GROUP) * PREPARED_BYTES_PER_OUTPUT];
    struct tap_table table = resize->table;
    if (kernels->prepare_taps)
        kernels->prepare_taps(&table, room);
    return table;
}

static void call_across(const struct kernels *kernels, const struct planes *out,
                        const void *context)
{
    const struct resize *resize = context;
    struct planes cropped = *out;
    cropped.width = resize->table.outputs;
    struct tap_table table = table_for(kernels, resize);
    kernels->resize_across(&cropped, &resize->in, &table);
}

static void check_across(struct resize *resize, struct rng *rng)
{
    const struct pass_axis *axis = &resize->pass.x;
    int rows = rng_int(rng, 1, 9), channels = rng_int(rng, 0, 1) ? 1 : RGB_CHANNELS;
    struct extent size = {axis->source_start + axis->source_length, rows};
    resize->in = random_image(rng, &resize->in_memory, size, channels);
    struct kernel_case test = {.call = call_across,
                               .arguments = resize,
                               .size = {ROUND_UP(axis->length, TAP_GROUP), rows},
                               .channels = channels,
                               .defined = {0, 0, axis->length, rows}};
    snprintf(test.description, sizeof test.description, "%s, %d rows", resize->description, rows);
    expect_isas_agree(rng, &test);
}

static void call_down(const struct kernels *kernels, const struct planes *out, const void *context)
{
    const struct resize *resize = context;
    struct tap_table table = table_for(kernels, resize);
    kernels->resize_down(out, &resize->in, &table);
}

static void check_down_at(struct resize *resize, struct rng *rng, int width)
{
    const struct pass_axis *axis = &resize->pass.x;
    int rows = axis->source_start + axis->source_length;
    int channels = rng_int(rng, 0, 3) ? 1 : RGB_CHANNELS;
    struct extent room = {width, rows + resize->table.taps};
    resize->in = random_image(rng, &resize->in_memory, room, channels);
    resize->in.height = rows;
    struct kernel_case test = {.call = call_down,
                               .arguments = resize,
                               .size = {width, axis->length},
                               .channels = channels,
                               .defined = {0, 0, width, axis->length}};
    snprintf(test.description, sizeof test.description, "%s, %d wide", resize->description, width);
    expect_isas_agree(rng, &test);
}

static void check_down(struct resize *resize, struct rng *rng)
{
    check_down_at(resize, rng, rng_int(rng, 1, 20));
}

TEST(tables_agree_and_weights_sum_to_one)
{
    for_each_resize(check_taps);
}

TEST(resize_across_agrees)
{
    for_each_resize(check_across);
}

TEST(resize_down_agrees_at_every_height)
{
    for_each_resize(check_down);
}

TEST(resize_down_agrees_at_every_width)
{
    struct rng rng = {.state = 2};
    for (int width = 1; width <= MAX_LENGTH; width++)
        for (size_t r = (size_t)width % 3; r < COUNT_OF(ratios); r += 3) {
            struct resize resize;
            make_random_resize(&resize, &rng, rng_int(&rng, 1, 6), ratios[r]);
            check_down_at(&resize, &rng, width);
            buffer_free(&resize.table_memory);
            buffer_free(&resize.in_memory);
        }
}

/* Weights that are cut into digits come nearest to overflowing on pixels of only 0 and 255, and
 * each scale has other weights. Row y holds the bits of y, so every output meets every such
 * pattern. */
TEST(bilinear_agrees_on_the_extreme_pixels_at_every_scale)
{
    enum { PATTERNS = 1 << TAP_RUN, LENGTH = MAX_LENGTH - 1 };
    struct rng rng = {.state = 3};
    struct kernels plain;
    struct prong_error err;
    kernels_select(&plain, 0);
    for (int source = LENGTH / 2; source <= 2 * LENGTH + 1; source++) {
        struct resize resize = {.pass = {.x = {.source_length = source,
                                               .scaled_length = LENGTH - source % 3,
                                               .direction = 1},
                                         .filter = FILTER_BILINEAR}};
        struct pass_axis *axis = &resize.pass.x;
        axis->keep_end = axis->length = axis->scaled_length;
        expect_success(
            taps_build(&resize.table, &resize.table_memory, &plain, &resize.pass, axis, &err));
        for (int down = 0; down < 2; down++) {
            struct extent size = down ? (struct extent){4 * PATTERNS, source + resize.table.taps}
                                      : (struct extent){source, PATTERNS};
            resize.in = random_image(&rng, &resize.in_memory, size, 1);
            for (int y = 0; y < size.height; y++)
                for (int x = 0; x < size.width; x++)
                    resize.in.plane[0][y * resize.in.stride + x] =
                        (down ? x >> y % TAP_RUN : y >> x % TAP_RUN) & 1 ? 255 : 0;
            struct extent made = down ? (struct extent){size.width, axis->length}
                                      : (struct extent){axis->length, PATTERNS};
            struct kernel_case test = {.call = down ? call_down : call_across,
                                       .arguments = &resize,
                                       .size = {ROUND_UP(made.width, TAP_GROUP), made.height},
                                       .channels = 1,
                                       .defined = {0, 0, made.width, made.height}};
            snprintf(test.description, sizeof test.description, "%d to %d", source, axis->length);
            expect_isas_agree(&rng, &test);
        }
        buffer_free(&resize.table_memory);
        buffer_free(&resize.in_memory);
    }
}

/* The filters as Pillow computes them, with libm. */
static double libm_weight(enum filter filter, double x)
{
    double angle = x * M_PI, third = x / 3 * M_PI;
    if (x == 0)
        return 1;
    if (filter == FILTER_HAMMING)
        return fabs(x) < 1 ? sin(angle) / angle * (0.54f + 0.46f * cos(angle)) : 0;
    return x >= -3 && x < 3 ? sin(angle) / angle * (sin(third) / third) : 0;
}

/* Returns how many there are. */
static int expect_libm_weights(enum filter filter, int inputs, int outputs, int output)
{
    double scale = (double)inputs / outputs, center = (output + 0.5) * scale;
    double inverse = 1 / MAX(scale, 1), ours = 0, theirs = 0;
    struct tap_window window = filter_window(center, filter_support(filter, scale), inputs);
    for (int i = window.start; i < window.end; i++) {
        ours += filter_weight(filter, i, center, inverse);
        theirs += libm_weight(filter, (i - center + 0.5) * inverse);
    }
    for (int i = window.start; i < window.end; i++)
        expect(filter_fixed_weight(filter_weight(filter, i, center, inverse), ours) ==
                   filter_fixed_weight(libm_weight(filter, (i - center + 0.5) * inverse), theirs),
               "filter %d from %d to %d, input %d of output %d", filter, inputs, outputs, i,
               output);
    return window.end - window.start;
}

TEST(the_weights_that_need_sines_are_those_of_libm)
{
    struct rng rng = {.state = 6};
    for (int weights = 0; weights < 1100000;) {
        int inputs = rng_int(&rng, 1, 2000), outputs = rng_int(&rng, 1, 1400);
        enum filter filter = rng_int(&rng, FILTER_HAMMING, FILTER_LANCZOS);
        weights += expect_libm_weights(filter, inputs, outputs, rng_int(&rng, 0, outputs - 1));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(tables_agree_and_weights_sum_to_one),
        cmocka_unit_test(resize_across_agrees),
        cmocka_unit_test(resize_down_agrees_at_every_height),
        cmocka_unit_test(resize_down_agrees_at_every_width),
        cmocka_unit_test(bilinear_agrees_on_the_extreme_pixels_at_every_scale),
        cmocka_unit_test(the_weights_that_need_sines_are_those_of_libm),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
