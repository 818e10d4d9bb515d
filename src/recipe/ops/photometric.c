/* RandomPhotometricDistort, from SSD, and RandomChannelPermutation. */
#include "src/recipe/adjust.h"
#include "src/recipe/op.h"

enum { BRIGHTNESS, CONTRAST, SATURATION, HUE, ADJUSTMENTS };

struct arguments {
    double p;
    struct numbers range[ADJUSTMENTS];
};

static const struct arguments defaults = {.p = 0.5,
                                          .range = {{.count = 2, .value = {0.875, 1.125}},
                                                    {.count = 2, .value = {0.5, 1.5}},
                                                    {.count = 2, .value = {0.5, 1.5}},
                                                    {.count = 2, .value = {-0.05, 0.05}}}};

#define RANGE_FIELD(key, index, low, high)                                                        \
    {                                                                                             \
        .name = (key), .type = FIELD_NUMBERS, .offset = offsetof(struct arguments, range[index]), \
        .min = (low), .max = (high), .counts = COUNTS(2, 2, 2)                                    \
    }

static const struct field no_fields[] = {{0}};
static const struct field fields[] = {
    RANGE_FIELD("brightness", BRIGHTNESS, 0, MAX_FACTOR),
    RANGE_FIELD("contrast", CONTRAST, 0, MAX_FACTOR),
    RANGE_FIELD("saturation", SATURATION, 0, MAX_FACTOR),
    RANGE_FIELD("hue", HUE, -0.5, 0.5),
    CHANCE_FIELD(struct arguments),
    {0},
};

static int prepare_permutation(void *arguments, struct chain *chain, struct prong_error *err)
{
    (void)arguments;
    (void)err;
    chain->is_random = true;
    return 0;
}

static int draw_permutation(const void *arguments, struct random *random, struct steps *steps,
                            struct prong_error *err)
{
    (void)arguments;
    (void)err;
    int order[RGB_CHANNELS] = {0};
    random_permutation(random, order, steps->channels);
    bool moves = steps->channels > 1 && (order[0] != 0 || order[1] != 1);
    steps_add(steps, (struct step){.kind = moves ? STEP_STAGE : STEP_NOTHING,
                                   .call = {.fn = "permute_channels",
                                            .args = steps->channels > 1 ? "permutation=[#, #, #]"
                                                                        : "permutation=[#]",
                                            .number = {order[0], order[1], order[2]}},
                                   .stage = {.kind = STAGE_PERMUTE,
                                             .permutation = {(uint8_t)order[0], (uint8_t)order[1],
                                                             (uint8_t)order[2]}}});
    return 0;
}

static int prepare(void *arguments, struct chain *chain, struct prong_error *err)
{
    const struct arguments *args = arguments;
    for (int i = 0; i < ADJUSTMENTS; i++)
        if (check_range(fields[i].name, &args->range[i], err) < 0)
            return -1;
    chain->is_random = true;
    chain->max_steps += ADJUSTMENTS;
    return 0;
}

static int draw(const void *arguments, struct random *random, struct steps *steps,
                struct prong_error *err)
{
    static adjustment *const add[] = {add_brightness, add_contrast, add_saturation, add_hue};
    static const int orders[2][ADJUSTMENTS] = {{BRIGHTNESS, CONTRAST, SATURATION, HUE},
                                               {BRIGHTNESS, SATURATION, HUE, CONTRAST}};
    const struct arguments *args = arguments;
    const int *order = orders[random_below(random, 2)];
    for (int i = 0; i < ADJUSTMENTS; i++)
        if (random_chance(random, args->p))
            add[order[i]](steps, draw_within(random, &args->range[order[i]]));
    return random_chance(random, args->p) ? draw_permutation(arguments, random, steps, err) : 0;
}

const struct op_type op_random_photometric_distort = {
    OP("random_photometric_distort", CLASS_TABLE | CLASS_MIX | CLASS_STATISTIC, fields, defaults),
    .prepare = prepare, .draw = draw};
const struct op_type op_random_channel_permutation = {
    OP("random_channel_permutation", CLASS_MIX, no_fields, defaults), .same_on = SAME_ON_FLOATS,
    .prepare = prepare_permutation, .draw = draw_permutation};
