/* The steps that the store takes, and that it may leave to the reader. */
#ifndef PRONG_RECIPE_STORED_STEPS_H
#define PRONG_RECIPE_STORED_STEPS_H

#include "src/recipe/op.h"

struct step normalize_step(const struct chain *chain);

/* The call of torchvision's erase. A patch with no box gives only its value. */
struct call erase_call(const struct patch *patch);

/* Writes the JSON list of the steps that are left to the reader, without their draws. */
void deferred_write_json(FILE *stream, const struct chain *chain);

#endif
