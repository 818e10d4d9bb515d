/* Normalize, on pixels that are first scaled to [0, 1]. */
#include "src/recipe/op.h"

struct arguments {
    struct numbers mean, std;
};

static const struct arguments defaults;

static const struct field fields[] = {
    {"mean", FIELD_NUMBERS, offsetof(struct arguments, mean), -1e6, 1e6, COUNTS(1, 3, 3),
     .required = true},
    {"std", FIELD_NUMBERS, offsetof(struct arguments, std), 1e-6, 1e6, COUNTS(1, 3, 3),
     .required = true},
    {0},
};

static int draw(const void *arguments, struct random *random, struct steps *steps,
                struct prong_error *err)
{
    (void)random;
    (void)err;
    const struct arguments *own = arguments;
    struct step step = {.kind = STEP_NORMALIZE};
    for (int c = 0; c < RGB_CHANNELS; c++) {
        step.mean[c] = numbers_at(&own->mean, c);
        step.std[c] = numbers_at(&own->std, c);
    }
    steps_add(steps, step);
    return 0;
}

const struct op_type op_normalize = {"normalize", fields, &defaults, sizeof defaults, .draw = draw};
