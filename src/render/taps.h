/* Turns an axis of a pass into the table that the resize kernels take. Flips, padding and nearest
 * all become a choice of inputs, so they cost no pass of their own. */
#ifndef PRONG_RENDER_TAPS_H
#define PRONG_RENDER_TAPS_H

#include "src/pixel/kernels.h"

/* The table lives in `memory`. */
int taps_build(struct tap_table *table, struct buffer *memory, const struct kernels *kernels,
               const struct pass *pass, const struct pass_axis *axis, struct prong_error *err);

#endif
