/* RandomHorizontalFlip and RandomVerticalFlip. */
#include "src/recipe/op.h"

struct arguments {
    double p;
    enum step_kind kind;
};

static const struct arguments horizontal = {0.5, STEP_HORIZONTAL_FLIP};
static const struct arguments vertical = {0.5, STEP_VERTICAL_FLIP};

static const struct field fields[] = {
    {"p", FIELD_NUMBER, offsetof(struct arguments, p), .most = 1},
    {0},
};

static int draw(const void *arguments, struct random *random, struct steps *steps,
                struct prong_error *err)
{
    (void)err;
    const struct arguments *own = arguments;
    if (random_uniform(random, 0, 1) < own->p)
        steps_add(steps, (struct step){.kind = own->kind});
    return 0;
}

const struct op_type op_random_horizontal_flip = {
    "random_horizontal_flip", fields,      &horizontal, sizeof horizontal, .ignores_values = true,
    .is_random = true,        .draw = draw};
const struct op_type op_random_vertical_flip = {
    "random_vertical_flip", fields,      &vertical, sizeof vertical, .ignores_values = true,
    .is_random = true,      .draw = draw};
