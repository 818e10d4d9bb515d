/* GaussianNoise, as torchvision adds it to uint8: `mean` and `sigma` are shares of 255. */
#include "src/recipe/op.h"

struct arguments {
    double mean, sigma;
    bool clip;
};

static const struct arguments defaults = {0, 0.1, true};

static const struct field fields[] = {
    {"mean", FIELD_NUMBER, offsetof(struct arguments, mean), -10, .max = 10},
    {"sigma", FIELD_NUMBER, offsetof(struct arguments, sigma), .max = 10},
    {"clip", FIELD_SWITCH, .offset = offsetof(struct arguments, clip)},
    {0},
};

static int prepare(void *arguments, struct chain *chain, struct prong_error *err)
{
    (void)arguments;
    (void)err;
    chain->is_random = true;
    return 0;
}

static int draw(const void *arguments, struct random *random, struct steps *steps,
                struct prong_error *err)
{
    (void)err;
    const struct arguments *own = arguments;
    float mean = (float)(own->mean * 255);
    struct patch patch = {{0, 0, steps->size.width, steps->size.height},
                          steps->channels,
                          random_seed(random),
                          {mean, mean, mean},
                          (float)(own->sigma * 255),
                          own->clip};
    struct call call = {"gaussian_noise",
                        own->clip ? "mean=#, sigma=#, clip=true; seed=#"
                                  : "mean=#, sigma=#, clip=false; seed=#",
                        {own->mean, own->sigma, patch.seed}};
    steps_add(steps,
              (struct step){STEP_STAGE, .call = call, .stage = {STAGE_NOISE, .patch = patch}});
    return 0;
}

const struct op_type op_gaussian_noise = {OP("gaussian_noise", CLASS_PAINT, fields, defaults),
                                          .prepare = prepare, .draw = draw};
