#include "src/gpu/batch_parts.h"
#include "src/render/render.h"

#include <stdlib.h>
#include <string.h>

enum {
    /* Nearest-neighbour finds each position by repeated addition, which each GPU thread starts from
     * 0. Beyond this length, the CPU's single pass is faster. */
    MAX_NEAREST_LENGTH = 1 << 16,
    UPLOAD_ALIGNMENT = 16,
    /* HIP counts a launch's threads in 32 bits. */
    MAX_BLOCKS = UINT32_MAX / GPU_BLOCK_THREADS,
};

struct listed_task {
    int launch_index;
    struct gpu_task task;
};

/* For CUT_AFTER_RESIZE: renders the first pass of each view on the CPU, into the upload. */
struct cpu_resize {
    struct renderer renderer;
    struct plan plan;
    struct store store;
};

uint32_t batch_allocate(size_t *used, size_t bytes)
{
    size_t offset = ROUND_UP(*used, BATCH_ALIGNMENT);
    *used = offset + bytes;
    return (uint32_t)offset;
}

struct gpu_planes batch_allocate_planes(size_t *used, struct extent size, int channels)
{
    size_t plane_bytes = (size_t)size.width * (size_t)size.height;
    return (struct gpu_planes){.first = batch_allocate(used, plane_bytes * (size_t)channels),
                               .stride = (uint32_t)size.width,
                               .plane_bytes = channels == 1 ? 0 : (uint32_t)plane_bytes};
}

/* The margin covers aligning the tasks, and what a decoder reads, and ignores, after a tile. */
bool batch_has_room(const struct batch_builder *builder)
{
    size_t upload = builder->used.upload + builder->used.tasks * sizeof(struct gpu_task);
    return upload + TILE_BYTES_AFTER <= builder->upload_capacity &&
           builder->used.scratch <= builder->stream_bytes && builder->used.blocks <= MAX_BLOCKS;
}

uint32_t batch_add_record(struct batch_builder *builder, const void *record, size_t bytes)
{
    size_t offset = ROUND_UP(builder->used.upload, UPLOAD_ALIGNMENT);
    builder->used.upload = offset + bytes;
    if (batch_has_room(builder))
        memcpy(builder->upload + offset, record, bytes);
    return (uint32_t)offset;
}

struct gpu_task *batch_add_task(struct batch_builder *builder, int launch_index, size_t threads)
{
    struct listed_task *listed = (struct listed_task *)builder->tasks.data + builder->used.tasks++;
    *listed =
        (struct listed_task){.launch_index = launch_index, .task = {.threads = (uint32_t)threads}};
    builder->used.blocks += DIVIDE_UP(threads, GPU_BLOCK_THREADS);
    builder->used.launch_indices = MAX(builder->used.launch_indices, launch_index + 1);
    builder->used.kernels |= 1U << launch_index_kernel(launch_index);
    return &listed->task;
}

void batch_begin(struct batch_builder *builder, uint8_t *destination)
{
    size_t finished = destination ? 0 : (size_t)builder->max_samples * builder->store->sample_bytes;
    builder->destination = destination;
    builder->samples = 0;
    builder->used = (struct batch_usage){.upload = GPU_DAMAGE_FLAG + sizeof(uint32_t),
                                         .scratch = builder->upload_capacity + finished,
                                         .launch_indices = LAUNCH_FIRST_STAGE};
}

static void add_views(struct batch_builder *builder, const struct plan *plan,
                      struct gpu_planes decoded)
{
    for (int v = 0; v < plan->view_count; v++)
        batch_add_view(builder, plan, v, 0,
                       crop_image((struct gpu_image){.planes = decoded}, plan->view[v].region));
}

/* These three return as `batch_add` does. */

static int add_before_decode(struct batch_builder *builder, struct tiled_source *tiled,
                             const struct plan *plan, enum batch_input *input,
                             struct prong_error *err)
{
    struct gpu_planes image;
    if (batch_add_decode(builder, tiled, plan->region, &image, input, err) < 0)
        return -1;
    add_views(builder, plan, image);
    return batch_has_room(builder);
}

static int add_after_decode(struct batch_builder *builder, struct image_source *source,
                            const struct plan *plan, struct prong_error *err)
{
    struct extent size = {plan->region.width, plan->region.height};
    struct gpu_planes image = batch_allocate_planes(&builder->used.upload, size, source->channels);
    add_views(builder, plan, image);
    if (!batch_has_room(builder))
        return 0;
    return batch_decode_on_cpu(builder, source, plan->region, image, err) < 0 ? -1 : 1;
}

static int add_after_resize(struct batch_builder *builder, struct image_source *source,
                            const struct plan *plan, struct prong_error *err)
{
    if (!builder->cpu_resize && !(builder->cpu_resize = calloc(1, sizeof *builder->cpu_resize)))
        return fail_memory(err);
    struct cpu_resize *cpu = builder->cpu_resize;
    cpu->renderer.kernels = builder->kernels;
    cpu->store.dtype = DTYPE_UINT8;
    cpu->store.layout = LAYOUT_NCHW;
    cpu->store.value_bytes = 1;
    cpu->store.view_count = cpu->plan.view_count = plan->view_count;
    cpu->plan.region = plan->region;
    cpu->plan.stage_count = 0;
    for (int v = 0; v < plan->view_count; v++) {
        const struct view_plan *view = &plan->view[v];
        const struct stage *first = &plan->stage[view->first];
        int stages_done = view->count && first->kind == STAGE_PASS;
        struct extent size = {view->region.width, view->region.height};
        cpu->plan.view[v] = (struct view_plan){
            .region = view->region, .first = cpu->plan.stage_count, .count = stages_done};
        if (stages_done) {
            cpu->plan.stage[cpu->plan.stage_count++] = *first;
            size = (struct extent){first->pass.x.length, first->pass.y.length};
        }
        struct gpu_planes planes = batch_allocate_planes(&builder->used.upload, size, RGB_CHANNELS);
        struct view_store *stored = &cpu->store.view[v];
        stored->size = size;
        stored->channels = RGB_CHANNELS;
        stored->offset = planes.first;
        stored->bytes = (size_t)planes.plane_bytes * RGB_CHANNELS;
        batch_add_view(builder, plan, v, stages_done,
                       (struct gpu_image){.planes = planes,
                                          .width = (uint32_t)size.width,
                                          .height = (uint32_t)size.height});
    }
    if (!batch_has_room(builder))
        return 0;
    int result =
        render_sample(&cpu->renderer, source, &cpu->plan, &cpu->store, builder->upload, err);
    return result < 0 ? -1 : 1;
}

static bool suits_device(const struct plan *plan)
{
    for (const struct stage *stage = plan->stage; stage < plan->stage + plan->stage_count; stage++)
        if (stage->kind == STAGE_PASS && stage->pass.filter == FILTER_NEAREST &&
            MAX(stage->pass.x.scaled_length, stage->pass.y.scaled_length) > MAX_NEAREST_LENGTH)
            return false;
    return true;
}

bool batch_takes_sample(const struct batch_builder *builder)
{
    bool has_offsets = ((size_t)builder->samples + 1) * builder->store->sample_bytes <= INT32_MAX;
    return builder->samples < builder->max_samples && has_offsets;
}

int batch_reserve_tasks(struct batch_builder *builder, size_t tasks, struct prong_error *err)
{
    size_t bytes = tasks * sizeof(struct listed_task);
    builder->tasks.size = builder->used.tasks * sizeof(struct listed_task);
    if (builder->tasks.size + bytes <= builder->tasks.capacity)
        return 0;
    return buffer_append(&builder->tasks, NULL, bytes, err);
}

int batch_add(struct batch_builder *builder, struct image_source *source,
              struct tiled_source *tiled, const struct plan *plan, struct prong_error *err)
{
    if (!batch_takes_sample(builder) || !suits_device(plan))
        return 0;
    size_t tasks = MAX_DECODE_TASKS + (size_t)plan->stage_count * MAX_STAGE_TASKS +
                   (size_t)plan->view_count * MAX_STORE_TASKS;
    if (batch_reserve_tasks(builder, tasks, err) < 0)
        return -1;
    struct batch_usage before = builder->used;
    enum batch_input input = INPUT_PIXELS;
    int result;
    if (builder->cut == CUT_AFTER_RESIZE)
        result = add_after_resize(builder, source, plan, err);
    else if (builder->cut == CUT_AFTER_DECODE || source != &tiled->source)
        result = add_after_decode(builder, source, plan, err);
    else
        result = add_before_decode(builder, tiled, plan, &input, err);
    return batch_end_sample(builder, result, &before, input, err);
}

int batch_end_sample(struct batch_builder *builder, int result, const struct batch_usage *before,
                     enum batch_input input, struct prong_error *err)
{
    /* `batch_finish` lists the launches twice: by launch index, and in the order they run. */
    size_t launch_bytes = 2 * (size_t)builder->used.launch_indices * sizeof(struct gpu_launch);
    if (result > 0 && buffer_reserve(&builder->launches, launch_bytes, err) < 0)
        result = -1;
    if (result > 0) {
        builder->samples++;
        builder->last_input = input;
        builder->used.inputs[input]++;
    } else {
        builder->used = *before;
    }
    return result;
}

/* Copies the tasks into the upload, sorted by launch index, and fills in a launch for each
 * index. */
static void gather_tasks(struct batch_builder *builder, struct gpu_launch *by_launch_index)
{
    struct listed_task *listed = (struct listed_task *)builder->tasks.data;
    memset(by_launch_index, 0, (size_t)builder->used.launch_indices * sizeof *by_launch_index);
    for (size_t i = 0; i < builder->used.tasks; i++)
        by_launch_index[listed[i].launch_index].task_count++;
    batch_allocate(&builder->used.upload, 0);
    for (int launch_index = 0; launch_index < builder->used.launch_indices; launch_index++) {
        size_t bytes = by_launch_index[launch_index].task_count * sizeof(struct gpu_task);
        by_launch_index[launch_index] = (struct gpu_launch){
            .kernel = launch_index_kernel(launch_index), .tasks = (uint32_t)builder->used.upload};
        builder->used.upload += bytes;
    }
    for (size_t i = 0; i < builder->used.tasks; i++) {
        struct gpu_launch *launch = &by_launch_index[listed[i].launch_index];
        listed[i].task.first_block = launch->blocks;
        launch->blocks += DIVIDE_UP(listed[i].task.threads, GPU_BLOCK_THREADS);
        ((struct gpu_task *)(builder->upload + launch->tasks))[launch->task_count++] =
            listed[i].task;
    }
}

struct gpu_command_list batch_finish(struct batch_builder *builder, uint8_t *images)
{
    int indices = builder->used.launch_indices, count = 0;
    struct gpu_launch *launches = (struct gpu_launch *)builder->launches.data;
    struct gpu_launch *by_launch_index = launches + indices;
    gather_tasks(builder, by_launch_index);
    for (int i = 0; i < indices; i++) {
        struct gpu_launch launch = by_launch_index[(LAUNCH_FETCH + i) % indices];
        if (launch.task_count)
            launches[count++] = launch;
    }
    uint32_t *damage_flag = (uint32_t *)(builder->upload + GPU_DAMAGE_FLAG);
    *damage_flag = 0;
    const int *inputs = builder->used.inputs;
    device_pack_count(builder->pack, inputs[INPUT_RESIDENT], inputs[INPUT_STREAMED]);
    return (struct gpu_command_list){
        .upload = builder->upload,
        .upload_bytes = builder->used.upload,
        .constants = builder->constants->on_device,
        .launches = launches,
        .launch_count = count,
        .destination = builder->destination,
        .samples_offset = builder->upload_capacity,
        .damage_flag = inputs[INPUT_STREAMED] ? damage_flag : NULL,
        .download = images,
        .download_bytes = images ? (size_t)builder->samples * builder->store->sample_bytes : 0};
}

double batch_resize_seconds(const struct batch_builder *builder)
{
    double sum = 0;
    for (int work = 0; builder->cpu_resize && work < WORK_COUNT; work++)
        if (work != WORK_READ && work != WORK_DECODE)
            sum += builder->cpu_resize->renderer.seconds[work];
    return sum;
}

void batch_free(struct batch_builder *builder)
{
    if (builder->cpu_resize)
        renderer_free(&builder->cpu_resize->renderer);
    free(builder->cpu_resize);
    array_plan_free(&builder->array_plan);
    buffer_free(&builder->tasks);
    buffer_free(&builder->launches);
}
