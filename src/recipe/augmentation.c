#include "src/recipe/augmentation.h"

#include "src/recipe/adjust.h"
#include "src/recipe/geometry.h"

#include <math.h>

void augmentation_add(const struct augmentation *augmentation, struct steps *steps,
                      enum transform transform, double amount)
{
    static adjustment *const adjustments[] = {
        [BRIGHTNESS] = add_brightness,     [COLOR] = add_saturation,    [CONTRAST] = add_contrast,
        [SHARPNESS] = add_sharpness,       [POSTERIZE] = add_posterize, [SOLARIZE] = add_solarize,
        [AUTOCONTRAST] = add_autocontrast, [EQUALIZE] = add_equalize,   [INVERT] = add_invert,
    };
    struct affine affine = {.scale = 1, .filter = augmentation->filter, .fill = augmentation->fill};
    if (transform == SHEAR_X || transform == SHEAR_Y) {
        affine.shear[transform == SHEAR_Y] = shear_degrees(amount);
        affine.center.count = 2;
        add_affine(steps, &affine);
    } else if (transform == TRANSLATE_X || transform == TRANSLATE_Y) {
        affine.translate[transform == TRANSLATE_Y] = amount;
        add_affine(steps, &affine);
    } else if (transform == ROTATE) {
        affine.angle = amount;
        add_rotate(steps, &affine, false);
    } else if (transform != IDENTITY) {
        adjustments[transform](steps, amount);
    }
}

/* torch.linspace, in float32: it counts from the nearer end, with one rounding. */
static double linspace(double first, double last, struct magnitude at)
{
    float increment = ((float)last - (float)first) / (float)(at.bins - 1);
    return at.bin < at.bins / 2 ? fmaf(increment, (float)at.bin, (float)first)
                                : fmaf(-increment, (float)(at.bins - 1 - at.bin), (float)last);
}

static double amount_of(enum transform transform, struct magnitude at, double sign,
                        struct extent image)
{
    switch (transform) {
    case SHEAR_X:
    case SHEAR_Y:
        return sign * linspace(0, at.is_wide ? 0.99 : 0.3, at);
    case TRANSLATE_X:
    case TRANSLATE_Y: {
        int side = transform == TRANSLATE_X ? image.width : image.height;
        double max = at.is_aug_mix ? side / 3.0 : 150.0 / 331.0 * side;
        return (int)(sign * linspace(0, at.is_wide ? 32 : max, at));
    }
    case ROTATE:
        return sign * linspace(0, at.is_wide ? 135 : 30, at);
    case POSTERIZE:
        return rintf((at.is_aug_mix ? 4.0f : 8.0f) -
                     (float)at.bin / (float)((at.bins - 1) / (at.is_wide ? 6.0 : 4.0)));
    case SOLARIZE:
        return 255 * linspace(1, 0, at);
    default:
        return 1 + sign * linspace(0, at.is_wide ? 0.99 : 0.9, at);
    }
}

double augmentation_draw_amount(struct random *random, enum transform transform,
                                struct magnitude magnitude, struct extent image)
{
    return amount_of(transform, magnitude, random_chance(random, 0.5) ? -1 : 1, image);
}

void augmentation_draw(const struct augmentation *augmentation, struct random *random,
                       struct steps *steps, enum transform transform, struct magnitude magnitude)
{
    augmentation_add(augmentation, steps, transform,
                     augmentation_draw_amount(random, transform, magnitude, steps->size));
}
