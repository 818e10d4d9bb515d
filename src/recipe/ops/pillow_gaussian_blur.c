/* Pillow's ImageFilter.GaussianBlur, which DINO and MoCo use: three box blurs. */
#include "src/recipe/op.h"

#include <math.h>

struct arguments {
    double p;
    struct numbers radius;
};

static const struct arguments defaults = {.p = 1, .radius = {.count = 2, .value = {0.1, 2.0}}};

static const struct field fields[] = {
    {.name = "radius",
     .type = FIELD_NUMBERS,
     .offset = offsetof(struct arguments, radius),
     .max = 100,
     .counts = COUNTS(1, 2, 2)},
    CHANCE_FIELD(struct arguments),
    {0},
};

static int prepare(void *arguments, struct chain *chain, struct prong_error *err)
{
    const struct arguments *args = arguments;
    chain->is_random = true;
    return check_range("radius", &args->radius, err);
}

/* The extended box filter of Gwosdek and others, whose passes together have the Gaussian's
 * variance. The mix of float and double is Pillow's, and decides the weights' last bits. */
static struct box_blur box_of(float sigma)
{
    float variance = sigma * sigma / BOX_PASSES, length = (float)sqrt(12.0 * variance + 1);
    float whole = (float)floor((length - 1.0) / 2), next = whole + 1;
    float part = (2 * whole + 1) * (whole * next - 3 * variance) / (6 * (variance - next * next));
    float radius = whole + part;
    uint32_t one = 1 << BOX_WEIGHT_BITS, weight = (uint32_t)((float)one / (radius * 2 + 1));
    return (struct box_blur){.radius = (int32_t)radius,
                             .weight = weight,
                             .edge_weight = (one - ((uint32_t)radius * 2 + 1) * weight) / 2};
}

static int draw(const void *arguments, struct random *random, struct steps *steps,
                struct prong_error *err)
{
    (void)err;
    const struct arguments *args = arguments;
    if (!random_chance(random, args->p))
        return 0;
    double radius = draw_within(random, &args->radius);
    steps_add(steps,
              (struct step){
                  .kind = STEP_STAGE,
                  .call = {.fn = "pillow_gaussian_blur", .args = "radius=#", .number = {radius}},
                  .stage = {.kind = STAGE_BOX_BLUR, .box_blur = box_of((float)radius)}});
    return 0;
}

const struct op_type op_pillow_gaussian_blur = {
    OP("pillow_gaussian_blur", CLASS_STENCIL, fields, defaults), .prepare = prepare, .draw = draw};
