/* Grayscale and RandomGrayscale. */
#include "src/recipe/op.h"

struct arguments {
    double p;
    int64_t channels; /* 0 keeps those of the input */
};

static const struct arguments always = {.p = 1, .channels = 1}, sometimes = {.p = 0.1};

static const struct field always_fields[] = {
    {.name = "num_output_channels",
     .type = FIELD_INTEGER,
     .offset = offsetof(struct arguments, channels),
     .min = 1,
     .max = 3},
    {0},
};

static const struct field sometimes_fields[] = {CHANCE_FIELD(struct arguments), {0}};

static int prepare(void *arguments, struct chain *chain, struct prong_error *err)
{
    const struct arguments *args = arguments;
    chain->channels = (int)args->channels;
    return args->channels == 2 ? fail_with(err, "num_output_channels must be 1 or 3") : 0;
}

static int draw(const void *arguments, struct random *random, struct steps *steps,
                struct prong_error *err)
{
    (void)err;
    const struct arguments *args = arguments;
    int channels = args->channels ? (int)args->channels : steps->channels;
    if (random_chance(random, args->p))
        steps_add(steps, (struct step){.kind = STEP_STAGE,
                                       .channels = channels,
                                       .call = {.fn = "rgb_to_grayscale",
                                                .args = "num_output_channels=#",
                                                .number = {channels}},
                                       .stage = {.kind = STAGE_GREY}});
    return 0;
}

const struct op_type op_grayscale = {OP("grayscale", CLASS_MIX, always_fields, always),
                                     .prepare = prepare, .draw = draw};
const struct op_type op_random_grayscale = {
    OP("random_grayscale", CLASS_MIX, sometimes_fields, sometimes), .prepare = prepare_chance,
    .draw = draw};
