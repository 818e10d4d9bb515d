/* Which pixel of the source each pixel of a finished mask shows. Masks only ever take the nearest
 * pixel, so all of a sample's moves come down to one look-up. */
#ifndef PRONG_RECIPE_MASK_MAP_H
#define PRONG_RECIPE_MASK_MAP_H

#include "src/recipe/moves.h"

struct mask_map {
    struct extent size;
    /* The part of the source that is shown. All zeros if the mask is all fill. */
    struct region source;
    /* Columns and rows of the source. Without warps there is one for each column and each row of
     * the result, and with them one for each of its pixels. Where either is negative the pixel is
     * a fill, and the lesser says whose. */
    bool has_each_pixel;
    int32_t *index[2];
};

/* The tables live in `memory`. */
int mask_map_make(struct mask_map *map, const struct moves *moves, struct buffer *memory,
                  struct prong_error *err);

/* The fill that a negative index stands for. */
static inline uint16_t mask_map_fill(const struct moves *moves, int32_t index)
{
    return moves->move[-1 - index].step->mask_fill;
}

#endif
