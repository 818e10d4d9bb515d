#include "src/recipe/timm_transforms.h"

#include "src/recipe/adjust.h"

const char *const timm_filter_names[] = {"nearest", "bilinear", "bicubic", "random", NULL};

/* Returns a fraction of the full magnitude. */
static double draw_strength(const struct timm_settings *settings, struct random *random)
{
    double magnitude =
        settings->magnitude_std > TIMM_UNIFORM_ABOVE
            ? random_uniform(random, 0, settings->magnitude)
            : settings->magnitude + settings->magnitude_std * noise_at(random_seed(random), 0);
    return CLAMP(magnitude, 0, settings->magnitude_max) / TIMM_FULL_MAGNITUDE;
}

static double amount_of(const struct timm_settings *settings, enum transform transform,
                        double strength, double sign, struct extent image)
{
    int bits = (int)(strength * 4), threshold = MIN((int)(strength * 256), 256);
    switch (transform) {
    case SHEAR_X:
    case SHEAR_Y:
        return sign * strength * 0.3;
    case TRANSLATE_X:
    case TRANSLATE_Y:
        return sign * strength * settings->translate_pct *
               (transform == TRANSLATE_X ? image.width : image.height);
    case ROTATE:
        return sign * strength * 30;
    case POSTERIZE:
        return CLAMP(settings->increasing ? 4 - bits : bits, 0, 8);
    case SOLARIZE:
        return settings->increasing ? 256 - threshold : threshold;
    default:
        return settings->increasing ? MAX(1 + sign * strength * 0.9, 0.1) : strength * 1.8 + 0.1;
    }
}

static int lighten_darks(int value, double addition)
{
    return value < 128 ? value + (int)addition : value;
}

void timm_draw_transform(const struct timm_settings *settings, int transform, struct random *random,
                         struct steps *steps)
{
    double strength = draw_strength(settings, random), sign = random_chance(random, 0.5) ? -1 : 1;
    double capped = MIN(strength, 1);
    enum filter filter = settings->filter == TIMM_RANDOM_FILTER ? draw_random_filter(random)
                                                                : (enum filter)settings->filter;
    switch (transform) {
    case SOLARIZE_ADD:
        add_table(steps, "solarize_add", "add=#", MIN((int)(strength * 110), 128), lighten_darks);
        break;
    case POSTERIZE_ORIGINAL:
        add_posterize(steps, 4 + (int)(capped * 4));
        break;
    case DESATURATE:
        add_saturation(steps, 1 - (0.5 + 0.5 * capped));
        break;
    case BLUR:
        add_pillow_blur(steps, 0.1 + 1.9 * capped);
        break;
    case RANDOM_BLUR:
        add_pillow_blur(steps, random_uniform(random, 0.1, 2 * capped));
        break;
    default:
        augmentation_add(&(struct augmentation){.filter = filter, .fill = settings->fill}, steps,
                         transform, amount_of(settings, transform, strength, sign, steps->size));
    }
}

void timm_draw_layers(const struct timm_settings *settings, struct random *random,
                      struct steps *steps)
{
    for (int layer = 0; layer < settings->num_layers; layer++)
        if (random_chance(random, settings->p))
            timm_draw_transform(settings, random_below(random, TIMM_DEFAULT_TRANSFORMS), random,
                                steps);
}
