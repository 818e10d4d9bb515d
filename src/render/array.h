/* Makes array samples on the CPU. For each sample, call `array_draw` once, and then `array_render`
 * for its input and for each of its targets. */
#ifndef PRONG_RENDER_ARRAY_H
#define PRONG_RENDER_ARRAY_H

#include "src/pixel/kernels.h"
#include "src/recipe/array/plan.h"
#include "src/recipe/array/recipe.h"

/* One thread's scratch memory. Set `kernels`, and leave the rest as zeros. */
struct array_renderer {
    const struct kernels *kernels;
    struct array_plan plan;
    struct buffer tiles, runs, copy, result[2], foreground;
};

/* Draws the steps of a sample of this shape. Only a recipe that `draws_from_mask` reads `mask`,
 * which may otherwise be NULL. */
int array_draw(struct array_renderer *renderer, const struct array_recipe *recipe,
               struct sample_key key, struct array_shape shape, struct array_source *mask,
               struct array_steps *steps, struct prong_error *err);

/* Writes one array of the sample, with no gaps, to `out`, which is aligned to its values. The
 * result has `steps->shape`, but a target or a mask keeps its own channels. A mask is written as
 * uint16, whatever `form.dtype` is, and one with a value that does not fit is a bad image. */
int array_render(struct array_renderer *renderer, struct array_source *source,
                 const struct array_steps *steps, struct array_form form, void *out,
                 struct prong_error *err);

void array_renderer_free(struct array_renderer *renderer);

#endif
