#include "src/recipe/mask_map.h"

#include "src/pixel/displacement.h"

#include <math.h>

/* torch picks another kernel up to this width + height, which rounds nearest-exact differently. */
enum { SMALL_RESULT = 128 };

static int32_t nearest_exact(int32_t output, float scale, bool is_small)
{
    double center = (output + 0.5) * scale;
    return (int32_t)(is_small ? (float)center : (float)(MAX((float)(center - 0.5), 0) + 0.5));
}

/* Each of these replaces indices in a move's result by those in its input. */

static void undo_resize(const struct move *move, int axis, int32_t *index, size_t count)
{
    int in = side_of(move->in, axis), out = side_of(move->out, axis);
    float scale = (float)in / (float)out;
    bool is_small = (int64_t)move->out.width + move->out.height <= SMALL_RESULT;
    for (size_t i = 0; in != out && i < count; i++) {
        if (index[i] < 0)
            continue;
        int32_t nearest = move->is_nearest_exact ? nearest_exact(index[i], scale, is_small)
                                                 : (int32_t)((float)index[i] * scale);
        index[i] = MIN(nearest, in - 1);
    }
}

static void undo_crop(const struct move *move, int axis, int32_t fill, int32_t *index, size_t count)
{
    struct pass_axis pass = {
        .keep_end = side_of(move->in, axis), .origin = move->crop.origin[axis], .direction = 1};
    enum padding_mode mode = move->step->padding_mode;
    for (size_t i = 0; i < count; i++)
        if (index[i] >= 0)
            index[i] = mode == PADDING_CONSTANT && axis_is_padding(&pass, index[i])
                           ? fill
                           : axis_position(&pass, mode, index[i]);
}

static void undo_flip(int side, int32_t *index, size_t count)
{
    for (size_t i = 0; i < count; i++)
        index[i] = index[i] < 0 ? index[i] : side - 1 - index[i];
}

/* grid_sample's nearest pixel, which rounds half to even. Returns -1 outside the input. */
static int32_t nearest_on_grid(float coordinate, int side)
{
    float pixel = rintf(multiply_add(coordinate + 1, 0.5f * (float)side, -0.5f));
    return pixel >= 0 && (double)pixel < side ? (int32_t)pixel : -1;
}

/* The point of torchvision's grid for a pixel of the result. */
static void grid_point(const struct move *move, const float *displacement, int column, int row,
                       float point[2])
{
    const float *m = move->warp.backward;
    if (move->kind == MOVE_ELASTIC) {
        struct extent size = move->in;
        const float *across = displacement + (ptrdiff_t)row * size.width + column;
        point[0] = grid_identity_at(column, size.width) + *across;
        point[1] = grid_identity_at(row, size.height) + across[(ptrdiff_t)size.width * size.height];
    } else if (move->kind == MOVE_AFFINE) {
        float x = (float)column - 0.5f * (float)(move->out.width - 1);
        float y = (float)row - 0.5f * (float)(move->out.height - 1);
        point[0] = x * m[0] + y * m[1] + m[2];
        point[1] = x * m[3] + y * m[4] + m[5];
    } else {
        float x = (float)column + 0.5f, y = (float)row + 0.5f;
        float divisor = x * m[6] + y * m[7] + m[8];
        point[0] = (x * m[0] + y * m[1] + m[2]) / divisor - 1;
        point[1] = (x * m[3] + y * m[4] + m[5]) / divisor - 1;
    }
}

static void undo_warp(const struct move *move, int32_t fill, int32_t *x, int32_t *y, size_t count,
                      float *displacement)
{
    if (move->kind == MOVE_ELASTIC)
        displacement_fill(&move->step->stage.grid, displacement);
    for (size_t i = 0; i < count; i++) {
        if (x[i] < 0 || y[i] < 0) {
            x[i] = y[i] = MIN(x[i], y[i]);
            continue;
        }
        float point[2];
        grid_point(move, displacement, x[i], y[i], point);
        x[i] = nearest_on_grid(point[0], move->in.width);
        y[i] = nearest_on_grid(point[1], move->in.height);
        if (x[i] < 0 || y[i] < 0)
            x[i] = y[i] = fill;
    }
}

/* A later move's fill covers an earlier one's, and has the lesser index. */
static void undo_move(const struct moves *moves, int m, int32_t *const index[2],
                      const size_t count[2], float *displacement)
{
    const struct move *move = &moves->move[m];
    switch (move->kind) {
    case MOVE_CROP:
        for (int axis = 0; axis < 2; axis++)
            undo_crop(move, axis, -1 - m, index[axis], count[axis]);
        break;
    case MOVE_RESIZE:
        for (int axis = 0; axis < 2; axis++)
            undo_resize(move, axis, index[axis], count[axis]);
        break;
    case MOVE_FLIP:
        undo_flip(side_of(move->in, move->flipped_axis), index[move->flipped_axis],
                  count[move->flipped_axis]);
        break;
    case MOVE_AFFINE:
    case MOVE_PERSPECTIVE:
    case MOVE_ELASTIC:
        undo_warp(move, -1 - m, index[0], index[1], count[0], displacement);
        break;
    case MOVE_OBJECTS:
        break;
    }
}

static struct region shown_region(const struct mask_map *map, const size_t count[2])
{
    int32_t first[2] = {INT32_MAX, INT32_MAX}, last[2] = {-1, -1};
    for (int axis = 0; axis < 2; axis++)
        for (size_t i = 0; i < count[axis]; i++) {
            int32_t index = map->index[axis][i];
            first[axis] = index < 0 ? first[axis] : MIN(first[axis], index);
            last[axis] = MAX(last[axis], index);
        }
    if (last[0] < 0 || last[1] < 0)
        return (struct region){0};
    return (struct region){first[0], first[1], last[0] - first[0] + 1, last[1] - first[1] + 1};
}

int mask_map_make(struct mask_map *map, const struct moves *moves, struct buffer *memory,
                  struct prong_error *err)
{
    size_t width = (size_t)moves->size.width, height = (size_t)moves->size.height;
    const size_t count[2] = {moves->warps ? width * height : width,
                             moves->warps ? width * height : height};
    size_t floats = 0;
    for (const struct move *move = moves->move; move < moves->move + moves->count; move++)
        if (move->kind == MOVE_ELASTIC)
            floats = MAX(floats, displacement_floats(move->in));
    if (buffer_reserve(memory, (count[0] + count[1]) * sizeof(int32_t) + floats * sizeof(float),
                       err) < 0)
        return -1;
    int32_t *x = (int32_t *)memory->data, *y = x + count[0];
    *map = (struct mask_map){.size = moves->size, .has_each_pixel = moves->warps, .index = {x, y}};
    for (size_t start = 0; start < count[0]; start += width)
        for (size_t column = 0; column < width; column++)
            x[start + column] = (int32_t)column;
    for (size_t row = 0, repeats = count[1] / height; row < height; row++)
        for (size_t i = 0; i < repeats; i++)
            y[row * repeats + i] = (int32_t)row;
    for (int m = moves->count; m-- > 0;)
        undo_move(moves, m, map->index, count, (float *)(y + count[1]));
    map->source = shown_region(map, count);
    return 0;
}
