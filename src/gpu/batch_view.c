/* Turns a view's stages and its store into a chain of tasks. */
#include "src/gpu/batch_parts.h"

#include <string.h>

/* A histogram is counted in parts, with a block for each. Parts grow beyond PART_PIXELS only if
 * there would be more than MAX_PARTS. */
enum { PART_PIXELS = 8192, MAX_PARTS = 64 };

struct view_state {
    struct batch_builder *builder;
    int launch_index; /* of the last task */
    struct extent stored_size;
    struct gpu_image image;
    /* Ping-pong buffers: each task reads one and writes the other. */
    struct {
        uint32_t offset;
        size_t bytes;
    } buffers[2];
    int current;
    /* Pointwise stages that have yet to be applied to `image`, and the channels after them. */
    struct gpu_point points[MAX_STEPS + 1];
    int point_count, channels;
    /* Between two branch stages: the saved image, and the sums. */
    struct gpu_target saved;
    uint32_t sums;
};

static struct gpu_task *add_task(struct view_state *state, enum gpu_kernel kernel, size_t threads)
{
    state->launch_index = launch_index_after(state->launch_index, kernel);
    return batch_add_task(state->builder, state->launch_index, threads);
}

static uint32_t next_buffer(struct view_state *state, size_t bytes)
{
    state->current = !state->current;
    if (bytes > state->buffers[state->current].bytes) {
        state->buffers[state->current].offset =
            batch_allocate(&state->builder->used.scratch, bytes);
        state->buffers[state->current].bytes = bytes;
    }
    return state->buffers[state->current].offset;
}

static struct extent extent_of(struct gpu_image image)
{
    return (struct extent){(int)image.width, (int)image.height};
}

static size_t quads_of(const struct gpu_target *target)
{
    return (size_t)DIVIDE_UP(target->stride, GPU_QUAD) * target->height;
}

/* An image between two stages, with no place yet. */
static struct gpu_target intermediate_of(struct extent size, int channels)
{
    return (struct gpu_target){.stride = ROUND_UP((uint32_t)size.width, GPU_QUAD),
                               .height = (uint32_t)size.height,
                               .channels = (uint32_t)channels,
                               .value_bytes = 1,
                               .is_quad_aligned = true};
}

static size_t values_of(const struct gpu_target *target)
{
    return (size_t)target->stride * target->height * target->channels;
}

static struct gpu_image image_of(const struct gpu_target *target, int width)
{
    uint32_t plane_bytes = target->channels == 1 ? 0 : target->stride * target->height;
    return (struct gpu_image){
        .planes = {.first = target->first, .stride = target->stride, .plane_bytes = plane_bytes},
        .width = (uint32_t)width,
        .height = target->height};
}

/* Allocates the next image, which becomes `state->image`. */
static struct gpu_target next_image(struct view_state *state, struct extent size)
{
    struct gpu_target target = intermediate_of(size, state->channels);
    target.first = next_buffer(state, values_of(&target));
    state->image = image_of(&target, size.width);
    return target;
}

static void take_points(struct view_state *state, struct gpu_points_task *task)
{
    task->point_count = (uint32_t)state->point_count;
    task->points =
        batch_add_record(state->builder, state->points, task->point_count * sizeof *state->points);
    state->point_count = 0;
}

static void apply_points(struct view_state *state)
{
    if (state->point_count == 0)
        return;
    struct gpu_points_task task = {.in = state->image};
    take_points(state, &task);
    task.out = next_image(state, extent_of(task.in));
    add_task(state, GPU_POINTS, quads_of(&task.out))->points = task;
}

static void add_table(struct view_state *state, uint32_t table, uint32_t stride)
{
    state->points[state->point_count++] =
        (struct gpu_point){.kind = STAGE_TABLE, .table = table, .table_stride = stride};
}

/* A grey image has no colour to mix. */
static void add_point(struct view_state *state, const struct stage *stage)
{
    if (stage->kind == STAGE_TABLE) {
        add_table(state, batch_add_record(state->builder, stage->table, PIXEL_VALUES), 0);
        return;
    }
    if (stage_traits[stage->kind].op_class == CLASS_MIX && state->channels == 1)
        return;
    struct gpu_point *point = &state->points[state->point_count++];
    *point = (struct gpu_point){.kind = stage->kind};
    if (stage->kind == STAGE_GREY)
        state->channels = 1;
    else if (stage->kind == STAGE_SATURATION || stage->kind == STAGE_TENSOR_SATURATION)
        point->blend = stage_blend(stage);
    else if (stage->kind == STAGE_PERMUTE)
        memcpy(point->permutation, stage->permutation, sizeof point->permutation);
    else if (stage->kind == STAGE_HUE)
        point->hue_shift = stage->hue_shift;
    else
        point->patch = stage->patch;
}

static void add_statistic(struct view_state *state, const struct stage *stage)
{
    struct batch_builder *builder = state->builder;
    bool counts_greys = stage->kind == STAGE_CONTRAST || stage->kind == STAGE_TENSOR_CONTRAST;
    size_t channels = counts_greys ? 1 : (size_t)state->channels;
    size_t pixels = (size_t)state->image.width * state->image.height;
    size_t parts = CLAMP(pixels / PART_PIXELS, 1, MAX_PARTS);
    struct gpu_statistic_task task = {.in = state->image,
                                      .kind = stage->kind,
                                      .blend = stage_blend(stage),
                                      .has_one_channel = stage->has_one_channel,
                                      .channels = (uint32_t)channels,
                                      .parts = (uint32_t)parts};
    task.counts =
        batch_allocate(&builder->used.scratch, parts * channels * PIXEL_VALUES * sizeof(uint32_t));
    task.tables = batch_allocate(&builder->used.scratch, channels * PIXEL_VALUES);
    task.after = batch_add_record(builder, stage->table, PIXEL_VALUES);
    add_task(state, GPU_COUNT, parts * GPU_BLOCK_THREADS)->statistic = task;
    add_task(state, GPU_TABLES, channels * GPU_BLOCK_THREADS)->statistic = task;
    state->image = crop_image(state->image, stage->keep);
    add_table(state, task.tables, channels == 1 ? 0 : PIXEL_VALUES);
}

static struct gpu_stencil_task next_stencil(struct view_state *state, struct region keep)
{
    struct gpu_stencil_task task = {.in = state->image, .keep = keep};
    task.out = next_image(state, (struct extent){keep.width, keep.height});
    return task;
}

static void add_sharpness(struct view_state *state, const struct stage *stage)
{
    struct gpu_stencil_task task = next_stencil(state, stage->keep);
    task.blend = stage_blend(stage);
    task.is_of_tensor = stage->kind == STAGE_TENSOR_SHARPNESS;
    add_task(state, GPU_SHARPEN, quads_of(&task.out))->stencil = task;
}

static void add_gaussian(struct view_state *state, const struct stage *stage)
{
    struct gpu_stencil_task task = next_stencil(state, stage->keep);
    size_t tiles = (size_t)DIVIDE_UP(stage->keep.width, GPU_GAUSSIAN_TILE_WIDTH) *
                   (size_t)DIVIDE_UP(stage->keep.height, GPU_GAUSSIAN_TILE_HEIGHT);
    task.gaussian = batch_add_record(state->builder, &stage->gaussian, sizeof stage->gaussian);
    add_task(state, GPU_GAUSSIAN, tiles * task.out.channels * GPU_BLOCK_THREADS)->stencil = task;
}

/* The last pass on each axis drops that axis's margins. */
static void add_box_blur(struct view_state *state, const struct stage *stage)
{
    for (int pass = 1; pass <= 2 * BOX_PASSES; pass++) {
        struct region keep = {0, 0, (int)state->image.width, (int)state->image.height};
        if (pass == BOX_PASSES)
            keep = (struct region){stage->keep.left, 0, stage->keep.width, keep.height};
        if (pass == 2 * BOX_PASSES)
            keep = (struct region){0, stage->keep.top, keep.width, stage->keep.height};
        struct gpu_stencil_task task = next_stencil(state, keep);
        task.box = stage->box_blur;
        task.is_vertical = pass > BOX_PASSES;
        add_task(state, GPU_BOX, quads_of(&task.out))->stencil = task;
    }
}

static void add_warp(struct view_state *state, const struct warp *warp)
{
    struct gpu_warp_task task = {.in = state->image.planes,
                                 .warp = batch_add_record(state->builder, warp, sizeof *warp)};
    task.out = next_image(state, (struct extent){warp->out.width, warp->out.height});
    add_task(state, GPU_WARP, quads_of(&task.out))->warp = task;
}

static void add_grid(struct view_state *state, const struct stage *stage)
{
    struct batch_builder *builder = state->builder;
    const struct sampling_grid *grid = &stage->grid;
    struct gpu_grid_task task = {.in = state->image.planes,
                                 .keep = stage->keep,
                                 .grid = batch_add_record(builder, grid, sizeof *grid),
                                 .is_elastic = grid->blur != NULL};
    task.out = next_image(state, (struct extent){stage->keep.width, stage->keep.height});
    if (grid->blur) {
        size_t values = 2 * (size_t)grid->size.width * (size_t)grid->size.height;
        task.blur = batch_add_record(builder, grid->blur, 2 * sizeof *grid->blur);
        task.field = batch_allocate(&builder->used.scratch, values * sizeof(float));
        add_task(state, GPU_FIELD, values)->grid = task;
    }
    add_task(state, GPU_GRID, quads_of(&task.out))->grid = task;
}

/* The saved image is in neither of the two buffers, so every chain can read it. */
static void add_branch(struct view_state *state, const struct stage *stage)
{
    size_t *scratch = &state->builder->used.scratch;
    if (stage->branch.is_first) {
        state->saved = intermediate_of(stage->in, RGB_CHANNELS);
        state->saved.first = batch_allocate(scratch, values_of(&state->saved));
        state->sums = batch_allocate(scratch, values_of(&state->saved) * sizeof(float));
    }
    struct gpu_branch_task task = {
        .in = state->image, .branch = stage->branch, .sums = state->sums};
    task.out = stage->branch.is_last ? next_image(state, stage->in) : state->saved;
    add_task(state, GPU_BRANCH, quads_of(&task.out))->branch = task;
    state->image = crop_image(image_of(&task.out, stage->in.width), stage->keep);
}

static struct gpu_taps add_taps(struct batch_builder *builder, const struct pass *pass,
                                const struct pass_axis *axis)
{
    bool filters = axis_resizes(axis) && pass->filter != FILTER_NEAREST;
    size_t max_taps = filters ? 2 * (size_t)filter_support(pass->filter, axis_scale(axis)) + 3 : 1;
    size_t outputs = (size_t)axis->length;
    struct gpu_taps taps;
    taps.windows = batch_allocate(&builder->used.scratch, outputs * sizeof(struct gpu_window));
    taps.weights = batch_allocate(&builder->used.scratch, outputs * max_taps * sizeof(int32_t));
    batch_add_task(builder, LAUNCH_TAPS, outputs)->taps = (struct gpu_taps_task){
        .taps = taps, .axis = *axis, .filter = pass->filter, .padding_mode = pass->padding_mode};
    return taps;
}

/* Finds the outputs that are not constant padding. */
static void find_kept(const struct pass *pass, const struct pass_axis *axis, int *start,
                      int *length)
{
    *start = 0;
    *length =
        pass->padding_mode == PADDING_CONSTANT ? axis_kept_outputs(axis, start) : axis->length;
}

/* Returns the task that ends the pass, for the caller to set its `out`. */
static struct gpu_down_task *add_pass(struct view_state *state, const struct pass *pass)
{
    struct gpu_planes in = state->image.planes;
    uint32_t width = (uint32_t)pass->x.length, rows = state->image.height;
    uint32_t stride = ROUND_UP(width, GPU_QUAD), quads = stride / GPU_QUAD;
    size_t plane_bytes = (size_t)stride * ROUND_UP(rows, GPU_QUAD);
    struct gpu_planes resized_rows = {
        .first = next_buffer(state, plane_bytes * (in.plane_bytes ? RGB_CHANNELS : 1)),
        .stride = stride,
        .plane_bytes = in.plane_bytes ? (uint32_t)plane_bytes : 0};
    struct gpu_taps across = add_taps(state->builder, pass, &pass->x);
    struct gpu_taps down = add_taps(state->builder, pass, &pass->y);
    add_task(state, GPU_ACROSS, plane_bytes / GPU_QUAD)->across = (struct gpu_across_task){
        .in = in, .out = resized_rows, .taps = across, .width = width, .rows = rows};

    struct gpu_down_task *task = &add_task(state, GPU_DOWN, (size_t)quads * pass->y.length)->down;
    *task = (struct gpu_down_task){.in = resized_rows, .taps = down};
    find_kept(pass, &pass->x, &task->kept.left, &task->kept.width);
    find_kept(pass, &pass->y, &task->kept.top, &task->kept.height);
    memcpy(task->fill, pass->fill, sizeof task->fill);
    return task;
}

static void add_stage(struct view_state *state, const struct stage *stage)
{
    if (!(stage_traits[stage->kind].op_class & (CLASS_TABLE | CLASS_MIX | CLASS_PAINT)))
        apply_points(state);
    if (stage_adds_color(stage))
        state->channels = RGB_CHANNELS;
    struct gpu_down_task *down;
    switch (stage->kind) {
    case STAGE_PASS:
        down = add_pass(state, &stage->pass);
        down->out = next_image(state, (struct extent){stage->pass.x.length, stage->pass.y.length});
        break;
    case STAGE_WARP:
        add_warp(state, &stage->warp);
        break;
    case STAGE_GRID:
        add_grid(state, stage);
        break;
    case STAGE_BRANCH:
        add_branch(state, stage);
        break;
    case STAGE_TABLE:
    case STAGE_PERMUTE:
    case STAGE_TENSOR_SATURATION:
    case STAGE_GREY:
    case STAGE_SATURATION:
    case STAGE_HUE:
    case STAGE_NOISE:
    case STAGE_ERASE:
        add_point(state, stage);
        break;
    case STAGE_SHARPNESS:
    case STAGE_TENSOR_SHARPNESS:
        add_sharpness(state, stage);
        break;
    case STAGE_GAUSSIAN:
        add_gaussian(state, stage);
        break;
    case STAGE_BOX_BLUR:
        add_box_blur(state, stage);
        break;
    case STAGE_CONTRAST:
    case STAGE_AUTOCONTRAST:
    case STAGE_EQUALIZE:
    case STAGE_TENSOR_CONTRAST:
    case STAGE_TENSOR_AUTOCONTRAST:
        add_statistic(state, stage);
        break;
    case STAGE_KIND_COUNT:
        break;
    }
}

/* `first` counts from `base`, of which only the alignment matters. */
static struct gpu_target dense_target(const uint8_t *base, uint32_t first, struct extent size,
                                      int channels, enum dtype dtype, enum layout layout)
{
    size_t bytes = dtype_bytes[dtype];
    return (struct gpu_target){.first = first,
                               .stride = (uint32_t)size.width,
                               .height = (uint32_t)size.height,
                               .channels = (uint32_t)channels,
                               .value_bytes = (uint8_t)bytes,
                               .is_bfloat16 = dtype == DTYPE_BFLOAT16,
                               .is_interleaved = layout == LAYOUT_NHWC && channels > 1,
                               .is_quad_aligned =
                                   size.width % GPU_QUAD == 0 &&
                                   ((uintptr_t)base + first) % (GPU_QUAD * bytes) == 0};
}

/* Where the input of a view's convolution goes, or after the last of them its result. */
static struct gpu_target store_target(struct view_state *state, int index, int convolution)
{
    const struct batch_builder *builder = state->builder;
    const struct store *store = builder->store;
    const struct view_store *view = &store->view[index];
    const struct view_constants *constants = &builder->constants->view[index];
    if (convolution == constants->convolution_count) {
        struct gpu_target target = dense_target(
            builder->destination, batch_sample_offset(builder) + (uint32_t)view->offset,
            store->sizes_vary ? state->stored_size : view->size, view->channels, store->dtype,
            store->layout);
        target.is_sample = true;
        return target;
    }
    const struct device_convolution *next = &constants->convolution[convolution];
    size_t values = (size_t)next->in.width * (size_t)next->in.height * (size_t)next->in_channels;
    return dense_target(NULL, next_buffer(state, values * sizeof(float)), next->in,
                        next->in_channels, DTYPE_FLOAT32, LAYOUT_NCHW);
}

/* Stores the pixels. If `last` is not NULL, adds that pass, and its second kernel does the store.
 * Returns where they go. */
static struct gpu_target add_store(struct view_state *state, const struct view_plan *view,
                                   int index, const struct pass *last)
{
    if (last)
        apply_points(state);
    struct gpu_down_task *down = last ? add_pass(state, last) : NULL;
    struct gpu_target out = store_target(state, index, 0);
    out.table = state->builder->constants->view[index].table;
    if (down)
        return down->out = out;
    if (view->has_table)
        add_table(state, batch_add_record(state->builder, view->table, PIXEL_VALUES), 0);
    struct gpu_points_task task = {
        .in = state->image, .flips_x = view->flips_x, .flips_y = view->flips_y, .out = out};
    take_points(state, &task);
    batch_add_task(state->builder, LAUNCH_STORE, quads_of(&out))->points = task;
    return out;
}

static void add_erasures(struct batch_builder *builder, const struct view_store *view,
                         const struct patch *patches, struct gpu_target out)
{
    for (int i = 0; view->chain && i < view->chain->erasure_count; i++) {
        size_t pixels = (size_t)patches[i].box.width * (size_t)patches[i].box.height;
        if (pixels)
            batch_add_task(builder, LAUNCH_ERASE + i, pixels)->erase =
                (struct gpu_erase_task){.patch = patches[i], .out = out};
    }
    size_t bytes = (size_t)view->erasure_count * sizeof(struct stored_erasure);
    if (bytes == 0)
        return;
    uint8_t draws[MAX_ERASURES * sizeof(struct stored_erasure)];
    for (int i = 0; i < view->erasure_count; i++) {
        struct region box = patches[i].box;
        struct stored_erasure stored = {.top = (uint32_t)box.top,
                                        .left = (uint32_t)box.left,
                                        .height = (uint32_t)box.height,
                                        .width = (uint32_t)box.width,
                                        .seed = patches[i].seed};
        memcpy(draws + (size_t)i * sizeof stored, &stored, sizeof stored);
    }
    struct gpu_copy_task task = {.from = batch_add_record(builder, draws, bytes),
                                 .to =
                                     batch_sample_offset(builder) + (uint32_t)view->erasure_offset};
    batch_add_task(builder, LAUNCH_COPY, bytes)->copy = task;
}

static void add_convolutions(struct view_state *state, int index, uint32_t in)
{
    const struct view_constants *constants = &state->builder->constants->view[index];
    for (int i = 0; i < constants->convolution_count; i++) {
        const struct device_convolution *convolution = &constants->convolution[i];
        struct gpu_convolve_task task = {
            .convolution = convolution->record, .in = in, .out = store_target(state, index, i + 1)};
        batch_add_task(state->builder, launch_index_of_convolution(i, convolution->kernel),
                       convolution->blocks * GPU_BLOCK_THREADS)
            ->convolve = task;
        in = task.out.first;
    }
}

void batch_add_view(struct batch_builder *builder, const struct plan *plan, int index,
                    int stages_done, struct gpu_image image)
{
    const struct view_plan *view = &plan->view[index];
    const struct stage *stage = plan->stage + view->first + stages_done;
    const struct stage *end = plan->stage + view->first + view->count;
    bool pass_stores = stage < end && end[-1].kind == STAGE_PASS && !view->has_table &&
                       !view->flips_x && !view->flips_y;
    struct view_state state = {.builder = builder,
                               .launch_index = LAUNCH_TAPS,
                               .stored_size = view->size,
                               .image = image,
                               .channels = image.planes.plane_bytes ? RGB_CHANNELS : 1};
    for (; stage < end - pass_stores; stage++)
        add_stage(&state, stage);
    struct gpu_target out = add_store(&state, view, index, pass_stores ? &stage->pass : NULL);
    add_erasures(builder, &builder->store->view[index], view->erasure, out);
    add_convolutions(&state, index, out.first);
}
