/* Properties of targets and of size bounds, over random recipes. tests/e2e/test_targets.py holds
 * the targets themselves to torchvision. */
#include "src/base/text.h"
#include "src/recipe/recipe.h"
#include "src/recipe/targets.h"
#include "tests/unit/support/harness.h"
#include "tests/unit/support/recipe_words.h"
#include "tests/unit/support/rng.h"

enum { MAX_SIDE = 90, MAX_RESULT = 400 * 400, TRIALS = 3000 };

/* One object, whose instance mask is also the semantic mask. */
struct test_source {
    struct source_targets source;
    struct extent size;
    struct region drawn, decoded;
    uint8_t pixels[MAX_SIDE][MAX_SIDE];
    float box[4];
};

static int draw_instance(struct source_targets *source, int object, struct region wanted,
                         struct instance_pixels *instance, struct prong_error *err)
{
    (void)object;
    (void)wanted;
    (void)err;
    const struct test_source *test = (const struct test_source *)source;
    *instance = (struct instance_pixels){
        test->drawn, &test->pixels[test->drawn.top][test->drawn.left], MAX_SIDE};
    return 0;
}

static int decode_mask(struct source_targets *source, struct region region, uint16_t *values,
                       struct prong_error *err)
{
    (void)err;
    struct test_source *test = (struct test_source *)source;
    expect(region.left >= 0 && region.top >= 0 && region.left + region.width <= test->size.width &&
               region.top + region.height <= test->size.height,
           "a region outside the mask is decoded");
    test->decoded = region;
    for (int y = 0; y < region.height; y++)
        for (int x = 0; x < region.width; x++)
            *values++ = test->pixels[region.top + y][region.left + x];
    return 0;
}

static void make_source(struct test_source *test, struct rng *rng, struct extent size)
{
    static const int64_t label = 7;
    static const uint8_t crowd = 1;
    struct region drawn = rng_region(rng, size);
    *test = (struct test_source){
        .source = {.kinds = {.boxes = true, .instance_masks = true, .mask = true},
                   .count = 1,
                   .boxes = test->box,
                   .labels = &label,
                   .crowd = &crowd,
                   .draw_instance = draw_instance,
                   .decode_mask = decode_mask},
        .size = size,
        .drawn = drawn,
        .box = {0, 0, (float)size.width, (float)size.height}};
    int odds = rng_int(rng, 1, 30), value = 0;
    for (int y = drawn.top; y < drawn.top + drawn.height; y++)
        for (int x = drawn.left; x < drawn.left + drawn.width; x++)
            test->pixels[y][x] = (uint8_t)(value ^= rng_int(rng, 0, odds) == 0);
}

/* Each # is a number from 1 to 60. */
static const char *const ops[] = {
    "resize size=#",
    "resize size=# max_size=6#",
    "resize max_size=#",
    "resize size=#,#",
    "scale_jitter target_size=#,#",
    "random_resize min_size=# max_size=6#",
    "random_shortest_size min_size=#,#,# max_size=#",
    "random_shortest_size min_size=#",
    "random_zoom_out side_range=1,2.#",
    "random_iou_crop",
    "random_iou_crop min_scale=0.0# min_aspect_ratio=0.0# max_aspect_ratio=1.# sampler_options=0",
    "fixed_size_crop size=#,#",
    "pad_if_smaller size=#,#",
    "pad padding=#,0,1,#",
    "pad padding=-2,#,-1,-1",
    "center_crop size=#,#",
    "random_resized_crop size=#,#",
    "random_horizontal_flip",
    "random_vertical_flip",
    "random_rotation degrees=1# expand=true",
    "random_affine degrees=# scale=0.#,1.# shear=#",
    "random_perspective p=1",
    "invert",
};

static void random_words(struct rng *rng, char *text, size_t size)
{
    *text = '\0';
    for (int count = rng_int(rng, 1, 4); count--;) {
        for (const char *at = ops[rng_int(rng, 0, COUNT_OF(ops) - 1)]; *at; at++)
            if (*at == '#')
                text_append(text, size, "%d", rng_int(rng, 1, 60));
            else
                text_append(text, size, "%c", *at);
        text_append(text, size, " ");
    }
}

static bool is_within(struct extent size, struct size_bound bound)
{
    return size.width <= bound.sides.width && size.height <= bound.sides.height &&
           (int64_t)size.width * size.height <= bound.pixels;
}

static int bit_at(const struct objects *objects, int x, int y)
{
    struct region r = objects->rectangles[0];
    x -= r.left;
    y -= r.top;
    if (x < 0 || y < 0 || x >= r.width || y >= r.height)
        return 0;
    return objects->bits[y * DIVIDE_UP(r.width, 8) + x / 8] >> (7 - x % 8) & 1;
}

/* Instances are drawn by runs or by tiles, and a semantic mask pixel by pixel. Returns whether the
 * object has stayed and shows. */
static bool compare_masks(struct target_maker *maker, const struct steps *steps, const char *text)
{
    static uint16_t mask[MAX_RESULT];
    struct prong_error err;
    struct buffer blob = {0};
    struct objects objects;
    struct extent size = steps->size;
    expect_success(targets_make_objects(maker, steps, &blob, &err));
    expect_success(targets_make_mask(maker, steps, mask, &err));
    expect_success(
        objects_view(&objects, blob.data, blob.size, steps->input.targets->kinds, size, &err));
    expect(objects.bytes == blob.size, "%s: the blob has another length", text);
    bool shows = false;
    for (int i = 0; objects.count && i < size.width * size.height; i++) {
        expect(bit_at(&objects, i % size.width, i / size.width) == mask[i], "%s: pixel %d", text,
               i);
        shows |= mask[i];
    }
    expect(shows == (objects.bit_bytes > 0), "%s: an empty mask has a rectangle", text);
    buffer_free(&blob);
    return shows;
}

TEST(draws_stay_within_the_bound_and_both_kinds_of_mask_agree)
{
    static struct test_source test;
    static struct steps steps;
    struct rng rng = {1};
    struct target_maker maker = {0};
    int drawn = 0, shown = 0;
    for (int trial = 0; trial < TRIALS; trial++) {
        char text[512];
        struct prong_error err;
        struct recipe recipe;
        struct extent image = {.width = rng_int_or_edge(&rng, 1, MAX_SIDE)};
        image.height = rng_int(&rng, 1, MAX_SIDE);
        random_words(&rng, text, sizeof text);
        make_source(&test, &rng, image);
        struct node *tree = recipe_from_words(text);
        bool is_valid = recipe_read(&recipe, tree, false, NULL, &err) == 0;
        for (int position = 0; is_valid && position < 20; position++) {
            struct sample_key key = {.seed = trial, .position = position};
            struct draw_input input = {image, &test.source};
            if (recipe_draw_sample(&recipe, 0, key, input, &steps, &err) < 0)
                continue;
            struct size_bound own;
            recipe_own_bound(&recipe, &own);
            expect(is_within(steps.size, recipe_bound(&recipe, image)) &&
                       is_within(steps.size, own),
                   "%s: %d x %d became %d x %d", text, image.width, image.height, steps.size.width,
                   steps.size.height);
            drawn++;
            if (position == 0 && steps.size.width * steps.size.height <= MAX_RESULT)
                shown += compare_masks(&maker, &steps, text);
        }
        recipe_free(&recipe);
        node_free(tree);
    }
    expect(drawn > TRIALS * 15 && shown > TRIALS / 3, "only %d draws, and %d masks", drawn, shown);
    target_maker_free(&maker);
}

static bool own_bound_of(const char *text, struct size_bound *bound)
{
    struct prong_error err;
    struct recipe recipe;
    struct node *tree = recipe_from_words(text);
    expect_success(recipe_read(&recipe, tree, false, NULL, &err));
    bool has_bound = recipe_own_bound(&recipe, bound);
    recipe_free(&recipe);
    node_free(tree);
    return has_bound;
}

TEST(a_recipe_that_limits_the_long_side_needs_no_image_size)
{
    struct size_bound bound;
    assert_true(own_bound_of("random_shortest_size min_size=480,800 max_size=1333", &bound));
    assert_true(bound.sides.width == 1333 && bound.sides.height == 1333);
    assert_true(bound.pixels == INT64_C(800) * 1333);
    assert_true(!own_bound_of("resize size=256", &bound));
}

TEST(only_the_mask_under_the_crop_is_decoded)
{
    static struct test_source test;
    static struct steps steps;
    struct prong_error err;
    struct recipe recipe;
    struct target_maker maker = {0};
    uint16_t mask[20 * 20];
    make_source(&test, &(struct rng){2}, (struct extent){80, 60});
    struct node *tree = recipe_from_words("resize size=120 center_crop size=20");
    struct draw_input input = {test.size, &test.source};
    expect_success(recipe_read(&recipe, tree, false, NULL, &err));
    expect_success(recipe_draw_sample(&recipe, 0, (struct sample_key){0}, input, &steps, &err));
    expect_success(targets_make_mask(&maker, &steps, mask, &err));
    assert_true(memcmp(&test.decoded, &(struct region){35, 25, 10, 10}, sizeof test.decoded) == 0);
    target_maker_free(&maker);
    recipe_free(&recipe);
    node_free(tree);
}

TEST(a_damaged_blob_is_refused)
{
    struct prong_error err;
    struct buffer blob = {0};
    struct target_kinds kinds = {.boxes = true, .instance_masks = true};
    struct objects view, objects = {.count = 1,
                                    .bit_bytes = 4,
                                    .labels = (int64_t[]){3},
                                    .boxes = (float[]){8, 1, 17, 3},
                                    .rectangles = &(struct region){8, 1, 9, 2},
                                    .crowd = (uint8_t[]){0},
                                    .bits = (uint8_t[]){0xFF, 0x80, 0xFF, 0x80}};
    struct extent image = {17, 3}, narrow = {16, 3};
    expect_success(objects_append(&blob, &objects, kinds, &err));
    expect_success(objects_view(&view, blob.data, blob.size, kinds, image, &err));
    assert_true(view.labels[0] == 3 && view.boxes[2] == 17 && view.bits[3] == 0x80);
    expect_error(objects_view(&view, blob.data, blob.size - 1, kinds, image, &err), "cut short");
    expect_error(objects_view(&view, blob.data, blob.size, kinds, narrow, &err), "outside");
    ((struct objects_header *)blob.data)->bit_bytes = 2;
    expect_error(objects_view(&view, blob.data, blob.size, kinds, image, &err), "another length");
    kinds.keypoint_count = 17;
    expect_error(objects_view(&view, blob.data, blob.size, kinds, image, &err), "kinds");
    buffer_free(&blob);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(draws_stay_within_the_bound_and_both_kinds_of_mask_agree),
        cmocka_unit_test(a_recipe_that_limits_the_long_side_needs_no_image_size),
        cmocka_unit_test(only_the_mask_under_the_crop_is_decoded),
        cmocka_unit_test(a_damaged_blob_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
