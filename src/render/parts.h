/* The parts of rendering a view, private to this folder. An image that passes between them is dense
 * (see `planes_allocate_dense`), or a crop of one. */
#ifndef PRONG_RENDER_PARTS_H
#define PRONG_RENDER_PARTS_H

#include "src/render/render.h"

/* Reads all `rows` of the source's region. `result` has room for three dense planes. */
int render_pass(struct renderer *renderer, struct image_source *source, int rows,
                const struct stage *stage, struct planes *result, struct prong_error *err);

/* Carries out stages that are not passes, and leaves `image` in one of `renderer->result`. */
int render_stages(struct renderer *renderer, const struct stage *stages, int count,
                  struct planes *image, struct prong_error *err);

/* Writes the view's part of a sample. */
int render_store(struct renderer *renderer, struct planes image, const struct view_plan *plan,
                 const struct store *store, const struct view_store *view, uint8_t *out,
                 struct prong_error *err);

/* Allocates `out` in whichever of the two buffers does not hold `in`. */
int planes_allocate_other(struct planes *out, struct buffer pair[2], const struct planes *in,
                          struct extent size, struct prong_error *err);

/* Copies and flips into dense planes. Where `out` has more channels, they repeat the first. */
void planes_copy_flipped(const struct kernels *kernels, const struct planes *out,
                         const struct planes *in, bool flips_x, bool flips_y);

#endif
