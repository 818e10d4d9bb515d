/* Turns samples into a batch for a back end: the bytes to upload, and the launches to run on them.
 * Nothing here touches a device. A stream's memory is laid out as
 *
 *     tiles or pixels, and records, then tasks | the finished samples | scratch */
#ifndef PRONG_GPU_BATCH_BUILDER_H
#define PRONG_GPU_BATCH_BUILDER_H

#include "io/pack/tiled_source.h"
#include "src/gpu/constants.h"
#include "src/gpu/cut.h"
#include "src/recipe/plan.h"

/* Set the members before the gap, and call `batch_begin`. */
struct batch_builder {
    const struct store *store;
    const struct constants *constants;
    const struct kernels *kernels;
    uint8_t *upload;
    size_t upload_capacity; /* a multiple of BATCH_ALIGNMENT */
    size_t stream_bytes;    /* less than 2 GiB */
    int max_samples;
    enum cut cut;

    int samples;
    struct batch_usage {
        size_t upload, scratch, tasks, blocks;
        int launch_count;
    } used;
    struct buffer tasks, launches;
    struct head *head;
};

enum { BATCH_ALIGNMENT = 128 };

/* Empties the batch. */
void batch_begin(struct batch_builder *builder);

/* Adds a sample, and does the work that is before the cut. Only `&tiled->source` can be cut before
 * its decode. The plan is of the store's views.
 * Returns 1, -1, or 0 if there is no room, in which case neither the batch nor the source has
 * changed. What has no room in an empty batch is for the CPU. */
int batch_add(struct batch_builder *builder, struct image_source *source,
              struct tiled_source *tiled, const struct plan *plan, struct prong_error *err);

/* Completes a batch of at least one sample. The order, which will put the samples in `images`, is
 * valid until the next `batch_begin`. */
struct gpu_command_list batch_finish(struct batch_builder *builder, uint8_t *images);

void batch_free(struct batch_builder *builder);

#endif
