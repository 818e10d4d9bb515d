/* timm's RandAugment, which DeiT and most later recipes use. Its magnitudes run to 10, each
 * transform is applied with probability `p`, and the transforms differ from torchvision's. */
#include "src/recipe/timm_transforms.h"

static const struct timm_settings defaults = TIMM_DEFAULTS;

#define AT(member) offsetof(struct timm_settings, member)

static const struct field fields[] = {
    {.name = "magnitude", .type = FIELD_NUMBER, .offset = AT(magnitude), .max = 100},
    {.name = "num_layers", .type = FIELD_INTEGER, .offset = AT(num_layers), .max = 32},
    {.name = "magnitude_std", .type = FIELD_NUMBER, .offset = AT(magnitude_std), .max = 1e6},
    {.name = "magnitude_max",
     .type = FIELD_NUMBER,
     .offset = AT(magnitude_max),
     .min = 1,
     .max = 100},
    {.name = "increasing", .type = FIELD_BOOLEAN, .offset = AT(increasing)},
    CHANCE_FIELD(struct timm_settings),
    TIMM_WARP_FIELDS,
    {0},
};

static int prepare(void *arguments, struct chain *chain, struct prong_error *err)
{
    const struct timm_settings *args = arguments;
    chain->is_random = true;
    chain->max_steps += (int)args->num_layers - 1;
    return check_channels(chain, "fill", &args->fill, err);
}

static int draw(const void *arguments, struct random *random, struct steps *steps,
                struct prong_error *err)
{
    (void)err;
    timm_draw_layers(arguments, random, steps);
    return 0;
}

const struct op_type op_timm_rand_augment = {
    OP("timm_rand_augment", AUGMENTATION_CLASSES, fields, defaults), .prepare = prepare,
    .draw = draw};
