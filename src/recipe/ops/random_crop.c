/* RandomCrop: pads first, if asked to. */
#include "src/recipe/geometry.h"
#include "src/recipe/op.h"

struct arguments {
    struct numbers size, padding, fill;
    bool pad_if_needed;
    enum padding_mode padding_mode;
};

static const struct arguments defaults = {.padding = {.count = 1, .value = {0}},
                                          .fill = {.count = 1, .value = {0}}};

#define AT(member) offsetof(struct arguments, member)

static const struct field fields[] = {
    SIZE_FIELD(struct arguments, true),
    {.name = "padding",
     .type = FIELD_INTEGERS,
     .offset = AT(padding),
     .min = -MAX_OUTPUT_SIDE,
     .max = MAX_OUTPUT_SIDE,
     .counts = COUNTS(1, 2, 4)},
    {.name = "pad_if_needed", .type = FIELD_BOOLEAN, .offset = AT(pad_if_needed)},
    FILL_FIELD(struct arguments),
    {.name = "padding_mode",
     .type = FIELD_CHOICE,
     .offset = AT(padding_mode),
     .choices = padding_mode_names},
    {0},
};

static int find_sides(const struct arguments *args, struct extent image, int sides[4],
                      struct prong_error *err)
{
    struct extent crop = size_argument(&args->size);
    read_padding(sides, &args->padding);
    int missing[2] = {crop.width - image.width - sides[0] - sides[2],
                      crop.height - image.height - sides[1] - sides[3]};
    if ((missing[0] > 0 || missing[1] > 0) && !args->pad_if_needed)
        return fail_with(err,
                         "a crop of %d x %d pixels does not fit in an image of %d x %d; add "
                         "pad_if_needed: true, or resize first",
                         crop.width, crop.height, image.width, image.height);
    for (int i = 0; i < 4; i++)
        sides[i] += MAX(missing[i % 2], 0);
    return check_pad(image, sides, args->padding_mode, err);
}

static int prepare(void *arguments, struct chain *chain, struct prong_error *err)
{
    const struct arguments *args = arguments;
    int sides[4];
    read_padding(sides, &args->padding);
    chain->max_steps += pad_max_steps(sides, args->padding_mode);
    if (check_fill(chain, &args->fill, err) < 0 ||
        (chain->size.width && find_sides(args, chain->size, sides, err) < 0))
        return -1;
    chain->is_random = true;
    chain->size = size_argument(&args->size);
    return 0;
}

static int draw(const void *arguments, struct random *random, struct steps *steps,
                struct prong_error *err)
{
    const struct arguments *args = arguments;
    int sides[4];
    if (find_sides(args, steps->size, sides, err) < 0)
        return -1;
    if (sides[0] || sides[1] || sides[2] || sides[3])
        add_pad(steps, sides, args->padding_mode, &args->fill);
    struct extent size = size_argument(&args->size);
    int top = random_below(random, steps->size.height - size.height + 1);
    int left = random_below(random, steps->size.width - size.width + 1);
    steps_add(steps,
              crop_step((struct region){left, top, size.width, size.height}, OBJECTS_FOLLOW));
    return 0;
}

const struct op_type op_random_crop = {OP("random_crop", CLASS_GEOMETRY, fields, defaults),
                                       .same_on = SAME_ON_FLOATS, .prepare = prepare, .draw = draw};
