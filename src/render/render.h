/* Carries out a plan on the CPU. With one view, each strip from the decoder is resized across while
 * it is still in cache, so the decoded image never exists whole. */
#ifndef PRONG_RENDER_RENDER_H
#define PRONG_RENDER_RENDER_H

#include "src/pixel/kernels.h"
#include "src/recipe/plan.h"
#include "src/recipe/store.h"

/* What a renderer spends its time on: the kinds of stage, and then these. */
enum {
    WORK_READ = STAGE_KIND_COUNT,
    WORK_DECODE,
    WORK_PLAN,
    WORK_STORE,
    WORK_CONVOLVE,
    WORK_TARGETS,
    WORK_COUNT
};

/* One thread's scratch memory. Set `kernels`, and leave the rest as zeros. */
struct renderer {
    const struct kernels *kernels;
    /* A chain of stencils on a larger image is cut into strips of this size. 0 cuts none. */
    size_t strip_bytes;

    double seconds[WORK_COUNT], mark;
    struct buffer decoded, across_taps, down_taps, intermediate, scratch;
    struct buffer result[2], strip[2], stored[2];
};

/* Writes the views and their deferred erasing into the slot `out`, which they must fit. */
int render_sample(struct renderer *renderer, struct image_source *source, const struct plan *plan,
                  const struct store *store, void *out, struct prong_error *err);

/* Counts the time since the last call, or since `mark` was set, as spent on `work`. */
void renderer_add_time(struct renderer *renderer, int work);

void renderer_free(struct renderer *renderer);

#endif
