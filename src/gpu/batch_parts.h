/* Private to the batch builder: what the files named batch_* share. */
#ifndef PRONG_GPU_BATCH_PARTS_H
#define PRONG_GPU_BATCH_PARTS_H

#include "src/gpu/batch_builder.h"
#include "src/gpu/launch_order.h"

/* Whether the batch has a slot for another sample. */
bool batch_takes_sample(const struct batch_builder *builder);

/* Makes room for a sample's tasks, so that `batch_add_task` cannot fail. */
int batch_reserve_tasks(struct batch_builder *builder, size_t tasks, struct prong_error *err);

/* Counts the sample if `result` is 1, and otherwise undoes it. Returns as `batch_add` does. */
int batch_end_sample(struct batch_builder *builder, int result, const struct batch_usage *before,
                     enum batch_input input, struct prong_error *err);

/* Offsets are allocated with no check of the capacity, and are valid only if this is true
 * afterwards. */
bool batch_has_room(const struct batch_builder *builder);

/* Bump allocation from `used.upload` or `used.scratch`. The results are offsets in the stream's
 * memory. */
uint32_t batch_allocate(size_t *used, size_t bytes);
struct gpu_planes batch_allocate_planes(size_t *used, struct extent size, int channels);

/* Copies a record into the upload, if there is room. Returns its offset. */
uint32_t batch_add_record(struct batch_builder *builder, const void *record, size_t bytes);

/* Adds a task, for the caller to fill in. Only its `threads` is set. */
struct gpu_task *batch_add_task(struct batch_builder *builder, int launch_index, size_t threads);

/* Adds the tasks that decode a region, and the tiles if the device cannot get them itself. Sets
 * `image` to where the region will be, as RGB or grey. */
int batch_add_decode(struct batch_builder *builder, struct tiled_source *tiled,
                     struct region region, struct gpu_planes *image, enum batch_input *input,
                     struct prong_error *err);

/* Decodes the region on the CPU into `image`, which is in the upload. */
int batch_decode_on_cpu(struct batch_builder *builder, struct image_source *source,
                        struct region region, struct gpu_planes image, struct prong_error *err);

/* Adds a view's stages and its store. `image` is the input of the first stage that is not done. */
void batch_add_view(struct batch_builder *builder, const struct plan *plan, int index,
                    int stages_done, struct gpu_image image);

/* The most tasks that a decode, one stage, and one store can add. */
enum {
    MAX_DECODE_TASKS = 2 + RGB_CHANNELS + 1,
    MAX_STAGE_TASKS = 1 + 2 * BOX_PASSES,
    MAX_STORE_TASKS = 2 + MAX_ERASURES + MAX_CONVOLUTIONS,
};

/* Where the result of the sample being added will be, within the finished samples. */
static inline uint32_t batch_sample_offset(const struct batch_builder *builder)
{
    return (uint32_t)((size_t)builder->samples * builder->store->sample_bytes);
}

static inline struct gpu_image crop_image(struct gpu_image image, struct region region)
{
    image.planes.first += (uint32_t)region.top * image.planes.stride + (uint32_t)region.left;
    return (struct gpu_image){
        .planes = image.planes, .width = (uint32_t)region.width, .height = (uint32_t)region.height};
}

#endif
