/* The displacement field of an elastic grid, on the CPU. A displacement is in the grid's
 * coordinates, as torchvision's `elastic` takes it. */
#ifndef PRONG_PIXEL_DISPLACEMENT_H
#define PRONG_PIXEL_DISPLACEMENT_H

#include "src/pixel/sampling_grid.h"

/* One component, at one pixel. It costs a hash for each weight of the two-dimensional blur. */
float displacement_at(const struct sampling_grid *grid, int axis, int x, int y);

/* The floats that `displacement_fill` needs. */
size_t displacement_floats(struct extent size);

/* Makes the same values for all pixels. They start at `room`, as [axis][y][x]. */
void displacement_fill(const struct sampling_grid *grid, float *room);

#endif
