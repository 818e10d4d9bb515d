/* RandomSolarize and its kin: one adjustment, made with a chance. Each also has a plain name, under
 * which that chance is 1. */
#include "src/recipe/adjust.h"
#include "src/recipe/op.h"

struct arguments {
    double p;
    adjustment *add;
    double amount;
    int64_t bits;
};

#define AT(member) offsetof(struct arguments, member)

static const struct field chance_alone[] = {CHANCE_FIELD(struct arguments), {0}};

static const struct field with_threshold[] = {
    {.name = "threshold",
     .type = FIELD_NUMBER,
     .offset = AT(amount),
     .min = 0,
     .max = 256,
     .required = true},
    CHANCE_FIELD(struct arguments),
    {0},
};

static const struct field with_bits[] = {
    {.name = "bits",
     .type = FIELD_INTEGER,
     .offset = AT(bits),
     .min = 0,
     .max = 8,
     .required = true},
    CHANCE_FIELD(struct arguments),
    {0},
};

static const struct field with_factor[] = {
    {.name = "sharpness_factor",
     .type = FIELD_NUMBER,
     .offset = AT(amount),
     .min = 0,
     .max = LARGEST_FACTOR,
     .required = true},
    CHANCE_FIELD(struct arguments),
    {0},
};

static int draw(const void *arguments, struct random *random, struct steps *steps,
                struct prong_error *err)
{
    (void)err;
    const struct arguments *own = arguments;
    if (random_chance(random, own->p))
        own->add(steps, own->add == add_posterize ? (double)own->bits : own->amount);
    return 0;
}

#define ADJUSTMENT(name, p, add, op_class, fields)                                  \
    static const struct arguments name##_defaults = {p, add};                       \
    const struct op_type op_##name = {OP(#name, op_class, fields, name##_defaults), \
                                      .prepare = prepare_chance, .draw = draw}

ADJUSTMENT(random_solarize, 0.5, add_solarize, CLASS_TABLE, with_threshold);
ADJUSTMENT(solarize, 1, add_solarize, CLASS_TABLE, with_threshold);
ADJUSTMENT(random_posterize, 0.5, add_posterize, CLASS_TABLE, with_bits);
ADJUSTMENT(posterize, 1, add_posterize, CLASS_TABLE, with_bits);
ADJUSTMENT(random_invert, 0.5, add_invert, CLASS_TABLE, chance_alone);
ADJUSTMENT(invert, 1, add_invert, CLASS_TABLE, chance_alone);
ADJUSTMENT(random_equalize, 0.5, add_equalize, CLASS_STATISTIC, chance_alone);
ADJUSTMENT(equalize, 1, add_equalize, CLASS_STATISTIC, chance_alone);
ADJUSTMENT(random_autocontrast, 0.5, add_autocontrast, CLASS_STATISTIC, chance_alone);
ADJUSTMENT(autocontrast, 1, add_autocontrast, CLASS_STATISTIC, chance_alone);
ADJUSTMENT(random_adjust_sharpness, 0.5, add_sharpness, CLASS_STENCIL, with_factor);
ADJUSTMENT(sharpness, 1, add_sharpness, CLASS_STENCIL, with_factor);
