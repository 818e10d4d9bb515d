/* Finds the objects of a mask that a crop may be centred on, as MLPerf's 3D U-Net does. */
#ifndef PRONG_RECIPE_ARRAY_FOREGROUND_H
#define PRONG_RECIPE_ARRAY_FOREGROUND_H

#include "src/base/array.h"
#include "src/recipe/random.h"

/* Adds the part of one row that starts at `index` of the mask, in C order. Parts may come in any
 * order, and those that are all 0 may be left out. Most of a mask is, so only runs of the other
 * classes are kept. */
int foreground_add(struct buffer *foreground, int64_t index, const uint16_t *values, size_t count,
                   struct prong_error *err);

/* Draws one of the classes that the mask has, other than 0 and `ignore`, and then one of the two
 * connected regions of that class whose bounding boxes are largest. Regions connect across faces.
 * Returns 1 with that box, 0 if the mask has no such class, or -1. It empties `foreground`. */
int foreground_draw(struct buffer *foreground, const int size[ARRAY_AXES], int ignore,
                    struct random *random, struct array_box *box, struct prong_error *err);

#endif
