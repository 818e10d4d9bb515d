#include "src/recipe/move_objects.h"

#include "src/pixel/displacement.h"

#include <float.h>
#include <math.h>
#include <string.h>

enum { X, Y, VISIBILITY, KEYPOINT_VALUES };

struct object {
    float *box, (*keypoint)[KEYPOINT_VALUES];
    int keypoint_count;
    bool clamps; /* torchvision's clamping_mode is not None */
};

bool box_center_is_within(const float box[4], struct region region)
{
    float x = 0.5f * (box[0] + box[2]), y = 0.5f * (box[1] + box[3]);
    return (float)region.left < x && x < (float)(region.left + region.width) &&
           (float)region.top < y && y < (float)(region.top + region.height);
}

/* A point on a perspective's horizon has no image, and NaNs differ between processors. */
static float finite_value(float value)
{
    return isnan(value) ? 0 : CLAMP(value, -FLT_MAX, FLT_MAX);
}

static void warp_point_forward(const struct move *move, float point[2])
{
    const float *m = move->warp.forward;
    float x = point[X], y = point[Y];
    float divisor = move->kind == MOVE_PERSPECTIVE ? x * m[6] + y * m[7] + m[8] : 1;
    point[X] = (x * m[0] + y * m[1] + m[2]) / divisor - move->warp.shift[X];
    point[Y] = (x * m[3] + y * m[4] + m[5]) / divisor - move->warp.shift[Y];
}

/* torchvision takes a nearby pixel, and goes against its displacement. */
static void displace_point(const struct move *move, float point[2], bool is_corner)
{
    int pixel[2];
    for (int axis = 0; axis < 2; axis++) {
        float last = (float)(side_of(move->in, axis) - 1), within = CLAMP(point[axis], 0, last);
        pixel[axis] = (int)(is_corner ? ceilf(within) : within);
    }
    for (int axis = 0; axis < 2; axis++) {
        int side = side_of(move->in, axis);
        float on_grid = grid_identity_at(pixel[axis], side) -
                        displacement_at(&move->step->stage.grid, axis, pixel[X], pixel[Y]);
        point[axis] = (on_grid + 1) * (0.5f * (float)side) - 0.5f;
    }
}

/* A box's corner lies between pixels, and a keypoint on one. */
static void move_point(const struct move *move, float point[2], bool is_corner)
{
    switch (move->kind) {
    case MOVE_CROP:
        point[X] -= (float)move->crop.point_origin[X];
        point[Y] -= (float)move->crop.point_origin[Y];
        break;
    case MOVE_RESIZE:
        point[X] *= (float)((double)move->out.width / move->in.width);
        point[Y] *= (float)((double)move->out.height / move->in.height);
        break;
    case MOVE_FLIP:
        point[move->flipped_axis] =
            (float)(side_of(move->in, move->flipped_axis) - !is_corner) - point[move->flipped_axis];
        break;
    case MOVE_AFFINE:
    case MOVE_PERSPECTIVE:
        warp_point_forward(move, point);
        break;
    case MOVE_ELASTIC:
        displace_point(move, point, is_corner);
        break;
    case MOVE_OBJECTS:
        break;
    }
    point[X] = finite_value(point[X]);
    point[Y] = finite_value(point[Y]);
}

static void clamp_box(float box[4], struct extent size)
{
    for (int i = 0; i < 4; i++)
        box[i] = CLAMP(box[i], 0, (float)side_of(size, i % 2));
}

static void move_box(const struct move *move, const struct object *object)
{
    float *box = object->box;
    float corners[4][2] = {{box[0], box[1]}, {box[2], box[3]}, {box[2], box[1]}, {box[0], box[3]}};
    for (int i = 0; i < 4; i++) {
        move_point(move, corners[i], true);
        for (int axis = 0; axis < 2; axis++) {
            box[axis] = i ? MIN(box[axis], corners[i][axis]) : corners[i][axis];
            box[axis + 2] = i ? MAX(box[axis + 2], corners[i][axis]) : corners[i][axis];
        }
    }
    if (object->clamps && move->kind != MOVE_RESIZE && move->kind != MOVE_FLIP)
        clamp_box(box, move->out);
}

static void swap_keypoints(const struct keypoint_pairs *pairs, const struct object *object)
{
    for (int i = 0; pairs && i < pairs->count; i++) {
        float *a = object->keypoint[pairs->pair[i][0]], *b = object->keypoint[pairs->pair[i][1]];
        for (int v = 0; v < KEYPOINT_VALUES; v++) {
            float value = a[v];
            a[v] = b[v];
            b[v] = value;
        }
    }
}

static bool is_sane_box(const float box[4], struct extent size, const double *min_size_and_area)
{
    float width = box[2] - box[0], height = box[3] - box[1];
    bool is_sane = MIN(width, height) >= (float)min_size_and_area[0] &&
                   width * height >= (float)min_size_and_area[1];
    for (int i = 0; i < 4; i++)
        is_sane &= box[i] >= 0 && box[i] <= (float)side_of(size, i % 2);
    return is_sane;
}

static bool has_keypoints_within(const struct object *object, struct extent size)
{
    bool is_within = true;
    for (int i = 0; i < 2 * object->keypoint_count; i++) {
        float value = object->keypoint[i / 2][i % 2];
        is_within &= value >= 0 && value < (float)side_of(size, i % 2);
    }
    return is_within;
}

static void clamp_keypoints(const struct object *object, struct extent size)
{
    for (int i = 0; i < 2 * object->keypoint_count; i++) {
        float *value = &object->keypoint[i / 2][i % 2];
        *value = CLAMP(*value, 0, (float)(side_of(size, i % 2) - 1));
    }
}

/* Returns whether the object stays. */
static bool follow(const struct move *move, struct object *object)
{
    const struct step *step = move->step;
    float *box = object->box;
    bool is_cut_off =
        step->object_rule == OBJECTS_ZERO_OUTSIDE && !box_center_is_within(box, step->region);
    if (move->kind != MOVE_OBJECTS) {
        move_box(move, object);
        for (int k = 0; k < object->keypoint_count; k++)
            move_point(move, object->keypoint[k], false);
        swap_keypoints(step->swapped_keypoints, object);
    }
    switch (step->object_rule) {
    case OBJECTS_FOLLOW:
        break;
    case OBJECTS_ZERO_OUTSIDE:
        if (is_cut_off)
            memset(box, 0, 4 * sizeof *box);
        break;
    case OBJECTS_DROP_EMPTY:
        clamp_box(box, move->out);
        return box[0] < box[2] && box[1] < box[3];
    case OBJECTS_SANITIZE_BOXES:
        return is_sane_box(box, move->out, step->call.number);
    case OBJECTS_SANITIZE_KEYPOINTS:
        return has_keypoints_within(object, move->out);
    case OBJECTS_CLAMP_BOXES_IF_ON:
    case OBJECTS_CLAMP_BOXES:
        if (object->clamps || step->object_rule == OBJECTS_CLAMP_BOXES)
            clamp_box(box, move->out);
        break;
    case OBJECTS_CLAMP_KEYPOINTS:
        clamp_keypoints(object, move->out);
        break;
    case OBJECTS_CLAMPING_ON:
    case OBJECTS_CLAMPING_OFF:
        object->clamps = step->object_rule == OBJECTS_CLAMPING_ON;
        break;
    }
    return true;
}

int move_objects(struct moved_objects *moved, const struct moves *moves,
                 const struct source_targets *source, struct buffer *memory,
                 struct prong_error *err)
{
    size_t count = (size_t)source->count;
    size_t values = (size_t)source->kinds.keypoint_count * KEYPOINT_VALUES;
    size_t bytes = sizeof(int64_t) + (4 + values) * sizeof(float) + sizeof(int) + 1;
    if (buffer_reserve(memory, count * bytes, err) < 0)
        return -1;
    *moved = (struct moved_objects){.labels = (int64_t *)memory->data};
    moved->boxes = (float *)(moved->labels + count);
    moved->keypoints = moved->boxes + 4 * count;
    moved->index = (int *)(moved->keypoints + values * count);
    moved->crowd = (uint8_t *)(moved->index + count);
    for (size_t i = 0; i < count; i++) {
        size_t at = (size_t)moved->count;
        struct object object = {.box = moved->boxes + 4 * at,
                                .keypoint = (void *)(moved->keypoints + values * at),
                                .keypoint_count = source->kinds.keypoint_count,
                                .clamps = true};
        memcpy(object.box, source->boxes + 4 * i, 4 * sizeof(float));
        if (values)
            memcpy(object.keypoint, source->keypoints + values * i, values * sizeof(float));
        bool stays = true;
        for (int m = 0; stays && m < moves->count; m++)
            stays = follow(&moves->move[m], &object);
        moved->labels[at] = source->labels[i];
        moved->crowd[at] = source->crowd[i];
        moved->index[at] = (int)i;
        moved->count += stays;
    }
    return 0;
}
