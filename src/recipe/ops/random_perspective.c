/* RandomPerspective: each corner moves inwards by a whole number of pixels. */
#include "src/recipe/op.h"

#include <string.h>

enum { CORNERS = 4, COEFFICIENTS = 8 };

struct arguments {
    double p, distortion_scale;
    enum filter filter;
    struct numbers fill;
};

static const struct arguments defaults = {.p = 0.5,
                                          .distortion_scale = 0.5,
                                          .filter = FILTER_BILINEAR,
                                          .fill = {.count = 1, .value = {0}}};

static const struct field fields[] = {
    {.name = "distortion_scale",
     .type = FIELD_NUMBER,
     .offset = offsetof(struct arguments, distortion_scale),
     .max = 1},
    CHANCE_FIELD(struct arguments),
    FILTER_FIELD(struct arguments),
    FILL_FIELD(struct arguments),
    {0},
};

static int prepare(void *arguments, struct chain *chain, struct prong_error *err)
{
    chain->is_random = true;
    return check_channels(chain, "fill", &((const struct arguments *)arguments)->fill, err);
}

/* Clockwise from the top left. */
static void draw_corners(struct warp_point corner[CORNERS], struct random *random, double scale,
                         struct extent image)
{
    int half_width = image.width / 2, half_height = image.height / 2;
    for (int i = 0; i < CORNERS; i++) {
        int x = random_below(random, (int)(scale * half_width) + 1);
        int y = random_below(random, (int)(scale * half_height) + 1);
        corner[i] = (struct warp_point){.x = i == 1 || i == 2 ? image.width - 1 - x : x,
                                        .y = i >= 2 ? image.height - 1 - y : y};
    }
}

/* As (a, b, c) of a x + b y + c = 0. */
static void line_through(double line[3], struct warp_point from, struct warp_point to)
{
    line[0] = from.y - to.y;
    line[1] = to.x - from.x;
    line[2] = from.x * to.y - to.x * from.y;
}

static double line_at(const double line[3], struct warp_point point)
{
    return line[0] * point.x + line[1] * point.y + line[2];
}

/* The map from these corners back to the image's, in float32 as torchvision has it. Its x is 0 on
 * the left edge and its y on the top edge. Each of those lines, and the diagonal between their
 * ends, is scaled by its value at the last corner. Returns false if there is no such map. */
static bool solve(double *coefficients, const struct warp_point corner[CORNERS],
                  struct extent image)
{
    double left[3], top[3], diagonal[3], rows[3][3];
    line_through(left, corner[0], corner[3]);
    line_through(top, corner[0], corner[1]);
    line_through(diagonal, corner[1], corner[3]);
    double a = line_at(left, corner[2]), b = line_at(top, corner[2]),
           c = line_at(diagonal, corner[2]);
    if (a == 0 || b == 0 || c == 0 || line_at(diagonal, corner[0]) == 0)
        return false;
    for (int i = 0; i < 3; i++) {
        rows[0][i] = left[i] * b * c * (image.width - 1);
        rows[1][i] = top[i] * a * c * (image.height - 1);
        rows[2][i] = left[i] * b * c + top[i] * a * c - diagonal[i] * a * b;
    }
    if (rows[2][2] == 0)
        return false;
    /* Adding 0 takes the sign off a zero. */
    for (int i = 0; i < COEFFICIENTS; i++)
        coefficients[i] = (float)(rows[i / 3][i % 3] / rows[2][2]) + 0.0;
    return true;
}

static int draw(const void *arguments, struct random *random, struct steps *steps,
                struct prong_error *err)
{
    (void)err;
    const struct arguments *args = arguments;
    if (!random_chance(random, args->p))
        return 0;
    struct warp_point corner[CORNERS];
    struct region whole = {0, 0, steps->size.width, steps->size.height};
    struct warp warp = {.mode = WARP_PERSPECTIVE,
                        .filter = args->filter,
                        .whole = steps->size,
                        .in = whole,
                        .out = whole};
    draw_corners(corner, random, args->distortion_scale, steps->size);
    if (!solve(warp.matrix, corner, steps->size))
        return 0;
    struct step step = {
        .kind = STEP_STAGE,
        .call = {.fn = "perspective",
                 .args = "startpoints=null, endpoints=null, coefficients=[#, #, #, #, #, #, #, #], "
                         "interpolation=$, fill=@",
                 .word = {filter_names[args->filter]}}};
    memcpy(step.call.number, warp.matrix, sizeof warp.matrix);
    for (int c = 0; c < RGB_CHANNELS; c++)
        step.fill[c] = warp.fill[c] = (uint8_t)numbers_at(&args->fill, c);
    step.stage = (struct stage){.kind = STAGE_WARP, .warp = warp};
    steps_add(steps, step);
    return 0;
}

const struct op_type op_random_perspective = {
    OP("random_perspective", CLASS_GEOMETRY, fields, defaults), .prepare = prepare, .draw = draw};
