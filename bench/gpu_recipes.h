/* What gpu_bench times, in the words of tests/gpu/text_recipe.h: the training recipes of jobs/, and
 * the convolutions of bench/convolve.py. */
#ifndef PRONG_BENCH_GPU_RECIPES_H
#define PRONG_BENCH_GPU_RECIPES_H

#include "src/recipe/store.h"

#define NORMALIZE "normalize mean=0.485,0.456,0.406 std=0.229,0.224,0.225 "
#define DINO_VIEW(crop)                                                                   \
    "random_resized_crop " crop " interpolation=bicubic random_horizontal_flip "          \
    "random_apply p=0.8 color_jitter brightness=0.4 contrast=0.4 saturation=0.2 hue=0.1 " \
    "random_grayscale p=0.2 pillow_gaussian_blur radius=0.1,2 "
#define CONVOLUTION(name, arguments, precision, dtype)                      \
    {                                                                       \
        name "-" precision,                                                 \
            "random_resized_crop size=224 " NORMALIZE "convolve " arguments \
            " precision=" precision,                                        \
            dtype                                                           \
    }
#define CONVOLUTIONS(name, arguments)                         \
    CONVOLUTION(name, arguments, "fp32", DTYPE_FLOAT32),      \
        CONVOLUTION(name, arguments, "fp16", DTYPE_FLOAT16),  \
        CONVOLUTION(name, arguments, "bf16", DTYPE_BFLOAT16), \
        CONVOLUTION(name, arguments, "int8", DTYPE_FLOAT16)

static const struct bench_recipe {
    const char *name, *words;
    enum dtype dtype;
} bench_recipes[] = {
    {"imagenet-train", "random_resized_crop size=224 random_horizontal_flip " NORMALIZE},
    {"resnet-v2", "random_resized_crop size=176 random_horizontal_flip "
                  "trivial_augment_wide interpolation=bilinear " NORMALIZE "random_erasing p=0.1"},
    {"deit", "random_resized_crop size=224 interpolation=bicubic random_horizontal_flip "
             "timm_rand_augment magnitude=9 magnitude_std=0.5 increasing=true "
             "interpolation=bicubic fill=124,116,104 " NORMALIZE
             "random_erasing p=0.25 scale=0.02,1/3 ratio=0.3,10/3 value=random"},
    {"simclr", "2: random_resized_crop size=224 random_horizontal_flip "
               "random_apply p=0.8 color_jitter brightness=0.8 contrast=0.8 saturation=0.8 hue=0.2 "
               "random_grayscale p=0.2 "
               "random_apply p=0.5 gaussian_blur kernel_size=23 sigma=0.1,2 " NORMALIZE},
    /* clang-format off */
    {"dino", "1: " DINO_VIEW("size=224 scale=0.4,1") "p=1 " NORMALIZE
             "| 1: " DINO_VIEW("size=224 scale=0.4,1") "p=0.1 "
             "random_solarize threshold=128 p=0.2 " NORMALIZE
             "| 8: " DINO_VIEW("size=96 scale=0.05,0.4") "p=0.5 " NORMALIZE},
    /* clang-format on */
    CONVOLUTIONS("filter", "weights=3x3x5x5 bias=3 padding=2"),
    CONVOLUTIONS("stem", "weights=64x3x7x7 bias=64 stride=2 padding=3"),
    CONVOLUTIONS("patches", "weights=768x3x16x16 bias=768 stride=16"),
};

#endif
