/* The transforms that RandAugment, TrivialAugment and AutoAugment choose from. */
#ifndef PRONG_RECIPE_AUGMENTATION_H
#define PRONG_RECIPE_AUGMENTATION_H

#include "src/recipe/op.h"

enum transform {
    IDENTITY,
    /* These take a random sign. */
    SHEAR_X,
    SHEAR_Y,
    TRANSLATE_X,
    TRANSLATE_Y,
    ROTATE,
    BRIGHTNESS,
    COLOR,
    CONTRAST,
    SHARPNESS,
    /* These do not. */
    POSTERIZE,
    SOLARIZE,
    AUTOCONTRAST,
    EQUALIZE,
    INVERT,
};

enum {
    AUGMENTATION_CLASSES =
        CLASS_GEOMETRY | CLASS_TABLE | CLASS_MIX | CLASS_STENCIL | CLASS_STATISTIC
};

struct augmentation {
    enum filter filter;
    struct numbers fill;
};

/* `amount` is what the transform's function takes: a factor, pixels, degrees, bits or a
 * threshold. */
void augmentation_add(const struct augmentation *augmentation, struct steps *steps,
                      enum transform transform, double amount);

/* One of torchvision's magnitudes. */
struct magnitude {
    int bin, bins;
    bool is_wide;    /* TrivialAugmentWide's ranges */
    bool is_aug_mix; /* AugMix's */
};

/* Draws a sign, and returns the `amount` of a transform at that magnitude. */
double augmentation_draw_amount(struct random *random, enum transform transform,
                                struct magnitude magnitude, struct extent image);

/* Draws a sign, and adds the transform at that magnitude. */
void augmentation_draw(const struct augmentation *augmentation, struct random *random,
                       struct steps *steps, enum transform transform, struct magnitude magnitude);

enum { POLICY_PAIRS = 25 };

struct policy_step {
    uint8_t transform, chance_in_tenths, bin;
};

/* AutoAugment's, for ImageNet, CIFAR-10 and SVHN. */
extern const struct policy_step learned_policies[][POLICY_PAIRS][2];

#endif
