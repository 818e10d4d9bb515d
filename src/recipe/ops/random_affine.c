/* RandomAffine and RandomRotation. */
#include "src/recipe/geometry.h"
#include "src/recipe/op.h"

#include <math.h>

enum { MAX_ANGLE = 36000, MAX_CENTER = 1000000 };

struct arguments {
    struct numbers degrees, translate, scale, shear, center, fill;
    enum filter filter;
    bool expand;
};

static const struct arguments defaults = {.fill = {.count = 1, .value = {0}}};

#define AT(member) offsetof(struct arguments, member)
#define SHARED_FIELDS                \
    {.name = "degrees",              \
     .type = FIELD_NUMBERS,          \
     .offset = AT(degrees),          \
     .min = -MAX_ANGLE,              \
     .max = MAX_ANGLE,               \
     .counts = COUNTS(1, 2, 2),      \
     .required = true},              \
        {.name = "center",           \
         .type = FIELD_NUMBERS,      \
         .offset = AT(center),       \
         .min = -MAX_CENTER,         \
         .max = MAX_CENTER,          \
         .counts = COUNTS(2, 2, 2)}, \
        FILTER_FIELD(struct arguments), FILL_FIELD(struct arguments)

static const struct field rotation_fields[] = {
    SHARED_FIELDS,
    {.name = "expand", .type = FIELD_BOOLEAN, .offset = AT(expand)},
    {0},
};

static const struct field affine_fields[] = {
    SHARED_FIELDS,
    {.name = "translate",
     .type = FIELD_NUMBERS,
     .offset = AT(translate),
     .max = 1,
     .counts = COUNTS(2, 2, 2)},
    {.name = "scale",
     .type = FIELD_NUMBERS,
     .offset = AT(scale),
     .min = 1e-3,
     .max = 1e3,
     .counts = COUNTS(2, 2, 2)},
    {.name = "shear",
     .type = FIELD_NUMBERS,
     .offset = AT(shear),
     .min = -180,
     .max = 180,
     .counts = COUNTS(1, 2, 4)},
    {0},
};

/* One angle a stands for the range [-a, a]. */
static int read_angles(const char *name, struct numbers *angles, struct prong_error *err)
{
    double angle = angles->value[0];
    if (angles->count == 1 && angle < 0)
        return fail_with(err, "%s as one number must not be negative; write [least, most]", name);
    if (angles->count == 1)
        *angles = (struct numbers){.count = 2, .value = {0 - angle, angle}};
    return check_range(name, angles, err);
}

static int prepare(void *arguments, struct chain *chain, struct prong_error *err)
{
    struct arguments *args = arguments;
    if (read_angles("degrees", &args->degrees, err) < 0 ||
        read_angles("shear", &args->shear, err) < 0 || check_range("scale", &args->scale, err) < 0)
        return -1;
    chain->is_random = true;
    if (args->expand)
        chain->size = (struct extent){0};
    return check_channels(chain, "fill", &args->fill, err);
}

static int check_rotation_targets(const void *arguments, struct target_kinds kinds,
                                  struct prong_error *err)
{
    const struct arguments *args = arguments;
    if (!kinds.boxes || !args->expand || !args->center.count)
        return 0;
    return fail_with(err, "with both expand and center, torchvision moves boxes away from their "
                          "objects; remove center");
}

/* An expanded image is no longer than the diagonal, rounded outwards at both ends. */
static void bound_rotation(const void *arguments, struct size_range *range)
{
    if (!((const struct arguments *)arguments)->expand)
        return;
    double diagonal = sqrt(range->max[0] * range->max[0] + range->max[1] * range->max[1]);
    range->min[0] = range->min[1] = MIN(range->min[0], range->min[1]);
    range->max[0] = range->max[1] = ceil(diagonal) + 2;
    size_range_any_shape(range);
}

static struct affine draw_angle(const struct arguments *args, struct random *random)
{
    return (struct affine){.angle = draw_within(random, &args->degrees),
                           .scale = 1,
                           .center = args->center,
                           .filter = args->filter,
                           .fill = args->fill};
}

static int draw_rotation(const void *arguments, struct random *random, struct steps *steps,
                         struct prong_error *err)
{
    const struct arguments *args = arguments;
    if (args->expand && MAX(steps->size.width, steps->size.height) > 1 << 28)
        return fail_with(err, "an image of %d x %d pixels is too large to expand; resize it first",
                         steps->size.width, steps->size.height);
    struct affine affine = draw_angle(args, random);
    add_rotate(steps, &affine, args->expand);
    return 0;
}

static int draw_affine(const void *arguments, struct random *random, struct steps *steps,
                       struct prong_error *err)
{
    (void)err;
    const struct arguments *args = arguments;
    struct affine affine = draw_angle(args, random);
    const double *shear = args->shear.value;
    for (int axis = 0; axis < 2; axis++, shear += 2) {
        double max = args->translate.value[axis] * (axis ? steps->size.height : steps->size.width);
        affine.translate[axis] = (int)rint(random_uniform(random, -max, max));
        affine.shear[axis] = random_uniform(random, shear[0], shear[1]);
    }
    if (args->scale.count)
        affine.scale = draw_within(random, &args->scale);
    add_affine(steps, &affine);
    return 0;
}

const struct op_type op_random_rotation = {
    OP("random_rotation", CLASS_GEOMETRY, rotation_fields, defaults), .prepare = prepare,
    .check_targets = check_rotation_targets, .bound = bound_rotation, .draw = draw_rotation};
const struct op_type op_random_affine = {
    OP("random_affine", CLASS_GEOMETRY, affine_fields, defaults), .prepare = prepare,
    .draw = draw_affine};
