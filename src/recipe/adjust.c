#include "src/recipe/adjust.h"

#include <math.h>

void add_table(struct steps *steps, const char *fn, const char *args, double amount,
               int (*map)(int value, double amount))
{
    struct step step = {.kind = STEP_STAGE,
                        .call = {.fn = fn, .args = args, .number = {amount}},
                        .stage = {.kind = STAGE_TABLE}};
    for (int value = 0; value < PIXEL_VALUES; value++)
        step.stage.table[value] = (uint8_t)map(value, amount);
    steps_add(steps, step);
}

static void add_blend(struct steps *steps, const char *fn, const char *args, double factor,
                      enum stage_kind kind)
{
    steps_add(steps, (struct step){.kind = factor == 1 ? STEP_NOTHING : STEP_STAGE,
                                   .call = {.fn = fn, .args = args, .number = {factor}},
                                   .stage = {.kind = kind, .factor = (float)factor}});
}

static int brighten(int value, double factor)
{
    return blend_values(0, value, (float)factor);
}

void add_brightness(struct steps *steps, double amount)
{
    add_table(steps, "adjust_brightness", "brightness_factor=#", amount, brighten);
}

void add_contrast(struct steps *steps, double amount)
{
    add_blend(steps, "adjust_contrast", "contrast_factor=#", amount, STAGE_CONTRAST);
}

void add_saturation(struct steps *steps, double amount)
{
    add_blend(steps, "adjust_saturation", "saturation_factor=#", amount, STAGE_SATURATION);
}

void add_sharpness(struct steps *steps, double amount)
{
    add_blend(steps, "adjust_sharpness", "sharpness_factor=#", amount, STAGE_SHARPNESS);
}

/* Even a shift of 0 changes pixels, on the way through HSV. */
void add_hue(struct steps *steps, double amount)
{
    steps_add(steps, (struct step){
                         .kind = STEP_STAGE,
                         .call = {.fn = "adjust_hue", .args = "hue_factor=#", .number = {amount}},
                         .stage = {.kind = STAGE_HUE, .hue_shift = (int32_t)(amount * 255)}});
}

static int solarize(int value, double threshold)
{
    return value < threshold ? value : 255 - value;
}

void add_solarize(struct steps *steps, double amount)
{
    add_table(steps, "solarize", "threshold=#", amount, solarize);
}

static int posterize(int value, double bits)
{
    return value & 0xFF00 >> (int)bits;
}

void add_posterize(struct steps *steps, double amount)
{
    add_table(steps, "posterize", "bits=#", (int)amount, posterize);
}

void add_invert(struct steps *steps, double amount)
{
    (void)amount;
    add_table(steps, "invert", NULL, 0, solarize);
}

void add_equalize(struct steps *steps, double amount)
{
    (void)amount;
    steps_add(steps, (struct step){.kind = STEP_STAGE,
                                   .call = {.fn = "equalize"},
                                   .stage = {.kind = STAGE_EQUALIZE}});
}

void add_autocontrast(struct steps *steps, double amount)
{
    (void)amount;
    steps_add(steps, (struct step){.kind = STEP_STAGE,
                                   .call = {.fn = "autocontrast"},
                                   .stage = {.kind = STAGE_AUTOCONTRAST}});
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

void add_pillow_blur(struct steps *steps, double amount)
{
    steps_add(steps,
              (struct step){
                  .kind = STEP_STAGE,
                  .call = {.fn = "pillow_gaussian_blur", .args = "radius=#", .number = {amount}},
                  .stage = {.kind = STAGE_BOX_BLUR, .box_blur = box_of((float)amount)}});
}
