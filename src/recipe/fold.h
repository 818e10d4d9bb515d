/* Folds crops, pads, flips and a resize into one pass. */
#ifndef PRONG_RECIPE_FOLD_H
#define PRONG_RECIPE_FOLD_H

#include "src/base/image.h"
#include "src/pixel/pass.h"

/* A pass that changes nothing. */
struct pass fold_begin(struct extent size);

bool fold_only_crops(const struct pass *pass);

void fold_flip(struct pass *pass, bool is_vertical);

/* These return false, and leave the pass alone, if the step needs a pass of its own. The part of
 * `region` that lies outside the image is padding. */
bool fold_crop(struct pass *pass, struct region region, enum padding_mode mode,
               const uint8_t *fill);
bool fold_resize(struct pass *pass, struct extent size, enum filter filter);

/* For a pass that only resizes the result of `before`. Where that has constant padding, the outputs
 * that would read nothing else become padding too. */
void fold_padding_through(struct pass *pass, const struct pass *before);

/* Makes the pass give only the `wanted` part of its result. Returns the part of its input that it
 * then reads. The pass's input coordinates become relative to that part. */
struct region fold_narrow(struct pass *pass, struct region wanted);

#endif
