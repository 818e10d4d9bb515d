/* AutoAugment. */
#include "src/recipe/augmentation.h"

enum { POLICIES = 3, PAIRS = 25, BINS = 10 };

struct choice {
    uint8_t move, chance_in_tenths, bin;
};

static const char *const policy_names[] = {"imagenet", "cifar10", "svhn", NULL};

/* The policies that Cubuk and others learned (arXiv 1805.09501), as torchvision has them. */
static const struct choice policies[POLICIES][PAIRS][2] = {
    {
        {{.move = POSTERIZE, .chance_in_tenths = 4, .bin = 8},
         {.move = ROTATE, .chance_in_tenths = 6, .bin = 9}},
        {{.move = SOLARIZE, .chance_in_tenths = 6, .bin = 5},
         {.move = AUTOCONTRAST, .chance_in_tenths = 6, .bin = 0}},
        {{.move = EQUALIZE, .chance_in_tenths = 8, .bin = 0},
         {.move = EQUALIZE, .chance_in_tenths = 6, .bin = 0}},
        {{.move = POSTERIZE, .chance_in_tenths = 6, .bin = 7},
         {.move = POSTERIZE, .chance_in_tenths = 6, .bin = 6}},
        {{.move = EQUALIZE, .chance_in_tenths = 4, .bin = 0},
         {.move = SOLARIZE, .chance_in_tenths = 2, .bin = 4}},
        {{.move = EQUALIZE, .chance_in_tenths = 4, .bin = 0},
         {.move = ROTATE, .chance_in_tenths = 8, .bin = 8}},
        {{.move = SOLARIZE, .chance_in_tenths = 6, .bin = 3},
         {.move = EQUALIZE, .chance_in_tenths = 6, .bin = 0}},
        {{.move = POSTERIZE, .chance_in_tenths = 8, .bin = 5},
         {.move = EQUALIZE, .chance_in_tenths = 10, .bin = 0}},
        {{.move = ROTATE, .chance_in_tenths = 2, .bin = 3},
         {.move = SOLARIZE, .chance_in_tenths = 6, .bin = 8}},
        {{.move = EQUALIZE, .chance_in_tenths = 6, .bin = 0},
         {.move = POSTERIZE, .chance_in_tenths = 4, .bin = 6}},
        {{.move = ROTATE, .chance_in_tenths = 8, .bin = 8},
         {.move = COLOR, .chance_in_tenths = 4, .bin = 0}},
        {{.move = ROTATE, .chance_in_tenths = 4, .bin = 9},
         {.move = EQUALIZE, .chance_in_tenths = 6, .bin = 0}},
        {{.move = EQUALIZE, .chance_in_tenths = 0, .bin = 0},
         {.move = EQUALIZE, .chance_in_tenths = 8, .bin = 0}},
        {{.move = INVERT, .chance_in_tenths = 6, .bin = 0},
         {.move = EQUALIZE, .chance_in_tenths = 10, .bin = 0}},
        {{.move = COLOR, .chance_in_tenths = 6, .bin = 4},
         {.move = CONTRAST, .chance_in_tenths = 10, .bin = 8}},
        {{.move = ROTATE, .chance_in_tenths = 8, .bin = 8},
         {.move = COLOR, .chance_in_tenths = 10, .bin = 2}},
        {{.move = COLOR, .chance_in_tenths = 8, .bin = 8},
         {.move = SOLARIZE, .chance_in_tenths = 8, .bin = 7}},
        {{.move = SHARPNESS, .chance_in_tenths = 4, .bin = 7},
         {.move = INVERT, .chance_in_tenths = 6, .bin = 0}},
        {{.move = SHEAR_X, .chance_in_tenths = 6, .bin = 5},
         {.move = EQUALIZE, .chance_in_tenths = 10, .bin = 0}},
        {{.move = COLOR, .chance_in_tenths = 4, .bin = 0},
         {.move = EQUALIZE, .chance_in_tenths = 6, .bin = 0}},
        {{.move = EQUALIZE, .chance_in_tenths = 4, .bin = 0},
         {.move = SOLARIZE, .chance_in_tenths = 2, .bin = 4}},
        {{.move = SOLARIZE, .chance_in_tenths = 6, .bin = 5},
         {.move = AUTOCONTRAST, .chance_in_tenths = 6, .bin = 0}},
        {{.move = INVERT, .chance_in_tenths = 6, .bin = 0},
         {.move = EQUALIZE, .chance_in_tenths = 10, .bin = 0}},
        {{.move = COLOR, .chance_in_tenths = 6, .bin = 4},
         {.move = CONTRAST, .chance_in_tenths = 10, .bin = 8}},
        {{.move = EQUALIZE, .chance_in_tenths = 8, .bin = 0},
         {.move = EQUALIZE, .chance_in_tenths = 6, .bin = 0}},
    },
    {
        {{.move = INVERT, .chance_in_tenths = 1, .bin = 0},
         {.move = CONTRAST, .chance_in_tenths = 2, .bin = 6}},
        {{.move = ROTATE, .chance_in_tenths = 7, .bin = 2},
         {.move = TRANSLATE_X, .chance_in_tenths = 3, .bin = 9}},
        {{.move = SHARPNESS, .chance_in_tenths = 8, .bin = 1},
         {.move = SHARPNESS, .chance_in_tenths = 9, .bin = 3}},
        {{.move = SHEAR_Y, .chance_in_tenths = 5, .bin = 8},
         {.move = TRANSLATE_Y, .chance_in_tenths = 7, .bin = 9}},
        {{.move = AUTOCONTRAST, .chance_in_tenths = 5, .bin = 0},
         {.move = EQUALIZE, .chance_in_tenths = 9, .bin = 0}},
        {{.move = SHEAR_Y, .chance_in_tenths = 2, .bin = 7},
         {.move = POSTERIZE, .chance_in_tenths = 3, .bin = 7}},
        {{.move = COLOR, .chance_in_tenths = 4, .bin = 3},
         {.move = BRIGHTNESS, .chance_in_tenths = 6, .bin = 7}},
        {{.move = SHARPNESS, .chance_in_tenths = 3, .bin = 9},
         {.move = BRIGHTNESS, .chance_in_tenths = 7, .bin = 9}},
        {{.move = EQUALIZE, .chance_in_tenths = 6, .bin = 0},
         {.move = EQUALIZE, .chance_in_tenths = 5, .bin = 0}},
        {{.move = CONTRAST, .chance_in_tenths = 6, .bin = 7},
         {.move = SHARPNESS, .chance_in_tenths = 6, .bin = 5}},
        {{.move = COLOR, .chance_in_tenths = 7, .bin = 7},
         {.move = TRANSLATE_X, .chance_in_tenths = 5, .bin = 8}},
        {{.move = EQUALIZE, .chance_in_tenths = 3, .bin = 0},
         {.move = AUTOCONTRAST, .chance_in_tenths = 4, .bin = 0}},
        {{.move = TRANSLATE_Y, .chance_in_tenths = 4, .bin = 3},
         {.move = SHARPNESS, .chance_in_tenths = 2, .bin = 6}},
        {{.move = BRIGHTNESS, .chance_in_tenths = 9, .bin = 6},
         {.move = COLOR, .chance_in_tenths = 2, .bin = 8}},
        {{.move = SOLARIZE, .chance_in_tenths = 5, .bin = 2},
         {.move = INVERT, .chance_in_tenths = 0, .bin = 0}},
        {{.move = EQUALIZE, .chance_in_tenths = 2, .bin = 0},
         {.move = AUTOCONTRAST, .chance_in_tenths = 6, .bin = 0}},
        {{.move = EQUALIZE, .chance_in_tenths = 2, .bin = 0},
         {.move = EQUALIZE, .chance_in_tenths = 6, .bin = 0}},
        {{.move = COLOR, .chance_in_tenths = 9, .bin = 9},
         {.move = EQUALIZE, .chance_in_tenths = 6, .bin = 0}},
        {{.move = AUTOCONTRAST, .chance_in_tenths = 8, .bin = 0},
         {.move = SOLARIZE, .chance_in_tenths = 2, .bin = 8}},
        {{.move = BRIGHTNESS, .chance_in_tenths = 1, .bin = 3},
         {.move = COLOR, .chance_in_tenths = 7, .bin = 0}},
        {{.move = SOLARIZE, .chance_in_tenths = 4, .bin = 5},
         {.move = AUTOCONTRAST, .chance_in_tenths = 9, .bin = 0}},
        {{.move = TRANSLATE_Y, .chance_in_tenths = 9, .bin = 9},
         {.move = TRANSLATE_Y, .chance_in_tenths = 7, .bin = 9}},
        {{.move = AUTOCONTRAST, .chance_in_tenths = 9, .bin = 0},
         {.move = SOLARIZE, .chance_in_tenths = 8, .bin = 3}},
        {{.move = EQUALIZE, .chance_in_tenths = 8, .bin = 0},
         {.move = INVERT, .chance_in_tenths = 1, .bin = 0}},
        {{.move = TRANSLATE_Y, .chance_in_tenths = 7, .bin = 9},
         {.move = AUTOCONTRAST, .chance_in_tenths = 9, .bin = 0}},
    },
    {
        {{.move = SHEAR_X, .chance_in_tenths = 9, .bin = 4},
         {.move = INVERT, .chance_in_tenths = 2, .bin = 0}},
        {{.move = SHEAR_Y, .chance_in_tenths = 9, .bin = 8},
         {.move = INVERT, .chance_in_tenths = 7, .bin = 0}},
        {{.move = EQUALIZE, .chance_in_tenths = 6, .bin = 0},
         {.move = SOLARIZE, .chance_in_tenths = 6, .bin = 6}},
        {{.move = INVERT, .chance_in_tenths = 9, .bin = 0},
         {.move = EQUALIZE, .chance_in_tenths = 6, .bin = 0}},
        {{.move = EQUALIZE, .chance_in_tenths = 6, .bin = 0},
         {.move = ROTATE, .chance_in_tenths = 9, .bin = 3}},
        {{.move = SHEAR_X, .chance_in_tenths = 9, .bin = 4},
         {.move = AUTOCONTRAST, .chance_in_tenths = 8, .bin = 0}},
        {{.move = SHEAR_Y, .chance_in_tenths = 9, .bin = 8},
         {.move = INVERT, .chance_in_tenths = 4, .bin = 0}},
        {{.move = SHEAR_Y, .chance_in_tenths = 9, .bin = 5},
         {.move = SOLARIZE, .chance_in_tenths = 2, .bin = 6}},
        {{.move = INVERT, .chance_in_tenths = 9, .bin = 0},
         {.move = AUTOCONTRAST, .chance_in_tenths = 8, .bin = 0}},
        {{.move = EQUALIZE, .chance_in_tenths = 6, .bin = 0},
         {.move = ROTATE, .chance_in_tenths = 9, .bin = 3}},
        {{.move = SHEAR_X, .chance_in_tenths = 9, .bin = 4},
         {.move = SOLARIZE, .chance_in_tenths = 3, .bin = 3}},
        {{.move = SHEAR_Y, .chance_in_tenths = 8, .bin = 8},
         {.move = INVERT, .chance_in_tenths = 7, .bin = 0}},
        {{.move = EQUALIZE, .chance_in_tenths = 9, .bin = 0},
         {.move = TRANSLATE_Y, .chance_in_tenths = 6, .bin = 6}},
        {{.move = INVERT, .chance_in_tenths = 9, .bin = 0},
         {.move = EQUALIZE, .chance_in_tenths = 6, .bin = 0}},
        {{.move = CONTRAST, .chance_in_tenths = 3, .bin = 3},
         {.move = ROTATE, .chance_in_tenths = 8, .bin = 4}},
        {{.move = INVERT, .chance_in_tenths = 8, .bin = 0},
         {.move = TRANSLATE_Y, .chance_in_tenths = 0, .bin = 2}},
        {{.move = SHEAR_Y, .chance_in_tenths = 7, .bin = 6},
         {.move = SOLARIZE, .chance_in_tenths = 4, .bin = 8}},
        {{.move = INVERT, .chance_in_tenths = 6, .bin = 0},
         {.move = ROTATE, .chance_in_tenths = 8, .bin = 4}},
        {{.move = SHEAR_Y, .chance_in_tenths = 3, .bin = 7},
         {.move = TRANSLATE_X, .chance_in_tenths = 9, .bin = 3}},
        {{.move = SHEAR_X, .chance_in_tenths = 1, .bin = 6},
         {.move = INVERT, .chance_in_tenths = 6, .bin = 0}},
        {{.move = SOLARIZE, .chance_in_tenths = 7, .bin = 2},
         {.move = TRANSLATE_Y, .chance_in_tenths = 6, .bin = 7}},
        {{.move = SHEAR_Y, .chance_in_tenths = 8, .bin = 4},
         {.move = INVERT, .chance_in_tenths = 8, .bin = 0}},
        {{.move = SHEAR_X, .chance_in_tenths = 7, .bin = 9},
         {.move = TRANSLATE_Y, .chance_in_tenths = 8, .bin = 3}},
        {{.move = SHEAR_Y, .chance_in_tenths = 8, .bin = 5},
         {.move = AUTOCONTRAST, .chance_in_tenths = 7, .bin = 0}},
        {{.move = SHEAR_X, .chance_in_tenths = 7, .bin = 2},
         {.move = INVERT, .chance_in_tenths = 1, .bin = 0}},
    },
};

struct arguments {
    int policy;
    enum filter filter;
    struct numbers fill;
};

static const struct arguments defaults;

static const struct field fields[] = {
    {.name = "policy",
     .type = FIELD_CHOICE,
     .offset = offsetof(struct arguments, policy),
     .choices = policy_names},
    FILTER_FIELD(struct arguments),
    FILL_FIELD(struct arguments),
    {0},
};

static int prepare(void *arguments, struct chain *chain, struct prong_error *err)
{
    chain->is_random = true;
    chain->max_steps++;
    return check_channels(chain, "fill", &((const struct arguments *)arguments)->fill, err);
}

static int draw(const void *arguments, struct random *random, struct steps *steps,
                struct prong_error *err)
{
    (void)err;
    const struct arguments *own = arguments;
    struct augmentation augmentation = {.filter = own->filter, .fill = own->fill};
    const struct choice *pair = policies[own->policy][random_below(random, PAIRS)];
    for (int i = 0; i < 2; i++)
        if (random_below(random, 10) < pair[i].chance_in_tenths)
            augmentation_draw(&augmentation, random, steps, pair[i].move,
                              (struct magnitude){.bin = pair[i].bin, .bins = BINS});
    return 0;
}

const struct op_type op_auto_augment = {OP("auto_augment", AUGMENTATION_CLASSES, fields, defaults),
                                        .prepare = prepare, .draw = draw};
