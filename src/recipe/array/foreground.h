/* Finds the objects of a mask that a crop may be centred on, as MLPerf's 3D U-Net does. */
#ifndef PRONG_RECIPE_ARRAY_FOREGROUND_H
#define PRONG_RECIPE_ARRAY_FOREGROUND_H

#include "src/base/array.h"
#include "src/recipe/random.h"

/* Draws one of the classes that the mask has, other than 0 and `ignore`, and then one of the two
 * connected regions of that class whose bounding boxes are largest. Regions connect across faces.
 * Returns 1 with that box, 0 if the mask has no such class, or -1. */
int foreground_draw(const uint16_t *mask, const int size[ARRAY_AXES], int ignore,
                    struct random *random, struct array_box *box, struct prong_error *err);

#endif
