/* Job files and --set: what they give, and which error names which place. */
#include "src/config/yaml_tree.h"
#include "src/engine/array_job.h"
#include "tests/unit/support/harness.h"

#define PATHS "dataset: {path: in}\noutput: {path: out}\n"
#define CROP "recipe: [center_crop: {size: 8}]\n"
#define TRAINING                                   \
    PATHS "recipe:\n"                              \
          "  - random_resized_crop: {size: 224}\n" \
          "  - random_horizontal_flip\n"           \
          "  - normalize: {mean: 0.5, std: [1, 2, 3/4]}\n"

static struct job *job;
static struct prong_error err;

/* For a dataset of images. `sets` ends with NULL. */
static int parse(const char *text, const char *const *sets)
{
    int count = 0;
    while (sets[count])
        count++;
    job_free(job);
    job = job_parse("job.yaml", text, strlen(text), sets, count, &err);
    return job ? job_check_image_recipe(job, &err) : -1;
}

#define SETS(...) ((const char *const[]){__VA_ARGS__, NULL})
static const char *const no_sets[] = {NULL};

static void expect_size(int width, int height)
{
    assert_int_equal(job->pipeline.store.view->size.width, width);
    assert_int_equal(job->pipeline.store.view->size.height, height);
}

TEST(three_keys_make_a_job)
{
    expect_success(parse(PATHS CROP, no_sets));
    assert_string_equal(job->pipeline.dataset.path, "in");
    assert_string_equal(job->output_path, "out");
    assert_true(job->pipeline.seed == 0 && job->epochs == 1 && job->batch_size == 256 &&
                job->pipeline.shuffle);
    assert_true(job->threads == 0 && job->segment_samples == 0 && !job->pipeline.dataset.cache);
    assert_true(job->pipeline.dataset.on_error == ON_ERROR_REPLACE && job->layout == LAYOUT_NCHW);
    assert_int_equal(job->dtype, DTYPE_UINT8);
    assert_int_equal(job->pipeline.store.sample_bytes, 3 * 8 * 8);
}

TEST(values_take_their_usual_spellings)
{
    expect_success(parse(PATHS
                         "seed: 9223372036854775807\nbatch_size: 1_024\nshuffle: No\n"
                         "threads: auto\nepochs: ~\n"
                         "recipe: [Resize: {size: &side [30, 40]}, CenterCrop: {size: *side}]",
                         no_sets));
    assert_true(job->pipeline.seed == INT64_MAX && job->batch_size == 1024 &&
                !job->pipeline.shuffle);
    assert_true(job->threads == 0 && job->epochs == 1);
    expect_size(40, 30);
}

TEST(normalize_gives_floats_or_is_deferred)
{
    expect_success(parse(TRAINING, no_sets));
    const struct chain *chain = &job->pipeline.recipe.view[0]->result;
    assert_true(job->dtype == DTYPE_FLOAT32 &&
                strcmp(job->pipeline.store.view->deferred, "[]") == 0);
    assert_true(chain->mean[2] == 0.5 && chain->std[1] == 2 && chain->std[2] == 0.75);
    expect_success(parse(TRAINING, SETS("output.dtype=uint8")));
    assert_true(job->dtype == DTYPE_UINT8 &&
                strstr(job->pipeline.store.view->deferred, "normalize"));
}

TEST(conversions_choose_the_dtype_and_are_no_ops)
{
    static const struct {
        const char *recipe;
        enum dtype dtype;
    } cases[] = {
        {"recipe=[ToImage, center_crop: {size: 8}, ToPureTensor]", DTYPE_UINT8},
        {"recipe=[center_crop: {size: 8}, to_dtype: {dtype: uint8, scale: true}]", DTYPE_UINT8},
        {"recipe=[center_crop: {size: 8}, ToTensor]", DTYPE_FLOAT32},
        {"recipe=[center_crop: {size: 8}, PILToTensor, ConvertImageDtype]", DTYPE_FLOAT32},
        {"recipe=[center_crop: {size: 8}, ToTensor, ToDtype: {dtype: torch.half}]", DTYPE_FLOAT16},
        {"recipe=[center_crop: {size: 8}, ToDtype: {dtype: bfloat16, scale: on}]", DTYPE_BFLOAT16},
        {"recipe=[center_crop: {size: 8}, views: [recipe: [ConvertImageDtype: {dtype: half}], "
         "recipe: [ConvertImageDtype: {dtype: bfloat16}]]]",
         DTYPE_FLOAT32},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        expect_success(parse(PATHS, SETS(cases[i].recipe)));
        assert_int_equal(job->dtype, cases[i].dtype);
        assert_int_equal(job->pipeline.recipe.view[0]->ops.count, 1);
        assert_int_equal(job->pipeline.recipe.shared_ops, 1);
    }
}

TEST(set_replaces_adds_and_clears)
{
    expect_success(
        parse(PATHS CROP "epochs: 5\nbatch_size: 7",
              SETS("seed=1", "seed=2", "epochs=3", "batch_size=", "output.layout=nhwc")));
    assert_true(job->pipeline.seed == 2 && job->epochs == 3 && job->batch_size == 256);
    assert_int_equal(job->layout, LAYOUT_NHWC);
    expect_success(
        parse("", SETS("dataset.path=a", "output={path: b}", "recipe=[resize: {size: [2, 3]}]")));
    assert_string_equal(job->output_path, "b");
    expect_size(3, 2);
}

TEST(set_names_an_op_by_number_or_by_name)
{
    expect_success(parse(TRAINING, SETS("recipe.random_resized_crop.size=[96, 64]")));
    expect_size(64, 96);
    expect_success(parse(TRAINING, SETS("recipe.0.size=24", "recipe.1.p=0")));
    expect_size(24, 24);
    expect_error(parse(TRAINING, SETS("watts.trace=true")), "unknown key 'trace'");
    expect_error(parse(TRAINING, SETS("recipe.1=LinearTransformation")), "Prong lacks");
    expect_error(parse(TRAINING, SETS("dataset=path:\u00A0in")), "no-break space");
    expect_success(parse(TRAINING, SETS("recipe.0.random_resized_crop.size=32")));
    expect_size(32, 32);
    const char *const flips[] = {"recipe.random_horizontal_flip.p=1",
                                 "recipe.1.random_horizontal_flip.p=1"};
    for (int position = 0; position < 40; position++) {
        struct steps steps;
        expect_success(parse(TRAINING, SETS(flips[position % 2])));
        expect_success(recipe_draw(&job->pipeline.recipe, 0, (struct sample_key){0, 0, position},
                                   (struct extent){50, 50}, &steps, &err));
        assert_int_equal(steps.step[1].kind, STEP_HORIZONTAL_FLIP);
    }
}

TEST(set_keeps_a_path_as_typed)
{
    static const char *const cases[][2] = {
        {"output.path=a=b.c #d: e", "a=b.c #d: e"},
        {"output.path=[run 1]", "[run 1]"},
        {"output.path={unclosed", "{unclosed"},
        {"output.path=007", "007"},
        {"output.path='null'", "null"},
        {"output.path=~/out", "/home/me/out"},
        {"output.path=~other/out", "~other/out"},
    };
    setenv("HOME", "/home/me", 1);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        expect_success(parse(PATHS CROP, SETS(cases[i][0])));
        assert_string_equal(job->output_path, cases[i][1]);
    }
}

static void expect_file_errors(const char *const (*cases)[2], size_t count)
{
    for (size_t i = 0; i < count; i++)
        expect_error(parse(cases[i][0], no_sets), cases[i][1]);
}

TEST(bad_yaml_is_placed)
{
    static const char *const cases[][2] = {
        {"seed: 1\n\tepochs: 2", "job.yaml:2: this is not valid YAML"},
        {"seed: \xFF", "job.yaml: byte 6: "},
        {"seed: 1\nseed: 2", "job.yaml:2: seed: this key is given twice"},
        {"seed: 1\n---\nseed: 2", "job.yaml:2: a second document"},
        {"seed: *none", "seed: no anchor &none"},
        {"seed: &own [*own]", "no anchor &own"},
        {"seed: \"a\\0b\"", "seed: remove the NUL character"},
        {"[a]: 1", "a key must be a plain word"},
        {"just words", "job.yaml:1: must be keys with values"},
    };
    expect_file_errors(cases, COUNT_OF(cases));
}

TEST(depth_and_aliases_are_bounded)
{
    char deep[4 * JOB_MAX_DEPTH] = "";
    memset(deep, '[', JOB_MAX_DEPTH + 2);
    memset(deep + JOB_MAX_DEPTH + 2, ']', JOB_MAX_DEPTH + 2);
    expect_error(parse(deep, no_sets), "a job may hold 10000 values, nested 32 deep");
    expect_error(parse("[&a [1,1,1,1,1,1,1], &b [*a,*a,*a,*a,*a,*a,*a], &c [*b,*b,*b,*b,*b,*b,*b],"
                       " &d [*c,*c,*c,*c,*c,*c,*c], [*d,*d,*d,*d,*d,*d,*d]]",
                       no_sets),
                 "a job may hold 10000 values");
}

TEST(bad_keys_and_values_are_placed)
{
    static const char *const cases[][2] = {
        {"", "the key 'dataset.path' is missing"},
        {PATHS, "the key 'recipe' is missing"},
        {"dataset: {path: }", "job.yaml:1: dataset.path: has no value"},
        {"dataset: in", "dataset: must be keys with values, such as {path: ...}"},
        {"dataset: {path: [a, [b]]}\nrecipe: []\noutput: {path: o}",
         "dataset.path: must be text, not '[...]'"},
        {PATHS CROP "epoch: 2", "job.yaml:4: epoch: unknown key 'epoch'; did you mean 'epochs'?"},
        {PATHS CROP "epochs: 0",
         "epochs: must be a whole number from 1 to 99999 or unlimited, not '0'"},
        {PATHS CROP "epochs: 100000", "epochs: must be a whole number from 1 to 99999"},
        {PATHS CROP "epochs: 1.5", "not '1.5'"},
        {PATHS CROP "seed: 9223372036854775808", "seed: must be a whole number from 0 to "},
        {PATHS CROP "threads: all", "threads: must be auto or a whole number"},
        {PATHS CROP "shuffle: 1", "shuffle: must be true or false, not '1'"},
    };
    expect_file_errors(cases, COUNT_OF(cases));
}

#define RECIPE(ops) PATHS "recipe: [" ops "]"
#define NORMALIZE "normalize: {mean: 0, std: 1}"

TEST(bad_recipes_are_placed)
{
    static const char *const cases[][2] = {
        {PATHS "recipe: resize", "job.yaml:3: recipe: must be a list of ops"},
        {RECIPE("views: [recipe: [resize: {size: 256}]]"), "recipe: gives no fixed output size"},
        {RECIPE("centre_crop"), "unknown op 'centre_crop'; did you mean 'center_crop'?"},
        {RECIPE("ToTensor, resize: {size: [8, 8]}"),
         "resize: after ToTensor, torchvision's resize"},
        {RECIPE("center_crop: {size: (8, 8)}"), "center_crop.size: YAML has no tuples"},
        {RECIPE("center_crop"), "recipe.center_crop: the key 'size' is missing"},
        {RECIPE("{center_crop: , size: 8}"), "write each op as"},
        {RECIPE("center_crop: {size: [1, 2, 3]}"), "size: must be a list of 1 or 2 numbers"},
        {RECIPE("center_crop: {size: 16385}"), "size: must be a whole number from 1 to 16384"},
        {RECIPE("random_horizontal_flip: {p: nan}"), "p: must be a number from 0 to 1, not 'nan'"},
        {RECIPE("random_horizontal_flip: {p: 1/0}"), "p: must be a number from 0 to 1"},
        {RECIPE("random_resized_crop: {size: 8, scale: [1, 0.5]}"), "scale must be [least, most]"},
        {RECIPE("resize: {size: 8, interpolation: cubic}"), "did you mean 'bicubic'?"},
        {RECIPE("resize: {size: 8, max_size: 8}"), "max_size must be greater than size"},
        {RECIPE("center_crop: {size: 8}, random_crop: {size: 9}"),
         "recipe.random_crop: a crop of 9 x 9 pixels does not fit in an image of 8 x 8"},
        {RECIPE("center_crop: {size: [1, 9]}, resize: {size: 2000}"),
         "gives samples of 18000 x 2000"},
        {RECIPE("normalize: {mean: 0, std: 0}"), "normalize.std: must be a number from 1e-06"},
        {RECIPE(NORMALIZE ", " NORMALIZE), "the recipe normalises twice"},
        {RECIPE(NORMALIZE ", center_crop: {size: 8}"), "center_crop cannot follow normalize"},
    };
    expect_file_errors(cases, COUNT_OF(cases));
}

TEST(a_bad_set_is_blamed_and_not_the_file)
{
    static const char *const cases[][2] = {
        {"seed", "--set seed: write it as --set dotted.key=value"},
        {"=1", "--set =1: write it as"},
        {"output..path=x", "--set output..path=x: write it as"},
        {"sede=1", "--set sede=1: sede: unknown key 'sede'; did you mean 'seed'?"},
        {"output.dtype=flaot16", "--set output.dtype=flaot16: output.dtype: cannot be 'flaot16'"},
        {"output.path=", "--set output.path=: output.path: has no value"},
        {"output.path.deeper=1", "'out' is a single value, with no key 'deeper'"},
        {"recipe.3.size=1", "the list has no item '3'; name one by its number, from 0 to 2"},
        {"recipe.resize.size=1", "the list has no item 'resize'"},
        {"recipe.normalize.std=[1, 2]",
         "--set recipe.normalize.std=[1, 2]: recipe.normalize.std: "},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        expect_error(parse(TRAINING, SETS(cases[i][0])), cases[i][1]);
        expect(!strstr(err.text, "job.yaml"), "%s", err.text);
    }
    expect_error(parse(RECIPE("resize, resize"), SETS("recipe.resize.size=1")),
                 "the list has more than one item 'resize'");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(three_keys_make_a_job),
        cmocka_unit_test(values_take_their_usual_spellings),
        cmocka_unit_test(normalize_gives_floats_or_is_deferred),
        cmocka_unit_test(conversions_choose_the_dtype_and_are_no_ops),
        cmocka_unit_test(set_replaces_adds_and_clears),
        cmocka_unit_test(set_names_an_op_by_number_or_by_name),
        cmocka_unit_test(set_keeps_a_path_as_typed),
        cmocka_unit_test(bad_yaml_is_placed),
        cmocka_unit_test(depth_and_aliases_are_bounded),
        cmocka_unit_test(bad_keys_and_values_are_placed),
        cmocka_unit_test(bad_recipes_are_placed),
        cmocka_unit_test(a_bad_set_is_blamed_and_not_the_file),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
