/* The parts of drafting a sample. */
#ifndef PRONG_GPU_BATCH_PARTS_H
#define PRONG_GPU_BATCH_PARTS_H

#include "src/gpu/batch_builder.h"
#include "src/gpu/launch_order.h"

/* Places are handed out without a check, and mean nothing until this has said so. */
bool draft_has_room(const struct draft *draft);

uint32_t draft_take(size_t *used, size_t bytes);
struct gpu_planes draft_take_planes(size_t *used, struct extent size, int channels);

/* Copies a record into the upload, if there is room. */
uint32_t draft_put(struct draft *draft, const void *record, size_t bytes);

/* Returns a job that is zeros but for its threads. */
struct gpu_job *draft_job(struct draft *draft, int slot, size_t threads);

/* Returns where the region will be, as RGB or grey. */
struct gpu_planes draft_tiles(struct draft *draft, const struct tiled_crop *crop);

/* Decodes the region on the CPU into `image`, which is in the upload. */
int draft_pixels(struct draft *draft, struct image_source *source, struct region region,
                 struct gpu_planes image, struct prong_error *err);

/* Adds a view's stages and its store. `image` is the input of the first stage that is not done. */
void draft_view(struct draft *draft, const struct plan *plan, int index, int stages_done,
                struct gpu_image image);

/* No stage adds more jobs, nor does a store. */
enum {
    MOST_STAGE_JOBS = 1 + 2 * BOX_PASSES,
    MOST_STORE_JOBS = 2 + MOST_ERASURES + MOST_CONVOLUTIONS,
};

/* Of the sample being added. */
static inline uint32_t draft_sample_place(const struct draft *draft)
{
    return (uint32_t)(draft->upload_capacity + (size_t)draft->samples * draft->store->sample_bytes);
}

static inline struct gpu_image crop_image(struct gpu_image image, struct region region)
{
    image.planes.first += (uint32_t)region.top * image.planes.stride + (uint32_t)region.left;
    return (struct gpu_image){image.planes, (uint32_t)region.width, (uint32_t)region.height};
}

#endif
