/* Pad: one, two or four widths, in any of torchvision's padding modes. A negative width crops. */
#include "src/recipe/geometry.h"
#include "src/recipe/op.h"

struct arguments {
    struct numbers padding, fill;
    enum padding_mode padding_mode;
};

static const struct arguments defaults = {.fill = {.count = 1, .value = {0}}};

static const struct field fields[] = {
    {.name = "padding",
     .type = FIELD_INTEGERS,
     .offset = offsetof(struct arguments, padding),
     .min = -MAX_OUTPUT_SIDE,
     .max = MAX_OUTPUT_SIDE,
     .counts = COUNTS(1, 2, 4),
     .required = true},
    FILL_FIELD(struct arguments),
    {.name = "padding_mode",
     .type = FIELD_CHOICE,
     .offset = offsetof(struct arguments, padding_mode),
     .choices = padding_mode_names},
    {0},
};

static int prepare(void *arguments, struct chain *chain, struct prong_error *err)
{
    const struct arguments *args = arguments;
    int sides[4];
    read_padding(sides, &args->padding);
    if (chain->size.width) {
        if (check_pad(chain->size, sides, args->padding_mode, err) < 0)
            return -1;
        chain->size.width += sides[0] + sides[2];
        chain->size.height += sides[1] + sides[3];
    }
    chain->max_steps += pad_max_steps(sides, args->padding_mode) - 1;
    return check_fill(chain, &args->fill, err);
}

static void bound(const void *arguments, struct size_range *range)
{
    int sides[4];
    read_padding(sides, &((const struct arguments *)arguments)->padding);
    size_range_add(range, (struct extent){sides[0] + sides[2], sides[1] + sides[3]});
}

static int draw(const void *arguments, struct random *random, struct steps *steps,
                struct prong_error *err)
{
    (void)random;
    const struct arguments *args = arguments;
    int sides[4];
    read_padding(sides, &args->padding);
    if (check_pad(steps->size, sides, args->padding_mode, err) < 0)
        return -1;
    add_pad(steps, sides, args->padding_mode, &args->fill);
    return 0;
}

const struct op_type op_pad = {OP("pad", CLASS_GEOMETRY, fields, defaults),
                               .same_on = SAME_ON_FLOATS, .prepare = prepare, .bound = bound,
                               .draw = draw};
