/* Carries out a plan on the CPU. Each strip from the decoder is resized across while it is still
 * in cache, so the decoded image never exists whole. */
#ifndef PRONG_RENDER_RENDER_H
#define PRONG_RENDER_RENDER_H

#include "src/kernels/kernels.h"
#include "src/plan/plan.h"
#include "src/render/store.h"

/* One thread's scratch memory. Starts as zeros but for `kernels`. */
struct renderer {
    const struct kernels *kernels;
    struct buffer across_taps, down_taps, narrowed, result, merged;
};

/* Writes `store->sample_bytes` to `out`. */
int render_sample(struct renderer *renderer, struct image_source *source, const struct plan *plan,
                  const struct store *store, void *out, struct prong_error *err);

void renderer_free(struct renderer *renderer);

#endif
