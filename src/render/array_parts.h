/* What the files of the array renderer share. */
#ifndef PRONG_RENDER_ARRAY_PARTS_H
#define PRONG_RENDER_ARRAY_PARTS_H

#include "src/render/array.h"

/* Each runs one pass of the renderer's plan. A gather reads a source that has selected `pass->in`.
 * With no `out`, it adds a mask to the renderer's `foreground`. */
int array_gather(struct array_renderer *renderer, const struct array_pass *pass,
                 struct array_source *source, void *out, struct prong_error *err);
int array_resize(struct array_renderer *renderer, const struct array_pass *pass, const float *in,
                 float *out, struct prong_error *err);

#endif
