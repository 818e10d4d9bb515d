#include "tests/gpu/random_recipe.h"

#include "src/base/text.h"
#include "src/recipe/convolution_settings.h"

/* In an op's words, # is a number from `min` to `max`, @ a pixel value, $ a warp's filter, and
 * % any filter. */
static const struct {
    unsigned feature;
    const char *words;
    int min, max;
} ops[] = {
    {0, "random_horizontal_flip"},
    {0, "random_vertical_flip"},
    {0, "random_crop size=#,# pad_if_needed=true fill=@,@,@", 1, 150},
    {0, "pad padding=#,# padding_mode=symmetric", 0, 9},
    {0, "resize size=#,# interpolation=%", 1, 150},
    {HAS_POINTS, "color_jitter brightness=0.# saturation=# hue=0.4#", 1, 3},
    {HAS_POINTS, "random_channel_permutation"},
    {HAS_POINTS, "random_grayscale p=0.5"},
    {HAS_POINTS, "random_solarize threshold=@"},
    {HAS_POINTS, "posterize bits=#", 3, 7},
    {HAS_POINTS, "gaussian_noise sigma=0.#", 1, 9},
    {HAS_POINTS, "gaussian_noise mean=0.# clip=false", 0, 9},
    {HAS_POINTS, "random_erasing p=0.9 value=random"},
    {HAS_POINTS, "cutout size=# value=@,@,@", 1, 60},
    {HAS_POINTS, "cutout size=# value=@", 1, 60},
    {HAS_WARPS, "random_rotation degrees=# interpolation=$ fill=@,@,@", 1, 180},
    {HAS_WARPS, "random_affine degrees=# shear=# scale=0.6,1.7 interpolation=$ fill=@", 0, 40},
    {HAS_WARPS, "random_affine degrees=0 scale=0.#,2 translate=0.#,0.#", 1, 9},
    {HAS_WARPS, "random_perspective p=1 distortion_scale=0.#9 interpolation=$ fill=@,@,@", 0, 9},
    {HAS_WARPS, "elastic_transform alpha=#0,9 sigma=0.#,0.5 fill=@,@,@", 1, 9},
    {HAS_WARPS, "elastic_transform alpha=# sigma=0 interpolation=nearest", 1, 9},
    {HAS_STENCILS, "sharpness sharpness_factor=#.5", 0, 3},
    {HAS_STENCILS, "gaussian_blur kernel_size=1,#3 sigma=0.3,20", 0, 12},
    {HAS_STENCILS, "gaussian_blur kernel_size=#7,3 sigma=0.3,40", 0, 12},
    {HAS_STENCILS, "gaussian_blur kernel_size=#5", 0, 2},
    {HAS_STENCILS, "pillow_gaussian_blur radius=0,#", 1, 9},
    {HAS_STATISTICS, "color_jitter brightness=0.9 contrast=#", 1, 3},
    {HAS_STATISTICS, "color_jitter brightness=0.2,0.9 autocontrast"},
    {HAS_STATISTICS, "random_equalize p=0.8 random_invert"},
    {HAS_STAGES, "trivial_augment_wide interpolation=$"},
    {HAS_STAGES, "aug_mix severity=# mixture_width=2", 5, 10},
    {HAS_STAGES, "aug_mix severity=# mixture_width=1 chain_depth=6 fill=@,@,@", 5, 10},
    {HAS_STAGES, "timm_rand_augment interpolation=$ fill=@,@,@"},
};

/* Fills the pattern in from left to right, so the random numbers are drawn in the same order with
 * every compiler. */
static void add_op(char *words, struct rng *rng, const char *pattern, int min, int max)
{
    for (; *pattern; pattern++)
        if (*pattern == '#')
            text_append(words, MAX_RECIPE_TEXT, "%d", rng_int(rng, min, max));
        else if (*pattern == '@')
            text_append(words, MAX_RECIPE_TEXT, "%d", rng_int(rng, 0, 255));
        else if (*pattern == '$' || *pattern == '%')
            text_append(words, MAX_RECIPE_TEXT, "%s",
                        filter_names[rng_int(rng, FILTER_NEAREST,
                                             *pattern == '$' ? FILTER_BICUBIC : FILTER_RANDOM)]);
        else
            text_append(words, MAX_RECIPE_TEXT, "%c", *pattern);
    text_append(words, MAX_RECIPE_TEXT, " ");
}

static void add_ops(char *words, struct rng *rng, unsigned features, int count)
{
    while (count > 0) {
        int i = rng_int(rng, 0, COUNT_OF(ops) - 1);
        if (ops[i].feature & ~features || (!ops[i].feature && rng_int(rng, 0, 1)))
            continue;
        add_op(words, rng, ops[i].words, ops[i].min, ops[i].max);
        count--;
    }
}

/* Returns the channels of the result. The sizes leave partial tiles of channels, pixels and
 * terms. */
static int add_convolution(char *words, struct rng *rng, int channels)
{
    int groups = rng_int(rng, 0, 3) ? 1 : channels;
    int out = groups * (rng_int(rng, 0, 1) || groups > 3 ? rng_int(rng, 1, 6)
                                                         : rng_int(rng, 7, channels > 3 ? 20 : 70));
    int max_side = channels / groups > 8 ? 2 : channels == 3 && out > 6 ? 7 : 11;
    int height = rng_int(rng, 1, max_side), width = rng_int(rng, 1, max_side);
    text_append(words, MAX_RECIPE_TEXT, "convolve weights=%dx%dx%dx%d groups=%d precision=%s ", out,
                channels / groups, height, width, groups,
                precision_names[rng_int(rng, 0, PRECISION_COUNT - 1)]);
    if (rng_int(rng, 0, 1))
        text_append(words, MAX_RECIPE_TEXT, "bias=%d ", out);
    add_op(words, rng, "padding=#,#", 0, 5);
    if (rng_int(rng, 0, 1))
        add_op(words, rng, "stride=#,# dilation=#,#", 1, 3);
    return out;
}

/* The crop at the end makes the stages before it work on a part, with margins. */
static void add_view(char *words, struct rng *rng, unsigned features)
{
    int max_side = features & HAS_CONVOLUTIONS ? 38 : rng_int(rng, 0, 3) ? 70 : 170;
    add_ops(words, rng, features, rng_int(rng, 0, 2) / 2);
    add_op(words, rng, "random_resized_crop size=#,# interpolation=$", 1, max_side);
    add_ops(words, rng, features, rng_int(rng, 0, 5));
    if (features & HAS_CONVOLUTIONS || rng_int(rng, 0, 1))
        add_op(words, rng, "random_crop size=#,# pad_if_needed=true", 1, max_side);
    add_ops(words, rng, features & HAS_STAGES & ~HAS_WARPS, rng_int(rng, 0, 3) / 3);

    int channels = features & (HAS_ERASING | HAS_CONVOLUTIONS) && !rng_int(rng, 0, 3) ? 1 : 3;
    if (channels == 1)
        text_append(words, MAX_RECIPE_TEXT, "grayscale ");
    if (features & HAS_ERASING) {
        add_op(words, rng,
               channels == 1 ? "normalize mean=0.# std=0.#"
                             : "normalize mean=0.#,0.#,0.# std=0.#,0.#,0.#",
               1, 9);
        for (int left = rng_int(rng, 0, MAX_ERASURES); left > 0; left--)
            add_op(words, rng,
                   left % 2 ? "random_erasing p=0.8 value=random" : "cutout size=# value=-0.#", 1,
                   30);
    }
    for (int left = features & HAS_CONVOLUTIONS ? rng_int(rng, 2, 6) / 2 : 0; left > 0; left--)
        channels = add_convolution(words, rng, channels);
}

void random_recipe(char words[MAX_RECIPE_TEXT], struct rng *rng, unsigned features)
{
    words[0] = '\0';
    if (!(features & HAS_VIEWS)) {
        add_view(words, rng, features);
        return;
    }
    for (int left = rng_int(rng, 1, 3); left > 0; left--) {
        add_op(words, rng, "#:", 1, 2);
        add_view(words, rng, features);
        text_append(words, MAX_RECIPE_TEXT, "%s", left > 1 ? "| " : "");
    }
}
