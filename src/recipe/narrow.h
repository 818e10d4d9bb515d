/* Narrows a stage to the pixels that the next one reads, by finding the input region that its class
 * needs. */
#ifndef PRONG_RECIPE_NARROW_H
#define PRONG_RECIPE_NARROW_H

#include "src/pixel/stage.h"

/* Makes the stage keep only the `wanted` part of its result, and take no more input than that
 * needs. Returns that part of the input. */
struct region stage_narrow(struct stage *stage, struct region wanted);

/* Finds the chain at the start of `*count` stages: all up to a statistic or a change of geometry,
 * and at least one. Sets `*count` to its length. Returns how many rows of its result to make at a
 * time, so that a strip takes about `strip_bytes`, or 0 to make them all at once. */
int stages_strip_rows(const struct stage *stages, int *count, size_t strip_bytes);

#endif
