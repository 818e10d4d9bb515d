#include "src/recipe/moves.h"

#include "src/recipe/portable_math.h"

#include <math.h>
#include <string.h>

static struct move *add_move(struct moves *moves, const struct step *step, enum move_kind kind,
                             struct extent out)
{
    struct move *move = &moves->move[moves->count++];
    *move = (struct move){.kind = kind, .step = step, .in = moves->size, .out = out};
    moves->size = out;
    moves->warps |= kind == MOVE_AFFINE || kind == MOVE_PERSPECTIVE || kind == MOVE_ELASTIC;
    return move;
}

static void add_crop(struct moves *moves, const struct step *step)
{
    struct region region = step->region;
    struct move *move =
        add_move(moves, step, MOVE_CROP, (struct extent){region.width, region.height});
    move->crop.origin[0] = move->crop.point_origin[0] = region.left;
    move->crop.origin[1] = move->crop.point_origin[1] = region.top;
}

/* Where it pads, torchvision rounds the origin of points in another way than that of pixels. */
static void add_center_crop(struct moves *moves, const struct step *step)
{
    add_crop(moves, step);
    struct move *move = &moves->move[moves->count - 1];
    for (int axis = 0; axis < 2; axis++)
        move->crop.point_origin[axis] =
            (int)rint((side_of(move->in, axis) - side_of(move->out, axis)) / 2.0);
}

static void add_resize(struct moves *moves, const struct step *step)
{
    add_move(moves, step, MOVE_RESIZE, step->size)->is_nearest_exact =
        step->filter == FILTER_NEAREST_EXACT;
}

/* torchvision's resized_crop never passes nearest-exact on to a mask. */
static void add_resized_crop(struct moves *moves, const struct step *step)
{
    add_crop(moves, step);
    add_move(moves, step, MOVE_RESIZE, step->size);
}

static void add_flip(struct moves *moves, const struct step *step)
{
    add_move(moves, step, MOVE_FLIP, step->size)->flipped_axis = step->kind == STEP_VERTICAL_FLIP;
}

struct affine_call {
    double angle, translate[2], scale, shear[2], center[2];
};

static double radians(double degrees)
{
    return degrees * (3.141592653589793 / 180);
}

/* grid_sample's coordinates run from -1 to 1 across the input. */
static void normalize_backward(struct move *move)
{
    for (int i = 0; i < 6; i++)
        move->warp.backward[i] /= 0.5f * (float)side_of(move->in, i / 3);
}

static struct move *add_affine_call(struct moves *moves, const struct step *step,
                                    const struct affine_call *call)
{
    struct move *move = add_move(moves, step, MOVE_AFFINE, step->size);
    double angle = radians(call->angle), shear_y = radians(call->shear[1]), scale = call->scale;
    double tan_shear_x = portable_tan(radians(call->shear[0]));
    double xx = portable_cos(angle - shear_y) / portable_cos(shear_y),
           yx = portable_sin(angle - shear_y) / portable_cos(shear_y);
    double xy = -(xx * tan_shear_x + portable_sin(angle)),
           yy = portable_cos(angle) - yx * tan_shear_x;
    const double forward[2][2] = {{xx * scale, xy * scale}, {yx * scale, yy * scale}};
    const double backward[2][2] = {{yy / scale, -xy / scale}, {-yx / scale, xx / scale}};
    /* A mask's grid counts from the middle of the image, and points from its corner. */
    const double *center = call->center, *translate = call->translate;
    const double offset[2] = {center[0] - move->in.width * 0.5, center[1] - move->in.height * 0.5};
    for (size_t row = 0; row < 2; row++) {
        const double *f = forward[row], *b = backward[row];
        float *to = move->warp.forward + 3 * row, *from = move->warp.backward + 3 * row;
        to[0] = (float)f[0];
        to[1] = (float)f[1];
        to[2] = (float)(center[row] + translate[row] - f[0] * center[0] - f[1] * center[1]);
        from[0] = (float)b[0];
        from[1] = (float)b[1];
        from[2] = (float)(offset[row] - b[0] * (offset[0] + translate[0]) -
                          b[1] * (offset[1] + translate[1]));
    }
    normalize_backward(move);
    return move;
}

static void add_affine(struct moves *moves, const struct step *step)
{
    const double *n = step->call.number;
    struct affine_call call = {n[0], {n[1], n[2]}, n[3], {n[4], n[5]}, {n[6], n[7]}};
    add_affine_call(moves, step, &call);
}

static void add_rotate(struct moves *moves, const struct step *step)
{
    const double *n = step->call.number;
    double angle = fmod(n[0], 360);
    struct affine_call call = {
        .angle = -(angle < 0 ? angle + 360 : angle), .scale = 1, .center = {n[1], n[2]}};
    struct move *move = add_affine_call(moves, step, &call);
    if (!strstr(step->call.args, "expand=true"))
        return;
    for (size_t row = 0; row < 2; row++) {
        const float *m = move->warp.forward + 3 * row;
        move->warp.shift[row] =
            MIN(m[0] * (float)move->in.width, 0) + MIN(m[1] * (float)move->in.height, 0) + m[2];
    }
}

/* The call's coefficients map the output to the input, so points take their inverse. */
static void add_perspective(struct moves *moves, const struct step *step)
{
    struct move *move = add_move(moves, step, MOVE_PERSPECTIVE, step->size);
    const double *c = step->call.number;
    const double adjugate[9] = {
        c[4] - c[5] * c[7],        c[2] * c[7] - c[1],        c[1] * c[5] - c[2] * c[4],
        c[5] * c[6] - c[3],        c[0] - c[2] * c[6],        c[2] * c[3] - c[0] * c[5],
        c[3] * c[7] - c[4] * c[6], c[1] * c[6] - c[0] * c[7], c[0] * c[4] - c[1] * c[3]};
    for (int i = 0; i < 9; i++) {
        move->warp.forward[i] = (float)(adjugate[i] / adjugate[8]);
        move->warp.backward[i] = i < 8 ? (float)c[i] : 1;
    }
    normalize_backward(move);
}

static void add_elastic(struct moves *moves, const struct step *step)
{
    add_move(moves, step, MOVE_ELASTIC, step->size);
}

static const struct {
    const char *fn;
    void (*add)(struct moves *moves, const struct step *step);
} calls[] = {
    {"resize", add_resize},
    {"crop", add_crop},
    {"pad", add_crop},
    {"horizontal_flip", add_flip},
    {"vertical_flip", add_flip},
    {"resized_crop", add_resized_crop},
    {"center_crop", add_center_crop},
    {"affine", add_affine},
    {"rotate", add_rotate},
    {"perspective", add_perspective},
    {"elastic", add_elastic},
};

static bool moves_pixels(const struct step *step)
{
    if (step->kind == STEP_STAGE)
        return stage_traits[step->stage.kind].op_class == CLASS_GEOMETRY;
    return step->kind != STEP_NOTHING && step->kind != STEP_STORE &&
           step->kind != STEP_STORED_ERASE;
}

int moves_of_steps(struct moves *moves, const struct steps *steps, struct prong_error *err)
{
    moves->count = 0;
    moves->warps = false;
    moves->image = moves->size = steps->input.image;
    for (const struct step *step = steps->step; step < steps->step + steps->count; step++) {
        size_t i = 0;
        while (i < COUNT_OF(calls) && strcmp(calls[i].fn, step->call.fn) != 0)
            i++;
        if (i < COUNT_OF(calls))
            calls[i].add(moves, step);
        else if (step->object_rule != OBJECTS_FOLLOW)
            add_move(moves, step, MOVE_OBJECTS, moves->size);
        else if (moves_pixels(step) || step->size.width != moves->size.width ||
                 step->size.height != moves->size.height)
            return fail_with(err, "targets cannot follow %s; remove its op", step->call.fn);
    }
    return 0;
}
