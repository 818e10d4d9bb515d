/* Normalize, on pixels that are first scaled to [0, 1]. */
#include "src/recipe/op.h"
#include "src/recipe/stored_steps.h"

struct arguments {
    struct numbers mean, std;
    struct step step;
};

static const struct arguments defaults;

static const struct field fields[] = {
    {.name = "mean",
     .type = FIELD_NUMBERS,
     .offset = offsetof(struct arguments, mean),
     .min = -1e6,
     .max = 1e6,
     .counts = COUNTS(1, 3, 3),
     .required = true},
    {.name = "std",
     .type = FIELD_NUMBERS,
     .offset = offsetof(struct arguments, std),
     .min = 1e-6,
     .max = 1e6,
     .counts = COUNTS(1, 3, 3),
     .required = true},
    {0},
};

static int prepare(void *arguments, struct chain *chain, struct prong_error *err)
{
    struct arguments *args = arguments;
    if (chain->normalizes)
        return fail_with(err, "the recipe normalises twice; keep one");
    if (check_channels(chain, "mean", &args->mean, err) < 0 ||
        check_channels(chain, "std", &args->std, err) < 0)
        return -1;
    chain->normalizes = true;
    for (int c = 0; c < RGB_CHANNELS; c++) {
        chain->mean[c] = numbers_at(&args->mean, c);
        chain->std[c] = numbers_at(&args->std, c);
    }
    args->step = normalize_step(chain);
    return 0;
}

const struct op_type op_normalize = {OP("normalize", CLASS_STORE, fields, defaults),
                                     .prepare = prepare,
                                     .prepared_step = offsetof(struct arguments, step)};
