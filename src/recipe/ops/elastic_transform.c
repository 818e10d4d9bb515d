/* ElasticTransform: each pixel moves by uniform noise that a Gaussian has smoothed. */
#include "src/recipe/op.h"

struct arguments {
    struct numbers alpha, sigma, fill;
    enum filter filter;
};

struct state {
    struct arguments args;
    struct field_blur blur[2];
};

static const struct arguments defaults = {.alpha = {.count = 1, .value = {50}},
                                          .sigma = {.count = 1, .value = {5}},
                                          .fill = {.count = 1, .value = {0}},
                                          .filter = FILTER_BILINEAR};

static const struct field fields[] = {
    {.name = "alpha",
     .type = FIELD_NUMBERS,
     .offset = offsetof(struct arguments, alpha),
     .min = -1e6,
     .max = 1e6,
     .counts = COUNTS(1, 2, 2)},
    {.name = "sigma",
     .type = FIELD_NUMBERS,
     .offset = offsetof(struct arguments, sigma),
     .max = MAX_FIELD_RADIUS / 4.0,
     .counts = COUNTS(1, 2, 2)},
    GRID_FILTER_FIELD(struct arguments),
    FILL_FIELD(struct arguments),
    {0},
};

static void fill_weights(float *weights, int radius, double sigma)
{
    double density[MAX_FIELD_RADIUS + 1] = {0.5}, sum = 1;
    for (int k = 1; k <= radius; k++) {
        density[k] = portable_exp(MAX(-k * k / (2 * sigma * sigma), -50));
        sum += 2 * density[k];
    }
    for (int k = 0; k <= radius; k++)
        weights[k] = (float)(density[k] / sum);
}

static int check_fit(const struct state *state, struct extent image, struct prong_error *err)
{
    int radius = MAX(state->blur[0].radius, state->blur[1].radius);
    if (radius < image.width && radius < image.height)
        return 0;
    return fail_with(
        err,
        "its noise is smoothed over %d pixels each way, which cannot reflect within an "
        "image of %d x %d; use a smaller sigma, or resize first",
        radius, image.width, image.height);
}

/* A component's own sigma sets the size of its kernel, but both have the first sigma across and the
 * second down. */
static int prepare(void *arguments, struct chain *chain, struct prong_error *err)
{
    struct state *state = arguments;
    const struct numbers *sigma = &state->args.sigma;
    if ((numbers_at(sigma, 0) == 0) != (numbers_at(sigma, 1) == 0))
        return fail_with(err, "sigma must be 0 for both axes or for neither; change one");
    for (int axis = 0; axis < 2; axis++) {
        struct field_blur *blur = &state->blur[axis];
        blur->radius = (int)(8 * numbers_at(sigma, axis) + 1) / 2;
        fill_weights(blur->across, blur->radius, numbers_at(sigma, 0));
        fill_weights(blur->down, blur->radius, numbers_at(sigma, 1));
    }
    chain->is_random = true;
    if (chain->size.width && check_fit(state, chain->size, err) < 0)
        return -1;
    return check_channels(chain, "fill", &state->args.fill, err);
}

static int draw(const void *arguments, struct random *random, struct steps *steps,
                struct prong_error *err)
{
    const struct state *state = arguments;
    const struct arguments *args = &state->args;
    if (check_fit(state, steps->size, err) < 0)
        return -1;
    double alpha[] = {numbers_at(&args->alpha, 0), numbers_at(&args->alpha, 1)};
    struct sampling_grid grid = {.size = steps->size,
                                 .filter = args->filter,
                                 .has_fill = true,
                                 .blur = state->blur,
                                 .seed = random_seed(random),
                                 .alpha = {(float)alpha[0], (float)alpha[1]}};
    struct step step = {
        .kind = STEP_STAGE,
        .call = {.fn = "elastic",
                 .args = "alpha=[#, #], sigma=[#, #], interpolation=$, fill=@; seed=#",
                 .number = {alpha[0], alpha[1], numbers_at(&args->sigma, 0),
                            numbers_at(&args->sigma, 1), grid.seed},
                 .word = {filter_names[args->filter]}}};
    for (int c = 0; c < RGB_CHANNELS; c++)
        step.fill[c] = grid.fill[c] = (uint8_t)numbers_at(&args->fill, c);
    step.stage = (struct stage){.kind = STAGE_GRID, .grid = grid};
    steps_add(steps, step);
    return 0;
}

const struct op_type op_elastic_transform = {
    OP("elastic_transform", CLASS_GEOMETRY, fields, defaults), .state_size = sizeof(struct state),
    .same_on = SAME_ON_UINT8, .prepare = prepare, .draw = draw};
