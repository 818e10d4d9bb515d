/* Makes the rectangles and bits of a sample's instance masks. */
#ifndef PRONG_RECIPE_INSTANCE_MASKS_H
#define PRONG_RECIPE_INSTANCE_MASKS_H

#include "src/recipe/mask_map.h"
#include "src/recipe/targets.h"

/* Replaces the contents of `maker->rectangles` and `maker->bits` with those of the source's objects
 * `index[0]` to `index[count - 1]`. The moves must pad only with a constant. */
int instance_masks_make(struct target_maker *maker, const struct mask_map *map,
                        struct source_targets *source, const int *index, int count,
                        struct prong_error *err);

#endif
