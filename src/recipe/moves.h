/* What a sample's steps mean for its targets. Targets follow torchvision's call, and not the stage
 * that makes the image, since torchvision treats the two with different arithmetic. */
#ifndef PRONG_RECIPE_MOVES_H
#define PRONG_RECIPE_MOVES_H

#include "src/recipe/step.h"

enum move_kind {
    MOVE_CROP, /* also pads */
    MOVE_RESIZE,
    MOVE_FLIP,
    MOVE_AFFINE,
    MOVE_PERSPECTIVE,
    MOVE_ELASTIC,
    MOVE_OBJECTS, /* only applies its step's `object_rule` */
};

struct move {
    enum move_kind kind;
    const struct step *step;
    struct extent in, out;
    union {
        struct {
            /* The result's first column and row in the input, for masks and for points. */
            int origin[2], point_origin[2];
        } crop;
        bool is_nearest_exact;
        int flipped_axis; /* 0 for x */
        /* Matrices of three columns, by rows. `forward` moves points. `backward` finds a mask's
         * input, in grid_sample's coordinates. Only a perspective has their third rows. */
        struct {
            float forward[9], backward[9];
            float shift[2]; /* taken from the points of an expanded rotation */
        } warp;
    };
};

struct moves {
    int count;
    struct extent image, size; /* before and after them all */
    bool warps;                /* whether any mixes the two axes */
    struct move move[2 * MAX_STEPS];
};

/* Fails for a step that moves pixels in a way that targets cannot follow. */
int moves_of_steps(struct moves *moves, const struct steps *steps, struct prong_error *err);

static inline int side_of(struct extent size, int axis)
{
    return axis ? size.height : size.width;
}

#endif
