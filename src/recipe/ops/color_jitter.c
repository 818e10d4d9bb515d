/* ColorJitter: up to four adjustments, in a random order. */
#include "src/recipe/adjust.h"
#include "src/recipe/op.h"

enum { JITTERS = 4, HUE = 3 };

struct arguments {
    struct numbers range[JITTERS];
};

static const struct arguments defaults;

#define AT(index) offsetof(struct arguments, range[index])

static const struct field fields[] = {
    {.name = "brightness",
     .type = FIELD_NUMBERS,
     .offset = AT(0),
     .max = MAX_FACTOR,
     .counts = COUNTS(1, 2, 2)},
    {.name = "contrast",
     .type = FIELD_NUMBERS,
     .offset = AT(1),
     .max = MAX_FACTOR,
     .counts = COUNTS(1, 2, 2)},
    {.name = "saturation",
     .type = FIELD_NUMBERS,
     .offset = AT(2),
     .max = MAX_FACTOR,
     .counts = COUNTS(1, 2, 2)},
    {.name = "hue",
     .type = FIELD_NUMBERS,
     .offset = AT(HUE),
     .min = -0.5,
     .max = 0.5,
     .counts = COUNTS(1, 2, 2)},
    {0},
};

static int prepare(void *arguments, struct chain *chain, struct prong_error *err)
{
    struct arguments *args = arguments;
    for (int i = 0; i < JITTERS; i++) {
        struct numbers *range = &args->range[i];
        double neutral = i == HUE ? 0 : 1, amount = range->value[0];
        if (range->count == 1 && amount < 0)
            return fail_with(err, "hue as one number must not be negative; write [least, most]");
        if (range->count == 1)
            *range = (struct numbers){
                .count = 2, .value = {MAX(neutral - amount, fields[i].min), neutral + amount}};
        if (check_range(fields[i].name, range, err) < 0)
            return -1;
        if (range->value[0] == neutral && range->value[1] == neutral)
            range->count = 0;
    }
    chain->is_random = true;
    chain->max_steps += JITTERS - 1;
    return 0;
}

static int draw(const void *arguments, struct random *random, struct steps *steps,
                struct prong_error *err)
{
    (void)err;
    static adjustment *const add[] = {add_brightness, add_contrast, add_saturation, add_hue};
    const struct arguments *args = arguments;
    int remaining[] = {0, 1, 2, HUE};
    for (int left = JITTERS; left > 0; left--) {
        int chosen = random_below(random, left), i = remaining[chosen];
        remaining[chosen] = remaining[left - 1];
        if (args->range[i].count)
            add[i](steps, draw_within(random, &args->range[i]));
    }
    return 0;
}

const struct op_type op_color_jitter = {
    OP("color_jitter", CLASS_TABLE | CLASS_MIX | CLASS_STATISTIC, fields, defaults),
    .prepare = prepare, .draw = draw};
