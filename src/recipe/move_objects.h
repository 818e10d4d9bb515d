/* Boxes and keypoints follow a sample's moves, in torchvision's float32 arithmetic. */
#ifndef PRONG_RECIPE_MOVE_OBJECTS_H
#define PRONG_RECIPE_MOVE_OBJECTS_H

#include "src/recipe/moves.h"

/* The objects that no step has dropped, in their order. */
struct moved_objects {
    int count;
    int64_t *labels;
    float *boxes, *keypoints;
    int *index; /* of each in the source */
    uint8_t *crowd;
};

/* The arrays live in `memory`. */
int move_objects(struct moved_objects *moved, const struct moves *moves,
                 const struct source_targets *source, struct buffer *memory,
                 struct prong_error *err);

/* Whether a box's centre lies strictly inside a region. */
bool box_center_is_within(const float box[4], struct region region);

#endif
