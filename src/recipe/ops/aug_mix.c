/* AugMix: a weighted sum of the image and of several chains of transforms. torchvision turns a
 * Pillow image into a tensor for it, so the transforms are those of a tensor. */
#include "src/recipe/augmentation.h"
#include "src/recipe/geometry.h"

enum { BINS = 10, MAX_RANDOM_DEPTH = 3, MAX_WIDTH = 31 };

struct arguments {
    int64_t severity, mixture_width, chain_depth;
    double alpha;
    bool all_ops;
    enum filter filter;
    struct numbers fill;
};

static const struct arguments defaults = {.severity = 3,
                                          .mixture_width = 3,
                                          .chain_depth = -1,
                                          .alpha = 1,
                                          .all_ops = true,
                                          .filter = FILTER_BILINEAR};

#define AT(member) offsetof(struct arguments, member)

static const struct field fields[] = {
    {.name = "severity", .type = FIELD_INTEGER, .offset = AT(severity), .min = 1, .max = BINS},
    {.name = "mixture_width",
     .type = FIELD_INTEGER,
     .offset = AT(mixture_width),
     .min = 1,
     .max = MAX_WIDTH},
    {.name = "chain_depth", .type = FIELD_INTEGER, .offset = AT(chain_depth), .min = -1, .max = 32},
    {.name = "alpha", .type = FIELD_NUMBER, .offset = AT(alpha), .min = 1e-3, .max = 1e6},
    {.name = "all_ops", .type = FIELD_BOOLEAN, .offset = AT(all_ops)},
    GRID_FILTER_FIELD(struct arguments),
    FILL_FIELD(struct arguments),
    {0},
};

static int prepare(void *arguments, struct chain *chain, struct prong_error *err)
{
    const struct arguments *args = arguments;
    int64_t depth = args->chain_depth > 0 ? args->chain_depth : MAX_RANDOM_DEPTH;
    chain->is_random = true;
    chain->max_steps += (int)(args->mixture_width * (depth + 1));
    return check_channels(chain, "fill", &args->fill, err);
}

#define WITH_AND_WITHOUT_FILL(args)         \
    {                                       \
        args ", fill=null", args ", fill=@" \
    }

static struct call warp_call(const struct arguments *args, enum transform transform,
                             const struct affine *affine)
{
    static const char *const rotate[] = WITH_AND_WITHOUT_FILL("angle=#, interpolation=$");
    static const char *const others[] = WITH_AND_WITHOUT_FILL(
        "angle=#, translate=[#, #], scale=1, shear=[#, #], center=[0, 0], interpolation=$");
    return (struct call){.fn = transform == ROTATE ? "rotate" : "affine",
                         .args = (transform == ROTATE ? rotate : others)[args->fill.count > 0],
                         .number = {affine->angle, affine->translate[0], affine->translate[1],
                                    affine->shear[0], affine->shear[1]},
                         .word = {filter_names[args->filter]}};
}

/* On a tensor, the matrix counts from the image's centre. */
static void set_matrix(struct sampling_grid *grid, enum transform transform, struct affine affine)
{
    struct warp_point center = {0};
    if (transform == ROTATE)
        affine.angle = -(affine.angle < 0 ? affine.angle + 360 : affine.angle);
    else
        center = (struct warp_point){.x = grid->size.width * -0.5, .y = grid->size.height * -0.5};
    double m[6];
    affine_matrix(m, &affine, center);
    for (int i = 0; i < 6; i++)
        grid->matrix[i / 3][i % 3] = (float)m[i] / (0.5f * (float)grid_side(grid, i / 3));
}

static void add_warp(const struct arguments *args, struct steps *steps, enum transform transform,
                     double amount)
{
    bool shifts = transform == TRANSLATE_X || transform == TRANSLATE_Y;
    struct affine affine = {.scale = 1, .angle = transform == ROTATE ? amount : 0};
    if (shifts)
        affine.translate[transform == TRANSLATE_Y] = amount;
    else if (transform != ROTATE)
        affine.shear[transform == SHEAR_Y] = shear_degrees(amount);
    struct step step = {.kind = STEP_CROP, .call = warp_call(args, transform, &affine)};
    struct sampling_grid grid = {
        .size = steps->size, .filter = args->filter, .has_fill = args->fill.count > 0};
    for (int c = 0; c < RGB_CHANNELS; c++)
        step.fill[c] = grid.fill[c] = (uint8_t)numbers_at(&args->fill, c);
    if (shifts || amount == 0) {
        step.region = (struct region){-(int)affine.translate[0], -(int)affine.translate[1],
                                      steps->size.width, steps->size.height};
    } else {
        set_matrix(&grid, transform, affine);
        step.kind = STEP_STAGE;
        step.stage = (struct stage){.kind = STAGE_GRID, .grid = grid};
    }
    steps_add(steps, step);
}

/* Brightness, posterising and equalising are the same on a tensor as on a Pillow image. */
static void add_tone(struct steps *steps, enum transform transform, double amount)
{
    static const enum stage_kind on_tensor[INVERT + 1] = {[COLOR] = STAGE_TENSOR_SATURATION,
                                                          [CONTRAST] = STAGE_TENSOR_CONTRAST,
                                                          [SHARPNESS] = STAGE_TENSOR_SHARPNESS,
                                                          [AUTOCONTRAST] =
                                                              STAGE_TENSOR_AUTOCONTRAST};
    augmentation_add(&(struct augmentation){0}, steps, transform,
                     transform == SOLARIZE ? (float)amount : amount);
    struct step *step = &steps->step[steps->count - 1];
    if (transform == COLOR && steps->channels == 1)
        step->kind = STEP_NOTHING;
    if (on_tensor[transform] == STAGE_PASS)
        return;
    step->stage.kind = on_tensor[transform];
    step->stage.complement = (float)(1 - amount);
    step->stage.has_one_channel = steps->channels == 1;
}

static void draw_transform(const struct arguments *args, struct random *random, struct steps *steps)
{
    static const enum transform transforms[] = {
        SHEAR_X,      SHEAR_Y,  TRANSLATE_X, TRANSLATE_Y, ROTATE,   POSTERIZE, SOLARIZE,
        AUTOCONTRAST, EQUALIZE, BRIGHTNESS,  COLOR,       CONTRAST, SHARPNESS};
    enum { ALL = COUNT_OF(transforms), OF_THE_PAPER = ALL - 4 };
    enum transform transform = transforms[random_below(random, args->all_ops ? ALL : OF_THE_PAPER)];
    struct magnitude magnitude = {
        .bin = random_below(random, (int)args->severity), .bins = BINS, .is_aug_mix = true};
    double amount = augmentation_draw_amount(random, transform, magnitude, steps->size);
    if (transform <= ROTATE)
        add_warp(args, steps, transform, amount);
    else
        add_tone(steps, transform, amount);
}

static void add_branch(struct steps *steps, struct branch branch)
{
    struct call call = {.fn = branch.is_first ? "aug_mix" : "aug_mix_add",
                        .args = branch.is_last ? "weight=#, last=true" : "weight=#",
                        .number = {branch.weight}};
    steps_add(steps, (struct step){.kind = STEP_STAGE,
                                   .call = call,
                                   .stage = {.kind = STAGE_BRANCH, .branch = branch}});
}

static int draw(const void *arguments, struct random *random, struct steps *steps,
                struct prong_error *err)
{
    (void)err;
    const struct arguments *args = arguments;
    int width = (int)args->mixture_width;
    double shares[2], weights[MAX_WIDTH];
    random_dirichlet(random, args->alpha, shares, 2);
    random_dirichlet(random, args->alpha, weights, width);
    add_branch(steps, (struct branch){.weight = (float)shares[0], .is_first = true});
    for (int i = 0; i < width; i++) {
        int depth = args->chain_depth > 0 ? (int)args->chain_depth
                                          : 1 + random_below(random, MAX_RANDOM_DEPTH);
        for (; depth > 0; depth--)
            draw_transform(args, random, steps);
        add_branch(steps, (struct branch){.weight = (float)weights[i] * (float)shares[1],
                                          .is_last = i == width - 1});
    }
    return 0;
}

const struct op_type op_aug_mix = {OP("aug_mix", AUGMENTATION_CLASSES, fields, defaults),
                                   .same_on = SAME_ON_UINT8, .prepare = prepare, .draw = draw};
