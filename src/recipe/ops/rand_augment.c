/* torchvision's RandAugment and TrivialAugmentWide. */
#include "src/recipe/augmentation.h"

struct arguments {
    int64_t num_ops, magnitude, bins;
    bool is_trivial;
    enum filter filter;
    struct numbers fill;
};

static const struct arguments rand_defaults = {.num_ops = 2, .magnitude = 9, .bins = 31},
                              trivial_defaults = {.num_ops = 1, .bins = 31, .is_trivial = true};

#define AT(member) offsetof(struct arguments, member)

/* TrivialAugmentWide has all but the first two. */
static const struct field fields[] = {
    {.name = "num_ops", .type = FIELD_INTEGER, .offset = AT(num_ops), .max = 32},
    {.name = "magnitude", .type = FIELD_INTEGER, .offset = AT(magnitude), .max = 9999},
    {.name = "num_magnitude_bins",
     .type = FIELD_INTEGER,
     .offset = AT(bins),
     .min = 2,
     .max = 10000},
    FILTER_FIELD(struct arguments),
    FILL_FIELD(struct arguments),
    {0},
};

static int prepare(void *arguments, struct chain *chain, struct prong_error *err)
{
    const struct arguments *args = arguments;
    if (args->magnitude >= args->bins)
        return fail_with(err, "magnitude must be less than num_magnitude_bins, which is %lld",
                         (long long)args->bins);
    chain->is_random = true;
    chain->max_steps += (int)args->num_ops - 1;
    return check_channels(chain, "fill", &args->fill, err);
}

static int draw(const void *arguments, struct random *random, struct steps *steps,
                struct prong_error *err)
{
    (void)err;
    const struct arguments *args = arguments;
    struct augmentation augmentation = {.filter = args->filter, .fill = args->fill};
    for (int i = 0; i < args->num_ops; i++) {
        enum transform transform = random_below(random, EQUALIZE + 1);
        int bin = args->is_trivial ? random_below(random, (int)args->bins) : (int)args->magnitude;
        augmentation_draw(
            &augmentation, random, steps, transform,
            (struct magnitude){.bin = bin, .bins = (int)args->bins, .is_wide = args->is_trivial});
    }
    return 0;
}

const struct op_type op_rand_augment = {
    OP("rand_augment", AUGMENTATION_CLASSES, fields, rand_defaults), .prepare = prepare,
    .draw = draw};
const struct op_type op_trivial_augment_wide = {
    OP("trivial_augment_wide", AUGMENTATION_CLASSES, fields + 2, trivial_defaults),
    .prepare = prepare, .draw = draw};
