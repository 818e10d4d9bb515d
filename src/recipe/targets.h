/* Makes a sample's targets from its steps, as torchvision's tv_tensors follow the same calls. The
 * image's pixels are never needed. */
#ifndef PRONG_RECIPE_TARGETS_H
#define PRONG_RECIPE_TARGETS_H

#include "src/recipe/step.h"

/* One thread's scratch memory. It starts as zeros. */
struct target_maker {
    struct buffer objects, rectangles, bits, map, inverse, values, rows;
};

void target_maker_free(struct target_maker *maker);

/* In all of these, `steps` come from `recipe_draw_sample`, and its `input.targets` must still be
 * those of the sample. They may come in any order. A callback's error is passed on as it is. */

/* Appends the blob of objects.h. Only for a dataset with boxes. */
int targets_make_objects(struct target_maker *maker, const struct steps *steps, struct buffer *blob,
                         struct prong_error *err);

/* Writes the semantic mask as uint16 [height][width] of `steps->size`. `out` may be unaligned, and
 * is never read. Only for a dataset with masks. */
int targets_make_mask(struct target_maker *maker, const struct steps *steps, void *out,
                      struct prong_error *err);

/* Writes the targets as further members of a JSON object, each after a comma. */
int targets_write_json(FILE *stream, const struct steps *steps, struct prong_error *err);

#endif
