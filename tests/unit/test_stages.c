/* Seeded chains of all the ops. Plain C, with no fusion, is the oracle for every isa and plan. */
#include "src/base/text.h"
#include "src/render/render.h"
#include "tests/unit/support/harness.h"
#include "tests/unit/support/images.h"
#include "tests/unit/support/recipe_words.h"

#include <math.h>

#ifdef EMULATED
enum { TRIALS = 150 };
#else
enum { TRIALS = 800 };
#endif

static const char *const ops[] = {
    "random_resized_crop size=41,70 interpolation=bicubic",
    "resize size=33,35",
    "random_crop size=30,19 pad_if_needed=true",
    "center_crop size=90,300",
    "pad padding=3,0,1,9 fill=1,2,3",
    "pad padding=5 padding_mode=reflect",
    "random_horizontal_flip",
    "random_vertical_flip",
    "random_rotation degrees=180 fill=9,8,7",
    "random_rotation degrees=40 interpolation=bilinear expand=true",
    "random_affine degrees=30 translate=0.3,0.3 scale=0.3,3 shear=20 interpolation=bicubic",
    "random_affine degrees=0 translate=0.2,0.6 scale=0.5,2",
    "color_jitter brightness=0.9 contrast=0.9 saturation=2 hue=0.5",
    "random_grayscale p=0.5",
    "solarize threshold=99",
    "posterize bits=5",
    "equalize",
    "autocontrast",
    "sharpness sharpness_factor=3.3",
    "gaussian_blur kernel_size=3,1",
    "pad padding=40 padding_mode=edge gaussian_blur kernel_size=81,23 sigma=0.1,20",
    "pillow_gaussian_blur",
    "pillow_gaussian_blur radius=2,9",
    "gaussian_noise sigma=0.05",
    "gaussian_noise mean=0.3 clip=false",
    "random_erasing value=random p=0.9",
    "cutout size=12 value=5,6,7",
    "rand_augment interpolation=bilinear",
    "timm_rand_augment p=1 magnitude_std=3 fill=124,116,104",
    "trivial_augment_wide",
    "auto_augment policy=svhn interpolation=bicubic",
    "resize size=50,21 interpolation=lanczos",
    "pad padding=90,70,3,60 fill=255,0,77 random_resized_crop size=30,50 interpolation=lanczos",
    "pad padding=2,-1,3,0 padding_mode=symmetric",
    "random_photometric_distort p=0.7",
    "random_perspective p=1 distortion_scale=1 interpolation=nearest",
    "random_perspective p=1 fill=3,2,1",
    "random_perspective p=1 distortion_scale=0.9 interpolation=bicubic",
    "elastic_transform alpha=20,5 sigma=0.4,0.2 fill=1,9,3",
    "aug_mix severity=10 mixture_width=2",
    "aug_mix mixture_width=1 chain_depth=5 fill=7,8,9 interpolation=nearest",
};

static const char *const endings[] = {
    "",
    "invert random_horizontal_flip",
    "grayscale gaussian_noise normalize mean=0.5 std=0.2",
    "normalize mean=0.4 std=0.1,0.2,0.3 random_erasing value=random cutout value=1,2,3",
};

struct trial {
    char text[1024];
    struct recipe recipe;
    struct store store;
    struct planes image;
    int views;
};

/* The same ops draw afresh for each view. Returns false if an op does not fit the image. */
static bool render(const struct trial *trial, int isa, bool fuses, size_t strip_bytes, uint8_t *out)
{
    static struct plan plan;
    static struct steps steps;
    struct prong_error err;
    struct extent size = {trial->image.width, trial->image.height};
    plan_begin(&plan);
    for (int v = 0; v < trial->recipe.view_count; v++) {
        if (recipe_draw(&trial->recipe, v,
                        (struct sample_key){.seed = size.width, .epoch = size.height}, size, &steps,
                        &err) < 0)
            return false;
        plan_add_view(&plan, size, &steps, fuses);
    }
    struct kernels kernels;
    struct memory_source source;
    struct renderer renderer = {.kernels = &kernels, .strip_bytes = strip_bytes};
    kernels_select(&kernels, isa);
    expect_success(render_sample(&renderer, memory_source_open(&source, trial->image), &plan,
                                 &trial->store, out, &err));
    renderer_free(&renderer);
    return true;
}

static int check_trial(struct rng *rng, const struct trial *trial)
{
    size_t bytes = trial->store.sample_bytes;
    uint8_t *expected = malloc(bytes), *actual = malloc(bytes);
    expect(expected && actual, "out of memory");
    bool fits = render(trial, 0, false, 0, expected);
    for (int isa = 0; fits && isa < kernels_isa_count(); isa++) {
        size_t strip_bytes = rng_int(rng, 0, 1) ? (size_t)rng_int(rng, 1, 9000) : 0;
        rng_bytes(rng, actual, bytes);
        render(trial, isa, true, strip_bytes, actual);
        expect(memcmp(actual, expected, bytes) == 0,
               "isa %d, strips of %zu, %d x %d x %d, %d views: %s", isa, strip_bytes,
               trial->image.width, trial->image.height, trial->image.channels,
               trial->recipe.view_count, trial->text);
    }
    free(expected);
    free(actual);
    return fits;
}

TEST(no_isa_fusion_or_strip_changes_a_byte)
{
    static struct trial trial;
    struct prong_error err;
    struct rng rng = {.state = 1};
    struct buffer memory = {0};
    int checked = 0;
    for (int i = 0; i < TRIALS; i++) {
        int count = rng_int(&rng, 1, 6), side = rng_int_or_edge(&rng, 1, 70);
        trial.text[0] = '\0';
        for (int n = 0; n < count; n++)
            text_append(trial.text, sizeof trial.text, "%s ",
                        ops[rng_int(&rng, 0, COUNT_OF(ops) - 1)]);
        text_append(trial.text, sizeof trial.text, "random_crop size=%d,%d pad_if_needed=true %s",
                    side, rng_int(&rng, 1, 70), endings[i % COUNT_OF(endings)]);
        struct node *tree = recipe_from_words(trial.text);
        enum dtype dtype =
            rng_int(&rng, 0, 1) ? DTYPE_UINT8 : rng_int(&rng, DTYPE_FLOAT32, DTYPE_BFLOAT16);
        expect_success(recipe_read(&trial.recipe, tree, dtype == DTYPE_UINT8, NULL, &err));
        while (rng_int(&rng, 0, 3) == 0 && trial.recipe.view_count < 4)
            trial.recipe.view[trial.recipe.view_count++] = trial.recipe.kind;
        trial.recipe.shared_ops = 0;
        expect_success(
            store_prepare(&trial.store, &trial.recipe, dtype, rng_int(&rng, 0, 1), &err));
        struct extent size = {rng_int_or_edge(&rng, 1, 100), 0};
        size.height = rng_int_or_edge(&rng, 1, 100);
        trial.image = random_image(&rng, &memory, size, rng_int(&rng, 0, 3) ? RGB_CHANNELS : 1);
        checked += check_trial(&rng, &trial);
        recipe_free(&trial.recipe);
        node_free(tree);
    }
    expect(checked > TRIALS * 9 / 10, "only %d recipes fitted their images", checked);
    buffer_free(&memory);
}

static const struct plan *compile(const char *text)
{
    static struct plan plan;
    static struct steps steps;
    struct prong_error err;
    struct recipe recipe;
    struct extent size = {500, 400};
    struct node *tree = recipe_from_words(text);
    expect_success(recipe_read(&recipe, tree, false, NULL, &err));
    expect_success(recipe_draw(&recipe, 0, (struct sample_key){0}, size, &steps, &err));
    plan_compile(&plan, size, &steps);
    recipe_free(&recipe);
    node_free(tree);
    return &plan;
}

TEST(each_rule_saves_its_work)
{
    const struct plan *plan =
        compile("invert solarize threshold=9 center_crop size=20 posterize bits=3");
    assert_true(plan->region.width == 20 && plan->region.height == 20 && plan->view->has_table);
    assert_true(plan->stage_count == 0);

    plan = compile("resize size=50,50 equalize invert random_horizontal_flip p=1 posterize bits=3");
    assert_true(plan->stage_count == 2 && plan->stage[0].pass.x.direction == -1);
    assert_true(plan->stage[1].table[0] == 0xE0 && !plan->view->has_table);

    plan = compile("center_crop size=50 gaussian_noise random_vertical_flip p=1");
    assert_true(plan->stage_count == 1 && plan->view->flips_y);

    plan = compile("sharpness sharpness_factor=2 center_crop size=20");
    assert_true(plan->region.width == 22 && plan->stage_count == 1);

    plan = compile("color_jitter hue=0.1 pad padding=500,0,1000,400 resize size=80,200");
    assert_true(plan->stage_count == 3 && plan->stage[0].in.width == 500);
    assert_true(plan->stage[2].in.width < 600 && plan->stage[2].in.height < 450);

    plan = compile("autocontrast center_crop size=20");
    assert_true(plan->region.width == 500 && plan->stage_count == 1);
}

TEST(the_portable_angles_are_those_of_libm)
{
    struct rng rng = {.state = 2};
    int differing = 0;
    for (int i = 0; i < 3000; i++) {
        double x = rng_int(&rng, -720000, 720000) / 1000.0 * (M_PI / 180);
        double portable[] = {portable_sin(x), portable_cos(x), portable_tan(x), portable_atan(x)};
        double libm[] = {sin(x), cos(x), tan(x), atan(x)};
        for (int f = 0; f < 4; f++) {
            expect(portable[f] == libm[f] || nextafter(portable[f], libm[f]) == libm[f],
                   "function %d of %.17g is %.17g, not %.17g", f, x, portable[f], libm[f]);
            differing += portable[f] != libm[f];
        }
    }
    expect(differing < 40, "%d of 12000 differ in their last bit", differing);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(no_isa_fusion_or_strip_changes_a_byte),
        cmocka_unit_test(each_rule_saves_its_work),
        cmocka_unit_test(the_portable_angles_are_those_of_libm),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
