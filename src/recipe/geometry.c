#include "src/recipe/geometry.h"

#include "src/recipe/portable_math.h"

#include <math.h>
#include <string.h>

void add_resize(struct steps *steps, struct extent size, enum filter filter)
{
    steps_add(steps, (struct step){.kind = STEP_RESIZE,
                                   .size = size,
                                   .filter = filter,
                                   .call = {.fn = "resize",
                                            .args = "size=[#, #], interpolation=$",
                                            .number = {size.height, size.width},
                                            .word = {filter_names[filter]}}});
}

static const double pi = 3.141592653589793;

static void set_fill(struct step *step, const struct numbers *fill)
{
    for (int c = 0; c < RGB_CHANNELS; c++)
        step->fill[c] = (uint8_t)numbers_at(fill, c);
}

struct step pad_step(struct extent image, const int sides[4], enum padding_mode mode,
                     const struct numbers *fill)
{
    struct extent size = {image.width + sides[0] + sides[2], image.height + sides[1] + sides[3]};
    struct step step = {.kind = STEP_CROP,
                        .size = size,
                        .region = {-sides[0], -sides[1], size.width, size.height},
                        .padding_mode = mode,
                        .call = {.fn = "pad",
                                 .args = "padding=[#, #, #, #], fill=@, padding_mode=$",
                                 .number = {sides[0], sides[1], sides[2], sides[3]},
                                 .word = {padding_mode_names[mode]}}};
    set_fill(&step, fill);
    return step;
}

/* Whether the sides cut pixels off before they are padded from those that are left. */
static bool crops_first(const int sides[4], enum padding_mode mode)
{
    return mode != PADDING_CONSTANT &&
           (sides[0] < 0 || sides[1] < 0 || sides[2] < 0 || sides[3] < 0);
}

static struct region left_by_cropping(struct extent image, const int sides[4])
{
    int left = -MIN(sides[0], 0), top = -MIN(sides[1], 0);
    return (struct region){left, top, image.width - left + MIN(sides[2], 0),
                           image.height - top + MIN(sides[3], 0)};
}

int check_pad(struct extent image, const int sides[4], enum padding_mode mode,
              struct prong_error *err)
{
    struct region left = left_by_cropping(image, sides);
    if (crops_first(sides, mode)
            ? left.width > 0 && left.height > 0
            : image.width + sides[0] + sides[2] > 0 && image.height + sides[1] + sides[3] > 0)
        return 0;
    return fail_with(err,
                     "negative padding leaves nothing of an image of %d x %d pixels; cut less off, "
                     "or resize first",
                     image.width, image.height);
}

int pad_max_steps(const int sides[4], enum padding_mode mode)
{
    return 1 + crops_first(sides, mode);
}

void add_pad(struct steps *steps, const int sides[4], enum padding_mode mode,
             const struct numbers *fill)
{
    if (!crops_first(sides, mode)) {
        steps_add(steps, pad_step(steps->size, sides, mode, fill));
        return;
    }
    struct region kept = left_by_cropping(steps->size, sides);
    steps_add(steps,
              (struct step){.kind = STEP_CROP,
                            .size = {kept.width, kept.height},
                            .region = kept,
                            .call = {.fn = "crop",
                                     .args = "top=#, left=#, height=#, width=#",
                                     .number = {kept.top, kept.left, kept.height, kept.width}}});
    int added[] = {MAX(sides[0], 0), MAX(sides[1], 0), MAX(sides[2], 0), MAX(sides[3], 0)};
    steps_add(steps, pad_step(steps->size, added, mode, fill));
}

static double radians(double degrees)
{
    return degrees * (pi / 180);
}

double shear_degrees(double factor)
{
    return portable_atan(factor) * (180 / pi);
}

static bool fits_fixed_point(const double *m, struct extent size)
{
    for (int corner = 0; corner < 4; corner++) {
        int x = corner % 2 * size.width, y = corner / 2 * size.height;
        if (fabs(x * m[0] + y * m[1] + m[2]) >= 32768 || fabs(x * m[3] + y * m[4] + m[5]) >= 32768)
            return false;
    }
    return true;
}

static int32_t to_fixed(double value)
{
    return (int32_t)CLAMP(floor(value * 65536 + 0.5), INT32_MIN, INT32_MAX);
}

static void choose_mode(struct warp *warp, struct extent size)
{
    const double *m = warp->matrix;
    if (warp->filter != FILTER_NEAREST)
        return;
    warp->mode = (m[1] != 0 || m[3] != 0) && fits_fixed_point(m, size) ? WARP_FIXED : WARP_SUMMED;
    for (int row = 0; row < 6; row += 3) {
        warp->fixed[row] = to_fixed(m[row]);
        warp->fixed[row + 1] = to_fixed(m[row + 1]);
        warp->fixed[row + 2] = to_fixed(m[row + 2] + m[row] * 0.5 + m[row + 1] * 0.5);
    }
}

static bool is_whole_number(double value)
{
    return fabs(value) < 1e6 && value == rint(value);
}

/* A shift by whole pixels is a crop that reaches outside, whatever the filter. */
static void add_warp(struct steps *steps, struct step step, const struct affine *affine,
                     const double m[6])
{
    struct extent in = steps->size, out = step.size;
    set_fill(&step, &affine->fill);
    if (m[0] == 1 && m[1] == 0 && m[3] == 0 && m[4] == 1 && is_whole_number(m[2]) &&
        is_whole_number(m[5])) {
        step.kind = STEP_CROP;
        step.region = (struct region){(int)m[2], (int)m[5], out.width, out.height};
    } else {
        struct warp warp = {.filter = affine->filter,
                            .whole = in,
                            .in = {0, 0, in.width, in.height},
                            .out = {0, 0, out.width, out.height}};
        memcpy(warp.matrix, m, 6 * sizeof *m);
        memcpy(warp.fill, step.fill, sizeof step.fill);
        choose_mode(&warp, out);
        step.kind = STEP_STAGE;
        step.stage = (struct stage){.kind = STAGE_WARP, .warp = warp};
    }
    steps_add(steps, step);
}

static struct warp_point center_of(const struct affine *affine, struct extent image)
{
    if (affine->center.count)
        return (struct warp_point){.x = affine->center.value[0], .y = affine->center.value[1]};
    return (struct warp_point){.x = image.width * 0.5, .y = image.height * 0.5};
}

#define AFFINE_ARGUMENTS "angle=#, translate=[#, #], scale=#, shear=[#, #], interpolation=$, fill=@"

void affine_matrix(double m[6], const struct affine *affine, struct warp_point center)
{
    double angle = radians(affine->angle), shear_y = radians(affine->shear[1]);
    double tan_shear_x = portable_tan(radians(affine->shear[0])),
           cos_shear_y = portable_cos(shear_y);
    double xx = portable_cos(angle - shear_y) / cos_shear_y,
           yx = portable_sin(angle - shear_y) / cos_shear_y;
    double xy = -(xx * tan_shear_x + portable_sin(angle)),
           yy = portable_cos(angle) - yx * tan_shear_x;
    m[0] = yy / affine->scale;
    m[1] = -xy / affine->scale;
    m[3] = -yx / affine->scale;
    m[4] = xx / affine->scale;
    struct warp_point moved = {.x = center.x + affine->translate[0],
                               .y = center.y + affine->translate[1]};
    m[2] = center.x - m[0] * moved.x - m[1] * moved.y;
    m[5] = center.y - m[3] * moved.x - m[4] * moved.y;
}

void add_affine(struct steps *steps, const struct affine *affine)
{
    struct warp_point center = center_of(affine, steps->size);
    double m[6];
    affine_matrix(m, affine, center);
    struct call call = {
        .fn = "affine",
        .args = affine->center.count ? AFFINE_ARGUMENTS ", center=[#, #]" : AFFINE_ARGUMENTS,
        .number = {affine->angle, affine->translate[0], affine->translate[1], affine->scale,
                   affine->shear[0], affine->shear[1], center.x, center.y},
        .word = {filter_names[affine->filter]}};
    add_warp(steps, (struct step){.size = steps->size, .call = call}, affine, m);
}

/* Python's round(value, 15), which rounds the exact product, not its nearest double. */
static double round_to_15_places(double value)
{
    double scaled = value * 1e15, error = fma(value, 1e15, -scaled), whole = rint(scaled);
    if (fabs(scaled - whole) == 0.5 && error != 0)
        whole = scaled + copysign(0.5, error);
    return whole / 1e15;
}

static struct warp_point apply_matrix(const double m[6], double x, double y)
{
    return (struct warp_point){.x = m[0] * x + m[1] * y + m[2], .y = m[3] * x + m[4] * y + m[5]};
}

static struct extent expand_to_fit(double m[6], struct extent image)
{
    struct warp_point min = apply_matrix(m, 0, 0), max = min;
    for (int corner = 1; corner < 4; corner++) {
        int x = corner % 2 * image.width, y = corner / 2 * image.height;
        struct warp_point point = apply_matrix(m, x, y);
        min = (struct warp_point){.x = MIN(min.x, point.x), .y = MIN(min.y, point.y)};
        max = (struct warp_point){.x = MAX(max.x, point.x), .y = MAX(max.y, point.y)};
    }
    struct extent size = {(int)(ceil(max.x) - floor(min.x)), (int)(ceil(max.y) - floor(min.y))};
    struct warp_point corner =
        apply_matrix(m, (image.width - size.width) / 2.0, (image.height - size.height) / 2.0);
    m[2] = corner.x;
    m[5] = corner.y;
    return size;
}

void add_rotate(struct steps *steps, const struct affine *affine, bool expands)
{
    static const char *const arguments[2][2] = {
        {"angle=#, interpolation=$, fill=@", "angle=#, interpolation=$, fill=@, center=[#, #]"},
        {"angle=#, interpolation=$, fill=@, expand=true",
         "angle=#, interpolation=$, fill=@, expand=true, center=[#, #]"}};
    struct extent size = steps->size;
    struct warp_point center = center_of(affine, size);
    double angle = fmod(affine->angle, 360);
    angle += angle < 0 ? 360 : 0;
    double cosine = round_to_15_places(portable_cos(-radians(angle)));
    double sine = round_to_15_places(portable_sin(-radians(angle)));
    double m[6] = {cosine, sine, 0, -sine, cosine, 0};
    struct warp_point corner = apply_matrix(m, -center.x, -center.y);
    m[2] = corner.x + center.x;
    m[5] = corner.y + center.y;
    if (expands && !affine->center.count && (angle == 90 || angle == 270)) {
        /* Pillow transposes, which is tighter than its general fit where one side is odd. */
        m[2] = angle == 90 ? size.width : 0;
        m[5] = angle == 90 ? 0 : size.height;
        size = (struct extent){size.height, size.width};
    } else if (expands) {
        size = expand_to_fit(m, size);
    }
    struct call call = {.fn = "rotate",
                        .args = arguments[expands][affine->center.count > 0],
                        .number = {affine->angle, center.x, center.y},
                        .word = {filter_names[affine->filter]}};
    add_warp(steps, (struct step){.size = size, .call = call}, affine, m);
}
