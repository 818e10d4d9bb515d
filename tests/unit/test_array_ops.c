/* The float path: every isa and every cut into pieces gives the bytes of plain C, which are the
 * same on every processor. tests/e2e/test_array_ops.py compares them with NumPy's. */
#include "src/pixel/array/arithmetic.h"
#include "src/pixel/array/kernels.h"
#include "src/recipe/array/foreground.h"
#include "tests/unit/support/harness.h"
#include "tests/unit/support/random_array.h"

#include <math.h>

enum { GUARD = 0xA5, MARGIN = 64 };

static struct prong_error err;
static struct random_array array;
static struct array_steps steps;
static struct kernels kernels;
static struct array_renderer renderer = {.kernels = &kernels};
static struct buffer plain, fast;

static int render(struct array_source *source, int isa, struct buffer *out, size_t skipped)
{
    size_t bytes = random_array_result_bytes(&array), room = skipped + bytes + MARGIN;
    expect_success(buffer_reserve(out, room, &err));
    memset(out->data, GUARD + (source == &array.whole.source), room);
    uint8_t guard = out->data[0];
    kernels_select(&kernels, isa);
    int result = array_render(&renderer, source, &steps, array.form, out->data + skipped, &err);
    for (size_t i = 0; i < skipped + MARGIN; i++)
        expect(out->data[i < skipped ? i : bytes + i] == guard, "%s writes outside", array.words);
    return result;
}

/* Returns the hash of the result. */
static uint64_t compare_with_plain(struct rng *rng)
{
    size_t bytes = random_array_result_bytes(&array);
    struct sample_key key = {.position = rng_int(rng, 0, 1000)};
    expect_success(random_array_elements(&array, rng, &err));
    expect_success(array_draw(&renderer, &array.recipe, key, array.shape, NULL, &steps, &err));
    expect(array_shapes_equal(steps.shape, array.result), "%s has another shape", array.words);
    expect_success(render(&array.whole.source, 0, &plain, 0));
    size_t skipped = 4 * (size_t)rng_int(rng, 0, 16);
    for (int isa = 0; isa < kernels_isa_count(); isa++) {
        expect_success(render(&array.chunked.memory.source, isa, &fast, skipped));
        expect(memcmp(plain.data, fast.data + skipped, bytes) == 0, "%s differs with %s from %s",
               array.words, kernels.isa, element_names[array.format.type]);
    }
    return kernels.hash(plain.data, bytes);
}

static int read_words(const char *words, struct array_shape shape, enum element_type type,
                      enum dtype dtype)
{
    snprintf(array.words, sizeof array.words, "%s", words);
    array.shape = shape;
    array.format = (struct element_format){type};
    array.form = (struct array_form){.dtype = dtype};
    array.channels_last = false;
    return random_array_read(&array, &err);
}

static int read_for_floats(const char *words, struct array_shape shape)
{
    return read_words(words, shape, ELEMENT_FLOAT32, DTYPE_FLOAT32);
}

TEST(random_recipes_give_the_same_bytes_everywhere)
{
    uint64_t digest = 0;
    for (uint64_t seed = 0; seed < 400; seed++) {
        struct rng rng = {seed};
        expect_success(random_array_recipe(&array, &rng, &err));
        digest = digest * 31 + compare_with_plain(&rng);
    }
    /* It changes only when the draws or the values do, and then old outputs no longer match. */
    expect(digest == 0x63cc1ee2643a97e2, "the digest is %#llx", (unsigned long long)digest);
}

TEST(large_results_are_streamed_with_the_same_bytes)
{
    static const char *const recipes[] = {"pad padding=3 normalize mean=1,2,3,4,5 std=3",
                                          "random_horizontal_flip p=1", "random_roll"};
    struct rng rng = {1};
    for (size_t i = 0; i < COUNT_OF(recipes); i++) {
        struct array_shape shape = {{5, 1, i == 2 ? 430 : 215, 1001}};
        expect_success(
            read_words(recipes[i], shape, ELEMENT_FLOAT32, i == 2 ? DTYPE_FLOAT16 : DTYPE_FLOAT32));
        array.form.channels_last = i == 1;
        compare_with_plain(&rng);
    }
}

TEST(only_what_lies_under_a_crop_is_read)
{
    struct rng rng = {1};
    expect_success(read_for_floats("gaussian_noise resize size=50,50 center_crop size=10 "
                                   "select_channels channels=2,3",
                                   (struct array_shape){{6, 1, 100, 100}}));
    compare_with_plain(&rng);
    assert_int_equal(array.chunked.selected, 2 * 22 * 22 * kernels_isa_count());
}

TEST(log1p_is_within_two_units_of_the_last_place)
{
    for (uint32_t bits = 1; bits < bits_of_float(-1.0f); bits += 4099) {
        float x = float_of_bits(bits);
        double exact = log1p((double)x);
        float unit = nextafterf(fabsf((float)exact), INFINITY) - fabsf((float)exact);
        expect(!isfinite(x) || fabs(log1p_of_float(x) - exact) <= 2.0 * unit, "log1p(%a) is %a", x,
               log1p_of_float(x));
    }
    assert_true(log1p_of_float(0) == 0 && log1p_of_float(-1) == -INFINITY);
    assert_true(log1p_of_float(INFINITY) == INFINITY && isnan(log1p_of_float(-1.5f)));
    assert_true(isnan(log1p_of_float(NAN)) && isnan(log1p_of_float(-INFINITY)));
}

TEST(every_float16_survives_the_way_through_float32)
{
    static uint16_t halves[UINT16_MAX + 1], stored[UINT16_MAX + 1];
    static float floats[UINT16_MAX + 1];
    for (size_t i = 0; i < COUNT_OF(halves); i++)
        halves[i] = (uint16_t)i;
    for (int isa = 0; isa < kernels_isa_count(); isa++) {
        kernels_select(&kernels, isa);
        array_kernels_for(&kernels)->convert(floats, halves, COUNT_OF(halves), ELEMENT_FLOAT16);
        array_kernels_for(&kernels)->store(stored, floats, COUNT_OF(halves), STORED_FLOAT16);
        for (size_t i = 0; i < COUNT_OF(halves); i++)
            assert_int_equal(stored[i], (i & 0x7FFF) > 0x7C00 ? STORED_FLOAT16_NAN : i);
    }
}

TEST(a_mask_must_hold_classes_and_fit_its_sample)
{
    struct array_shape shape = {{1, 1, 1, 40}};
    expect_success(read_for_floats("pad padding=1 gain factor=2", shape));
    expect_success(
        array_draw(&renderer, &array.recipe, (struct sample_key){0}, shape, NULL, &steps, &err));
    array.form.role = ARRAY_MASK;
    static const float values[] = {65535, 65536, -1, 0.5f, NAN};
    float mask[40] = {0};
    for (int i = 0; i < (int)COUNT_OF(values) * kernels_isa_count(); i++) {
        mask[17] = values[i % COUNT_OF(values)];
        memory_array_open(&array.whole, mask, shape, array.format, false);
        int result = render(&array.whole.source, i / (int)COUNT_OF(values), &plain, 0);
        if (mask[17] == 65535)
            assert_true(result == 0 && ((uint16_t *)plain.data)[42 + 18] == 65535);
        else
            expect_error(result, "not a whole number from 0 to 65535");
    }
    array.whole.source.shape.size[AXIS_WIDTH] = 39;
    expect_error(render(&array.whole.source, 0, &plain, 0),
                 "its mask has the shape [1, 1, 39], and needs [1, 1, 40]");
}

enum { SIDE = 7, VOXELS = SIDE * SIDE * SIDE };

/* Clears a region, and extends its bounds. */
/* NOLINTNEXTLINE(misc-no-recursion): at most VOXELS deep */
static void flood(uint16_t *mask, int value, const int at[3], int low[3], int high[3])
{
    for (int axis = 0; axis < 3; axis++)
        if (at[axis] < 0 || at[axis] >= SIDE)
            return;
    uint16_t *voxel = &mask[(at[0] * SIDE + at[1]) * SIDE + at[2]];
    if (*voxel != value)
        return;
    *voxel = 0;
    for (int i = 0; i < 6; i++) {
        int axis = i / 2, next[3] = {at[0], at[1], at[2]};
        low[axis] = MIN(low[axis], at[axis]);
        high[axis] = MAX(high[axis], at[axis] + 1);
        next[axis] += i % 2 ? 1 : -1;
        flood(mask, value, next, low, high);
    }
}

/* Each row comes in two parts, the later one first, as a chunked source may give them. */
static int draw_from_parts(const uint16_t *mask, struct rng *rng, struct random *random,
                           struct array_box *box)
{
    struct buffer *foreground = &renderer.foreground;
    for (int row = 0; row < VOXELS; row += SIDE) {
        int cut = rng_int(rng, 0, SIDE);
        expect_success(
            foreground_add(foreground, row + cut, mask + row + cut, (size_t)(SIDE - cut), &err));
        expect_success(foreground_add(foreground, row, mask + row, (size_t)cut, &err));
    }
    return foreground_draw(foreground, (int[]){1, SIDE, SIDE, SIDE}, 255, random, box, &err);
}

TEST(the_foreground_is_one_of_the_two_largest_regions_of_a_class)
{
    int by_rank[2] = {0};
    for (int seed = 0; seed < 300; seed++) {
        struct rng rng = {(uint64_t)seed};
        uint16_t mask[VOXELS];
        int density = rng_int(&rng, 5, 45);
        for (int i = 0; i < VOXELS; i++)
            mask[i] = rng_int(&rng, 0, 99) < density ? 300 : (uint16_t)(255 * rng_int(&rng, 0, 1));
        struct random random = {.key.position = seed};
        struct array_box box;
        int larger = 0;
        assert_int_equal(draw_from_parts(mask, &rng, &random, &box), 1);
        bool is_found = false;
        for (int i = 0; i < VOXELS; i++) {
            int low[3] = {SIDE, SIDE, SIDE}, high[3] = {0}, volume = 1, equal = 0;
            flood(mask, 300, (int[]){i / SIDE / SIDE, i / SIDE % SIDE, i % SIDE}, low, high);
            for (int axis = 0; axis < 3; axis++) {
                volume *= MAX(high[axis] - low[axis], 0);
                equal += low[axis] == box.start[axis + 1] &&
                         high[axis] - low[axis] == box.size[axis + 1];
            }
            is_found |= equal == 3;
            larger += volume > array_elements(box.size);
        }
        expect(is_found && larger < 2, "seed %d: %d regions are larger", seed, larger);
        by_rank[larger]++;
        assert_int_equal(draw_from_parts(mask, &rng, &random, &box), 0);
    }
    assert_true(by_rank[0] > 100 && by_rank[1] > 100);
}

TEST(a_foreground_crop_holds_its_object_wherever_earlier_ops_put_it)
{
    static uint8_t mask[20][30][40];
    struct array_shape shape = {{1, 20, 30, 40}, true};
    mask[1][25][7] = mask[2][25][7] = mask[2][25][8] = 2;
    expect_success(read_words("random_horizontal_flip random_roll axes=height pad padding=0,0,3 "
                              "random_foreground_crop size=5 p=1",
                              shape, ELEMENT_UINT8, DTYPE_UINT8));
    struct array_source *source = memory_array_open(&array.whole, mask, shape, array.format, false);
    kernels_select(&kernels, 0);
    for (int position = 0; position < 20; position++) {
        struct sample_key key = {.position = position};
        expect_success(array_draw(&renderer, &array.recipe, key, shape, source, &steps, &err));
        expect_success(render(source, 0, &plain, 0));
        int sum = 0;
        for (int i = 0; i < 5 * 5 * 5; i++)
            sum += plain.data[i];
        assert_int_equal(sum, 6);
    }
}

TEST(bad_recipes_are_refused_with_their_cause)
{
    static const char *const cases[][2] = {
        {"color_jitter", "color_jitter needs uint8 images"},
        {"log1", "unknown op 'log1'"},
        {"to_tensor", "may scale or round values"},
        {"to_dtype dtype=float16", "may scale or round values"},
        {"random_crop size=9", "a crop of [4, 9, 9] does not fit in a sample of [4, 8, 10]"},
        {"center_crop size=2,2,2", "the sample has no depth"},
        {"center_crop size=100000", "keep each within 4294967296 values"},
        {"pad padding=1,1,1", "padding is for three axes"},
        {"pad padding=1,1,1,1,1", "must be one width"},
        {"pad padding=-4", "leaves nothing"},
        {"pad padding=1 fill=1,2", "fill has 2 values, and the sample has 4 channels"},
        {"random_depth_flip p=0", "works along the depth"},
        {"random_rot90", "may give samples of [4, 8, 10] or of [4, 10, 8]"},
        {"rot90 axes=width", "must be two axes"},
        {"roll shifts=1,2 axes=width,width", "names the width again"},
        {"roll shifts=1,2 axes=width", "has 2 shifts for 1 axes"},
        {"select_channels channels=1,4", "names the channel 4, and the sample has 4"},
        {"select_channels channels=0.5", "must be whole numbers"},
        {"resize size=4 interpolation=bicubic", "cannot be 'bicubic'"},
        {"clip", "has no limit"},
        {"clip min=2 max=1", "swap them"},
        {"gain factor=2,1", "swap its values"},
        {"normalize mean=1,2,3 std=1", "mean has 3 values"},
        {"normalize mean=0 std=1,1,0,1", "is 0 for the channel 2"},
        {"normalize mean=means.txt std=1", "a .npy file, not 'means.txt'"},
    };
    struct array_shape shape = {{4, 1, 8, 10}};
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        expect_error(read_for_floats(cases[i][0], shape), cases[i][1]);
    expect_success(
        read_for_floats("to_image random_rot90 center_crop size=6 to_dtype dtype=float32", shape));
    expect_error(read_words("", shape, ELEMENT_INT16, DTYPE_UINT8), "int16, which does not fit");
    expect_error(read_words("log1p", shape, ELEMENT_UINT8, DTYPE_UINT8), "do not fit in uint8");
    expect_error(read_words("pad padding=1 fill=-1", shape, ELEMENT_UINT8, DTYPE_UINT8),
                 "the fill -1 does not fit");
}

TEST(a_sample_of_any_size_may_be_moved_before_it_is_cropped)
{
    struct array_shape huge = {{2, 4096, 4096, 4096}, true}, small = {{1, 9, 9, 9}, true};
    expect_success(read_for_floats(
        "select_channels channels=1 random_depth_flip log1p random_crop size=8 padding=2", huge));
    expect_error(read_for_floats("", huge), "gives samples of [2, 4096, 4096, 4096]");
    expect_error(read_for_floats("pad padding=1 center_crop size=8", huge), "by cropping first");
    expect_error(read_for_floats("random_foreground_crop size=8", huge), "searches whole masks");
    expect_error(read_for_floats("random_foreground_crop size=8 padding=16000000", small),
                 "searches whole masks");
}

TEST(numbers_that_fit_images_are_doubted_for_uint8_samples)
{
    static const struct {
        const char *words;
        bool is_doubted;
    } cases[] = {
        {"rot90 resize size=4 normalize mean=0.5 std=0.25", true},
        {"clip max=200 gaussian_noise", true},
        {"gaussian_noise sigma=0,9 normalize mean=0 std=1", true},
        {"normalize mean=128 std=1 gaussian_noise", false},
        {"normalize mean=0 std=255", false},
        {"gain factor=1/255 normalize mean=0.5 std=0.25", false},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        expect_success(read_for_floats(cases[i].words, (struct array_shape){{4, 1, 8, 8}}));
        expect_success(array_recipe_check_scale(&array.recipe, ELEMENT_INT16, &err));
        int result = array_recipe_check_scale(&array.recipe, ELEMENT_UINT8, &err);
        expect((result < 0) == cases[i].is_doubted, "%s", cases[i].words);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_recipes_give_the_same_bytes_everywhere),
        cmocka_unit_test(large_results_are_streamed_with_the_same_bytes),
        cmocka_unit_test(only_what_lies_under_a_crop_is_read),
        cmocka_unit_test(log1p_is_within_two_units_of_the_last_place),
        cmocka_unit_test(every_float16_survives_the_way_through_float32),
        cmocka_unit_test(a_mask_must_hold_classes_and_fit_its_sample),
        cmocka_unit_test(the_foreground_is_one_of_the_two_largest_regions_of_a_class),
        cmocka_unit_test(a_foreground_crop_holds_its_object_wherever_earlier_ops_put_it),
        cmocka_unit_test(bad_recipes_are_refused_with_their_cause),
        cmocka_unit_test(a_sample_of_any_size_may_be_moved_before_it_is_cropped),
        cmocka_unit_test(numbers_that_fit_images_are_doubted_for_uint8_samples),
    };
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    random_array_free(&array);
    array_renderer_free(&renderer);
    buffer_free(&plain);
    buffer_free(&fast);
    return failures;
}
