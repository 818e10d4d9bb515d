/* Turns samples into a batch for a back end: the bytes to upload, and the launches to run on them.
 * Nothing here touches a device. A lane's memory is laid out as
 *
 *     tiles or pixels, and records, then jobs | the finished samples | scratch */
#ifndef PRONG_GPU_BATCH_BUILDER_H
#define PRONG_GPU_BATCH_BUILDER_H

#include "io/pack/tiled_source.h"
#include "src/gpu/constants.h"
#include "src/gpu/cut.h"
#include "src/recipe/plan.h"

/* Set the members before the gap, and call `draft_begin`. */
struct draft {
    const struct store *store;
    const struct constants *constants;
    const struct kernels *kernels;
    uint8_t *upload;
    size_t upload_capacity; /* a multiple of DRAFT_ALIGNMENT */
    size_t lane_bytes;      /* less than 2 GiB */
    int most_samples;
    enum cut cut;

    int samples;
    struct draft_usage {
        size_t upload, scratch, jobs, blocks;
        int slots;
    } used;
    struct buffer jobs, launches;
    struct head *head;
};

enum { DRAFT_ALIGNMENT = 128 };

/* Empties the draft. */
void draft_begin(struct draft *draft);

/* Adds a sample, and does the work that is before the cut. Only `&tiled->source` can be cut before
 * its decode. The plan is of the store's views.
 * Returns 1, -1, or 0 if there is no room, in which case neither the draft nor the source has
 * changed. What has no room in an empty draft is for the CPU. */
int draft_add(struct draft *draft, struct image_source *source, struct tiled_source *tiled,
              const struct plan *plan, struct prong_error *err);

/* Completes a draft of at least one sample. The order, which will put the samples in `images`, is
 * valid until the next `draft_begin`. */
struct gpu_order draft_finish(struct draft *draft, uint8_t *images);

void draft_free(struct draft *draft);

#endif
