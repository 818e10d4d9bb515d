/* Turns samples into a command list for a back end: the bytes to upload, and the launches to run on
 * them. Nothing here calls the GPU. A stream's device memory is laid out as
 *
 *     the upload (a flag, tiles or pixels, records, tasks) | the finished samples | scratch
 *
 * A batch with a destination of its own has no finished samples there. */
#ifndef PRONG_GPU_BATCH_BUILDER_H
#define PRONG_GPU_BATCH_BUILDER_H

#include "io/pack/tiled_source.h"
#include "src/gpu/constants.h"
#include "src/gpu/cut.h"
#include "src/gpu/device_pack.h"
#include "src/recipe/array/plan.h"
#include "src/recipe/plan.h"

/* How a sample's image gets to the device. */
enum batch_input {
    INPUT_PIXELS, /* the CPU decodes it */
    INPUT_COPIED_TILES,
    INPUT_RESIDENT, /* its record is there already */
    INPUT_STREAMED, /* the device reads its tiles from the mapped pack */
    INPUT_COUNT,
};

/* Set the members down to `cut`, leave the others zero, and call `batch_begin`. */
struct batch_builder {
    const struct store *store;
    const struct constants *constants;
    const struct kernels *kernels;
    uint8_t *upload;
    size_t upload_capacity; /* a multiple of BATCH_ALIGNMENT */
    size_t stream_bytes;    /* less than 2 GiB */
    int max_samples;
    struct device_pack *pack; /* may be NULL */
    enum cut cut;

    uint8_t *destination;
    int samples;
    enum batch_input last_input; /* of the sample that was added last */
    struct batch_usage {
        size_t upload, scratch, tasks, blocks;
        int launch_indices; /* one more than the highest */
        uint32_t kernels;
        int inputs[INPUT_COUNT];
    } used;
    struct buffer tasks, launches;
    struct cpu_resize *cpu_resize;
    struct array_plan array_plan;
};

enum { BATCH_ALIGNMENT = 128 };

/* Empties the batch. `destination` is NULL, or the device memory to store the samples in, which is
 * aligned to their values. */
void batch_begin(struct batch_builder *builder, uint8_t *destination);

/* Adds a sample, and does the CPU's part of it: the work before the cut. The GPU can decode only if
 * `source` is `&tiled->source`. The plan must have the store's views.
 * Returns 1 if it was added, -1 on an error, or 0 if there is no room, in which case neither the
 * batch nor the source has changed. If an empty batch has no room, make the sample on the CPU. */
int batch_add(struct batch_builder *builder, struct image_source *source,
              struct tiled_source *tiled, const struct plan *plan, struct prong_error *err);

/* Bit k is set if the samples added so far launch `enum gpu_kernel` k. Valid until `batch_begin`.
 */
static inline uint32_t batch_kernels(const struct batch_builder *builder)
{
    return builder->used.kernels;
}

/* Completes a batch of at least one sample. The command list will download the samples to `images`,
 * unless that is NULL, and is valid until the next `batch_begin`. */
struct gpu_command_list batch_finish(struct batch_builder *builder, uint8_t *images);

/* The CPU's time so far for CUT_AFTER_RESIZE, apart from reading and decoding. */
double batch_resize_seconds(const struct batch_builder *builder);

void batch_free(struct batch_builder *builder);

#endif
