/* The transforms that timm's RandAugment and AutoAugment choose from. Their magnitudes run to 10,
 * and differ from torchvision's. */
#ifndef PRONG_RECIPE_TIMM_TRANSFORMS_H
#define PRONG_RECIPE_TIMM_TRANSFORMS_H

#include "src/recipe/augmentation.h"

/* Those of `enum transform`, and these. */
enum {
    SOLARIZE_ADD = IDENTITY, /* timm has no identity */
    TIMM_DEFAULT_TRANSFORMS = INVERT + 1,
    POSTERIZE_ORIGINAL = TIMM_DEFAULT_TRANSFORMS,
    DESATURATE,
    BLUR,
    RANDOM_BLUR,
};

enum {
    TIMM_FULL_MAGNITUDE = 10,
    TIMM_UNIFORM_ABOVE = 100, /* a larger magnitude_std is uniform from 0 to the magnitude */
    TIMM_RANDOM_FILTER = FILTER_BICUBIC + 1,
};

struct timm_settings {
    int64_t num_layers;
    double magnitude, magnitude_std, magnitude_max, p, translate_pct;
    bool increasing;
    int filter; /* in `timm_filter_names` */
    struct numbers fill;
};

#define TIMM_DEFAULTS                                                                            \
    {                                                                                            \
        .num_layers = 2, .magnitude = TIMM_FULL_MAGNITUDE, .magnitude_max = TIMM_FULL_MAGNITUDE, \
        .p = 0.5, .translate_pct = 0.45, .filter = TIMM_RANDOM_FILTER, .fill = {                 \
            .count = 1,                                                                          \
            .value = {128}                                                                       \
        }                                                                                        \
    }

/* For arguments that start with a `struct timm_settings`. */
#define TIMM_WARP_FIELDS                                      \
    {.name = "translate_pct",                                 \
     .type = FIELD_NUMBER,                                    \
     .offset = offsetof(struct timm_settings, translate_pct), \
     .max = 1},                                               \
        {.name = "interpolation",                             \
         .type = FIELD_CHOICE,                                \
         .offset = offsetof(struct timm_settings, filter),    \
         .choices = timm_filter_names},                       \
        FILL_FIELD(struct timm_settings)

extern const char *const timm_filter_names[];

/* Draws the magnitude, a sign and the filter, and adds the transform. It ignores `p`. */
void timm_draw_transform(const struct timm_settings *settings, int transform, struct random *random,
                         struct steps *steps);

/* RandAugment with the default transforms. */
void timm_draw_layers(const struct timm_settings *settings, struct random *random,
                      struct steps *steps);

#endif
