/* Pillow's ImageFilter.GaussianBlur, which DINO and MoCo use: three box blurs. */
#include "src/recipe/adjust.h"
#include "src/recipe/op.h"

struct arguments {
    double p;
    struct numbers radius;
};

static const struct arguments defaults = {.p = 1, .radius = {.count = 2, .value = {0.1, 2.0}}};

static const struct field fields[] = {
    {.name = "radius",
     .type = FIELD_NUMBERS,
     .offset = offsetof(struct arguments, radius),
     .max = 100,
     .counts = COUNTS(1, 2, 2)},
    CHANCE_FIELD(struct arguments),
    {0},
};

static int prepare(void *arguments, struct chain *chain, struct prong_error *err)
{
    const struct arguments *args = arguments;
    chain->is_random = true;
    return check_range("radius", &args->radius, err);
}

static int draw(const void *arguments, struct random *random, struct steps *steps,
                struct prong_error *err)
{
    (void)err;
    const struct arguments *args = arguments;
    if (!random_chance(random, args->p))
        return 0;
    add_pillow_blur(steps, draw_within(random, &args->radius));
    return 0;
}

const struct op_type op_pillow_gaussian_blur = {
    OP("pillow_gaussian_blur", CLASS_STENCIL, fields, defaults), .prepare = prepare, .draw = draw};
