/* The parts of drafting a sample. */
#ifndef PRONG_GPU_BATCH_PARTS_H
#define PRONG_GPU_BATCH_PARTS_H

#include "src/gpu/batch_builder.h"
#include "src/gpu/launch_order.h"

/* Places are handed out without a check, and mean nothing until this has said so. */
bool batch_has_room(const struct batch_builder *builder);

uint32_t batch_take(size_t *used, size_t bytes);
struct gpu_planes batch_take_planes(size_t *used, struct extent size, int channels);

/* Copies a record into the upload, if there is room. */
uint32_t batch_put(struct batch_builder *builder, const void *record, size_t bytes);

/* Returns a task that is zeros but for its threads. */
struct gpu_task *batch_task(struct batch_builder *builder, int launch_index, size_t threads);

/* Returns where the region will be, as RGB or grey. */
struct gpu_planes batch_tiles(struct batch_builder *builder, const struct tiled_crop *crop);

/* Decodes the region on the CPU into `image`, which is in the upload. */
int batch_pixels(struct batch_builder *builder, struct image_source *source, struct region region,
                 struct gpu_planes image, struct prong_error *err);

/* Adds a view's stages and its store. `image` is the input of the first stage that is not done. */
void batch_view(struct batch_builder *builder, const struct plan *plan, int index, int stages_done,
                struct gpu_image image);

/* No stage adds more tasks, nor does a store. */
enum {
    MAX_STAGE_JOBS = 1 + 2 * BOX_PASSES,
    MAX_STORE_JOBS = 2 + MAX_ERASURES + MAX_CONVOLUTIONS,
};

/* Of the sample being added. */
static inline uint32_t batch_sample_place(const struct batch_builder *builder)
{
    return (uint32_t)(builder->upload_capacity +
                      (size_t)builder->samples * builder->store->sample_bytes);
}

static inline struct gpu_image crop_image(struct gpu_image image, struct region region)
{
    image.planes.first += (uint32_t)region.top * image.planes.stride + (uint32_t)region.left;
    return (struct gpu_image){
        .planes = image.planes, .width = (uint32_t)region.width, .height = (uint32_t)region.height};
}

#endif
