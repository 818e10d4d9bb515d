#include "src/gpu/batch_parts.h"
#include "src/render/render.h"

#include <stdlib.h>
#include <string.h>

enum {
    /* Nearest sums its way to each position, so beyond this length the CPU's one sum is faster. */
    LONGEST_NEAREST = 1 << 16,
    UPLOAD_ALIGNMENT = 16,
    /* HIP counts a launch's threads in 32 bits. */
    MOST_BLOCKS = UINT32_MAX / GPU_BLOCK_THREADS,
};

struct listed_job {
    int slot;
    struct gpu_job job;
};

/* The CPU's share of a sample at CUT_AFTER_RESIZE, which it stores in the upload. */
struct head {
    struct renderer renderer;
    struct plan plan;
    struct store store;
};

uint32_t draft_take(size_t *used, size_t bytes)
{
    size_t place = ROUND_UP(*used, DRAFT_ALIGNMENT);
    *used = place + bytes;
    return (uint32_t)place;
}

struct gpu_planes draft_take_planes(size_t *used, struct extent size, int channels)
{
    size_t plane_bytes = (size_t)size.width * (size_t)size.height;
    return (struct gpu_planes){draft_take(used, plane_bytes * (size_t)channels),
                               (uint32_t)size.width, channels == 1 ? 0 : (uint32_t)plane_bytes};
}

/* The margin covers aligning the jobs, and what a decoder reads, and ignores, after a tile. */
bool draft_has_room(const struct draft *draft)
{
    size_t upload = draft->used.upload + draft->used.jobs * sizeof(struct gpu_job);
    return upload + TILE_BYTES_AFTER <= draft->upload_capacity &&
           draft->used.scratch <= draft->lane_bytes && draft->used.blocks <= MOST_BLOCKS;
}

uint32_t draft_put(struct draft *draft, const void *record, size_t bytes)
{
    size_t place = ROUND_UP(draft->used.upload, UPLOAD_ALIGNMENT);
    draft->used.upload = place + bytes;
    if (draft_has_room(draft))
        memcpy(draft->upload + place, record, bytes);
    return (uint32_t)place;
}

struct gpu_job *draft_job(struct draft *draft, int slot, size_t threads)
{
    struct listed_job *listed = (struct listed_job *)draft->jobs.data + draft->used.jobs++;
    *listed = (struct listed_job){slot, {.threads = (uint32_t)threads}};
    draft->used.blocks += DIVIDE_UP(threads, GPU_BLOCK_THREADS);
    draft->used.slots = MAX(draft->used.slots, slot + 1);
    return &listed->job;
}

void draft_begin(struct draft *draft)
{
    draft->samples = 0;
    draft->used =
        (struct draft_usage){.scratch = draft->upload_capacity +
                                        (size_t)draft->most_samples * draft->store->sample_bytes,
                             .slots = FIRST_ROUND_SLOT};
}

static void add_views(struct draft *draft, const struct plan *plan, struct gpu_planes decoded)
{
    for (int v = 0; v < plan->view_count; v++)
        draft_view(draft, plan, v, 0,
                   crop_image((struct gpu_image){decoded}, plan->view[v].region));
}

/* These three return as `draft_add` does. */

static int add_before_decode(struct draft *draft, struct tiled_source *tiled,
                             const struct plan *plan, struct prong_error *err)
{
    if (tiled_crop_locate(&tiled->crop, &tiled->record, plan->region, tiled->kernels, err) < 0 ||
        tiled_crop_read(&tiled->crop, tiled->kernels, err) < 0)
        return -1;
    add_views(draft, plan, draft_tiles(draft, &tiled->crop));
    return draft_has_room(draft);
}

static int add_after_decode(struct draft *draft, struct image_source *source,
                            const struct plan *plan, struct prong_error *err)
{
    struct extent size = {plan->region.width, plan->region.height};
    struct gpu_planes image = draft_take_planes(&draft->used.upload, size, source->channels);
    add_views(draft, plan, image);
    if (!draft_has_room(draft))
        return 0;
    return draft_pixels(draft, source, plan->region, image, err) < 0 ? -1 : 1;
}

static int add_after_resize(struct draft *draft, struct image_source *source,
                            const struct plan *plan, struct prong_error *err)
{
    if (!draft->head && !(draft->head = calloc(1, sizeof *draft->head)))
        return fail_memory(err);
    struct head *head = draft->head;
    head->renderer.kernels = draft->kernels;
    head->store.dtype = DTYPE_UINT8;
    head->store.layout = LAYOUT_NCHW;
    head->store.value_bytes = 1;
    head->store.view_count = head->plan.view_count = plan->view_count;
    head->plan.region = plan->region;
    head->plan.stage_count = 0;
    for (int v = 0; v < plan->view_count; v++) {
        const struct view_plan *view = &plan->view[v];
        const struct stage *first = &plan->stage[view->first];
        int done = view->count && first->kind == STAGE_PASS;
        struct extent size = {view->region.width, view->region.height};
        head->plan.view[v] = (struct view_plan){view->region, head->plan.stage_count, done};
        if (done) {
            head->plan.stage[head->plan.stage_count++] = *first;
            size = (struct extent){first->pass.x.length, first->pass.y.length};
        }
        struct gpu_planes planes = draft_take_planes(&draft->used.upload, size, RGB_CHANNELS);
        struct view_store *stored = &head->store.view[v];
        stored->size = size;
        stored->channels = RGB_CHANNELS;
        stored->offset = planes.first;
        stored->bytes = (size_t)planes.plane_bytes * RGB_CHANNELS;
        draft_view(draft, plan, v, done,
                   (struct gpu_image){planes, (uint32_t)size.width, (uint32_t)size.height});
    }
    if (!draft_has_room(draft))
        return 0;
    int result =
        render_sample(&head->renderer, source, &head->plan, &head->store, draft->upload, err);
    return result < 0 ? -1 : 1;
}

static bool suits_device(const struct plan *plan)
{
    for (const struct stage *stage = plan->stage; stage < plan->stage + plan->stage_count; stage++)
        if (stage->kind == STAGE_PASS && stage->pass.filter == FILTER_NEAREST &&
            MAX(stage->pass.x.scaled_length, stage->pass.y.scaled_length) > LONGEST_NEAREST)
            return false;
    return true;
}

/* So that adding a job cannot fail. */
static int reserve_jobs(struct draft *draft, const struct plan *plan, struct prong_error *err)
{
    size_t jobs = RGB_CHANNELS + 1 + (size_t)plan->stage_count * MOST_STAGE_JOBS +
                  (size_t)plan->view_count * MOST_STORE_JOBS;
    size_t bytes = jobs * sizeof(struct listed_job);
    draft->jobs.size = draft->used.jobs * sizeof(struct listed_job);
    if (draft->jobs.size + bytes <= draft->jobs.capacity)
        return 0;
    return buffer_append(&draft->jobs, NULL, bytes, err);
}

int draft_add(struct draft *draft, struct image_source *source, struct tiled_source *tiled,
              const struct plan *plan, struct prong_error *err)
{
    if (draft->samples == draft->most_samples || !suits_device(plan))
        return 0;
    if (reserve_jobs(draft, plan, err) < 0)
        return -1;
    struct draft_usage before = draft->used;
    int result;
    if (draft->cut == CUT_AFTER_RESIZE)
        result = add_after_resize(draft, source, plan, err);
    else if (draft->cut == CUT_AFTER_DECODE || source != &tiled->source)
        result = add_after_decode(draft, source, plan, err);
    else
        result = add_before_decode(draft, tiled, plan, err);
    /* `draft_finish` lists the launches twice: by slot, and in order. */
    size_t launch_bytes = 2 * (size_t)draft->used.slots * sizeof(struct gpu_launch);
    if (result > 0 && buffer_reserve(&draft->launches, launch_bytes, err) < 0)
        result = -1;
    if (result > 0)
        draft->samples++;
    else
        draft->used = before;
    return result;
}

/* Sorts the jobs into the upload, and gives each slot its launch. */
static void gather_jobs(struct draft *draft, struct gpu_launch *by_slot)
{
    struct listed_job *listed = (struct listed_job *)draft->jobs.data;
    memset(by_slot, 0, (size_t)draft->used.slots * sizeof *by_slot);
    for (size_t i = 0; i < draft->used.jobs; i++)
        by_slot[listed[i].slot].job_count++;
    draft_take(&draft->used.upload, 0);
    for (int slot = 0; slot < draft->used.slots; slot++) {
        size_t bytes = by_slot[slot].job_count * sizeof(struct gpu_job);
        by_slot[slot] = (struct gpu_launch){slot_kernel(slot), (uint32_t)draft->used.upload};
        draft->used.upload += bytes;
    }
    for (size_t i = 0; i < draft->used.jobs; i++) {
        struct gpu_launch *launch = &by_slot[listed[i].slot];
        listed[i].job.first_block = launch->blocks;
        launch->blocks += DIVIDE_UP(listed[i].job.threads, GPU_BLOCK_THREADS);
        ((struct gpu_job *)(draft->upload + launch->jobs))[launch->job_count++] = listed[i].job;
    }
}

struct gpu_order draft_finish(struct draft *draft, uint8_t *images)
{
    int slots = draft->used.slots, count = 0;
    struct gpu_launch *launches = (struct gpu_launch *)draft->launches.data;
    struct gpu_launch *by_slot = launches + slots;
    gather_jobs(draft, by_slot);
    for (int i = 0; i < slots; i++) {
        struct gpu_launch launch = by_slot[(SLOT_DECODE + i) % slots];
        if (launch.job_count)
            launches[count++] = launch;
    }
    return (struct gpu_order){.upload = draft->upload,
                              .upload_bytes = draft->used.upload,
                              .constants = draft->constants->on_device,
                              .launches = launches,
                              .launch_count = count,
                              .download = images,
                              .download_from = draft->upload_capacity,
                              .download_bytes =
                                  (size_t)draft->samples * draft->store->sample_bytes};
}

void draft_free(struct draft *draft)
{
    if (draft->head)
        renderer_free(&draft->head->renderer);
    free(draft->head);
    buffer_free(&draft->jobs);
    buffer_free(&draft->launches);
}
