/* timm's RandAugment, which DeiT and most later recipes use. Its magnitudes run to 10, each
 * transform is applied with probability `p`, and the transforms differ from torchvision's. */
#include "src/recipe/adjust.h"
#include "src/recipe/augmentation.h"

enum {
    FULL_MAGNITUDE = 10,
    UNIFORM_ABOVE = 100, /* a larger magnitude_std is uniform from 0 to the magnitude */
    RANDOM_FILTER = FILTER_BICUBIC + 1,
};

struct arguments {
    int64_t num_layers;
    double magnitude, magnitude_std, magnitude_max, p, translate_pct;
    bool increasing;
    int filter;
    struct numbers fill;
};

static const struct arguments defaults = {.num_layers = 2,
                                          .magnitude = FULL_MAGNITUDE,
                                          .magnitude_max = FULL_MAGNITUDE,
                                          .p = 0.5,
                                          .translate_pct = 0.45,
                                          .filter = RANDOM_FILTER,
                                          .fill = {.count = 1, .value = {128}}};

static const char *const filters[] = {"nearest", "bilinear", "bicubic", "random", NULL};

#define AT(member) offsetof(struct arguments, member)

static const struct field fields[] = {
    {.name = "magnitude", .type = FIELD_NUMBER, .offset = AT(magnitude), .max = 100},
    {.name = "num_layers", .type = FIELD_INTEGER, .offset = AT(num_layers), .max = 32},
    {.name = "magnitude_std", .type = FIELD_NUMBER, .offset = AT(magnitude_std), .max = 1e6},
    {.name = "magnitude_max",
     .type = FIELD_NUMBER,
     .offset = AT(magnitude_max),
     .min = 1,
     .max = 100},
    {.name = "increasing", .type = FIELD_BOOLEAN, .offset = AT(increasing)},
    CHANCE_FIELD(struct arguments),
    {.name = "translate_pct", .type = FIELD_NUMBER, .offset = AT(translate_pct), .max = 1},
    {.name = "interpolation", .type = FIELD_CHOICE, .offset = AT(filter), .choices = filters},
    FILL_FIELD(struct arguments),
    {0},
};

static int prepare(void *arguments, struct chain *chain, struct prong_error *err)
{
    const struct arguments *args = arguments;
    chain->is_random = true;
    chain->max_steps += (int)args->num_layers - 1;
    return check_channels(chain, "fill", &args->fill, err);
}

/* Returns a fraction of the full magnitude. */
static double draw_strength(const struct arguments *args, struct random *random)
{
    double magnitude =
        args->magnitude_std > UNIFORM_ABOVE
            ? random_uniform(random, 0, args->magnitude)
            : args->magnitude + args->magnitude_std * noise_at(random_seed(random), 0);
    return CLAMP(magnitude, 0, args->magnitude_max) / FULL_MAGNITUDE;
}

static double amount_of(const struct arguments *args, enum transform transform, double strength,
                        double sign, struct extent image)
{
    int bits = (int)(strength * 4), threshold = MIN((int)(strength * 256), 256);
    switch (transform) {
    case SHEAR_X:
    case SHEAR_Y:
        return sign * strength * 0.3;
    case TRANSLATE_X:
    case TRANSLATE_Y:
        return sign * strength * args->translate_pct *
               (transform == TRANSLATE_X ? image.width : image.height);
    case ROTATE:
        return sign * strength * 30;
    case POSTERIZE:
        return CLAMP(args->increasing ? 4 - bits : bits, 0, 8);
    case SOLARIZE:
        return args->increasing ? 256 - threshold : threshold;
    default:
        return args->increasing ? MAX(1 + sign * strength * 0.9, 0.1) : strength * 1.8 + 0.1;
    }
}

static int lighten_darks(int value, double addition)
{
    return value < 128 ? value + (int)addition : value;
}

static int draw(const void *arguments, struct random *random, struct steps *steps,
                struct prong_error *err)
{
    (void)err;
    const struct arguments *args = arguments;
    for (int layer = 0; layer < args->num_layers; layer++) {
        if (!random_chance(random, args->p))
            continue;
        enum transform transform = random_below(random, INVERT + 1);
        double strength = draw_strength(args, random), sign = random_chance(random, 0.5) ? -1 : 1;
        int filter = args->filter == RANDOM_FILTER ? FILTER_BILINEAR + random_below(random, 2)
                                                   : args->filter;
        /* timm has SolarizeAdd where torchvision has the identity. */
        if (transform == IDENTITY)
            add_table(steps, "solarize_add", "add=#", MIN((int)(strength * 110), 128),
                      lighten_darks);
        else
            augmentation_add(&(struct augmentation){.filter = filter, .fill = args->fill}, steps,
                             transform, amount_of(args, transform, strength, sign, steps->size));
    }
    return 0;
}

const struct op_type op_timm_rand_augment = {
    OP("timm_rand_augment", AUGMENTATION_CLASSES, fields, defaults), .prepare = prepare,
    .draw = draw};
