/* A view's stages and its store, as a chain of tasks. */
#include "src/gpu/batch_parts.h"

#include <string.h>

/* A block counts this many pixels, unless the image has more than the most parts of that size. */
enum { PART_PIXELS = 8192, MAX_PARTS = 64 };

struct flow {
    struct batch_builder *builder;
    int launch_index; /* of the last task */
    struct gpu_image image;
    /* Each task reads one of these and writes the other. */
    struct {
        uint32_t place;
        size_t bytes;
    } pair[2];
    int turn;
    /* These are still to be applied to `image`, which leaves so many channels. */
    struct gpu_point points[MAX_STEPS + 1];
    int point_count, channels;
};

static struct gpu_task *add_task(struct flow *flow, enum gpu_kernel kernel, size_t threads)
{
    flow->launch_index = launch_index_after(flow->launch_index, kernel);
    return batch_task(flow->builder, flow->launch_index, threads);
}

static uint32_t take_turn(struct flow *flow, size_t bytes)
{
    flow->turn = !flow->turn;
    if (bytes > flow->pair[flow->turn].bytes) {
        flow->pair[flow->turn].place = batch_take(&flow->builder->used.scratch, bytes);
        flow->pair[flow->turn].bytes = bytes;
    }
    return flow->pair[flow->turn].place;
}

static struct extent extent_of(struct gpu_image image)
{
    return (struct extent){(int)image.width, (int)image.height};
}

static size_t quads_of(const struct gpu_target *target)
{
    return (size_t)DIVIDE_UP(target->stride, GPU_QUAD) * target->height;
}

/* Makes room for the next image, which becomes the flow's. */
static struct gpu_target next_image(struct flow *flow, struct extent size)
{
    uint32_t stride = ROUND_UP((uint32_t)size.width, GPU_QUAD), height = (uint32_t)size.height;
    uint32_t channels = (uint32_t)flow->channels;
    uint32_t first = take_turn(flow, (size_t)stride * height * channels);
    flow->image = (struct gpu_image){.planes = {.first = first,
                                                .stride = stride,
                                                .plane_bytes = channels == 1 ? 0 : stride * height},
                                     .width = (uint32_t)size.width,
                                     .height = height};
    return (struct gpu_target){.first = first,
                               .stride = stride,
                               .height = height,
                               .channels = channels,
                               .value_bytes = 1,
                               .takes_quads = true};
}

static void take_points(struct flow *flow, struct gpu_points_task *task)
{
    task->point_count = (uint32_t)flow->point_count;
    task->points = batch_put(flow->builder, flow->points, task->point_count * sizeof *flow->points);
    flow->point_count = 0;
}

static void apply_points(struct flow *flow)
{
    if (flow->point_count == 0)
        return;
    struct gpu_points_task task = {.in = flow->image};
    take_points(flow, &task);
    task.out = next_image(flow, extent_of(task.in));
    add_task(flow, GPU_POINTS, quads_of(&task.out))->points = task;
}

static void add_table(struct flow *flow, uint32_t table, uint32_t step)
{
    flow->points[flow->point_count++] =
        (struct gpu_point){STAGE_TABLE, .table = table, .table_step = step};
}

/* A grey image has no colour to mix. */
static void add_point(struct flow *flow, const struct stage *stage)
{
    if (stage->kind == STAGE_TABLE) {
        add_table(flow, batch_put(flow->builder, stage->table, PIXEL_VALUES), 0);
        return;
    }
    if (stage_traits[stage->kind].op_class == CLASS_MIX && flow->channels == 1)
        return;
    struct gpu_point *point = &flow->points[flow->point_count++];
    *point = (struct gpu_point){.kind = stage->kind};
    if (stage->kind == STAGE_GREY)
        flow->channels = 1;
    else if (stage->kind == STAGE_SATURATION)
        point->factor = stage->factor;
    else if (stage->kind == STAGE_HUE)
        point->hue_shift = stage->hue_shift;
    else
        point->patch = stage->patch;
}

static void add_statistic(struct flow *flow, const struct stage *stage)
{
    struct batch_builder *builder = flow->builder;
    size_t channels = stage->kind == STAGE_CONTRAST ? 1 : (size_t)flow->channels;
    size_t pixels = (size_t)flow->image.width * flow->image.height;
    size_t parts = CLAMP(pixels / PART_PIXELS, 1, MAX_PARTS);
    struct gpu_statistic_task task = {.in = flow->image,
                                      .kind = stage->kind,
                                      .factor = stage->factor,
                                      .channels = (uint32_t)channels,
                                      .parts = (uint32_t)parts};
    task.counts =
        batch_take(&builder->used.scratch, parts * channels * PIXEL_VALUES * sizeof(uint32_t));
    task.tables = batch_take(&builder->used.scratch, channels * PIXEL_VALUES);
    task.after = batch_put(builder, stage->table, PIXEL_VALUES);
    add_task(flow, GPU_COUNT, parts * GPU_BLOCK_THREADS)->statistic = task;
    add_task(flow, GPU_TABLES, channels * GPU_BLOCK_THREADS)->statistic = task;
    flow->image = crop_image(flow->image, stage->keep);
    add_table(flow, task.tables, channels == 1 ? 0 : PIXEL_VALUES);
}

static struct gpu_stencil_task next_stencil(struct flow *flow, struct region keep)
{
    struct gpu_stencil_task task = {.in = flow->image, .keep = keep};
    task.out = next_image(flow, (struct extent){keep.width, keep.height});
    return task;
}

static void add_sharpness(struct flow *flow, const struct stage *stage)
{
    struct gpu_stencil_task task = next_stencil(flow, stage->keep);
    task.factor = stage->factor;
    add_task(flow, GPU_SHARPEN, quads_of(&task.out))->stencil = task;
}

static void add_gaussian(struct flow *flow, const struct stage *stage)
{
    struct gpu_stencil_task task = next_stencil(flow, stage->keep);
    size_t tiles = (size_t)DIVIDE_UP(stage->keep.width, GPU_GAUSSIAN_TILE_WIDTH) *
                   (size_t)DIVIDE_UP(stage->keep.height, GPU_GAUSSIAN_TILE_HEIGHT);
    task.gaussian = batch_put(flow->builder, &stage->gaussian, sizeof stage->gaussian);
    add_task(flow, GPU_GAUSSIAN, tiles * task.out.channels * GPU_BLOCK_THREADS)->stencil = task;
}

/* The last pass on each axis drops that axis's margins. */
static void add_box_blur(struct flow *flow, const struct stage *stage)
{
    for (int pass = 1; pass <= 2 * BOX_PASSES; pass++) {
        struct region keep = {0, 0, (int)flow->image.width, (int)flow->image.height};
        if (pass == BOX_PASSES)
            keep = (struct region){stage->keep.left, 0, stage->keep.width, keep.height};
        if (pass == 2 * BOX_PASSES)
            keep = (struct region){0, stage->keep.top, keep.width, stage->keep.height};
        struct gpu_stencil_task task = next_stencil(flow, keep);
        task.box = stage->box_blur;
        task.goes_down = pass > BOX_PASSES;
        add_task(flow, GPU_BOX, quads_of(&task.out))->stencil = task;
    }
}

static void add_warp(struct flow *flow, const struct warp *warp)
{
    struct gpu_warp_task task = {.in = flow->image.planes,
                                 .warp = batch_put(flow->builder, warp, sizeof *warp)};
    task.out = next_image(flow, (struct extent){warp->out.width, warp->out.height});
    add_task(flow, GPU_WARP, quads_of(&task.out))->warp = task;
}

static struct gpu_taps add_taps(struct batch_builder *builder, const struct pass *pass,
                                const struct pass_axis *axis)
{
    bool filters = axis_resizes(axis) && pass->filter != FILTER_NEAREST;
    size_t max_taps = filters ? 2 * (size_t)filter_support(pass->filter, axis_scale(axis)) + 3 : 1;
    size_t outputs = (size_t)axis->length;
    struct gpu_taps taps;
    taps.windows = batch_take(&builder->used.scratch, outputs * sizeof(struct gpu_window));
    taps.weights = batch_take(&builder->used.scratch, outputs * max_taps * sizeof(int32_t));
    batch_task(builder, LAUNCH_TAPS, outputs)->taps = (struct gpu_taps_task){
        .taps = taps, .axis = *axis, .filter = pass->filter, .padding_mode = pass->padding_mode};
    return taps;
}

/* Finds the outputs that are not constant padding. */
static void find_kept(const struct pass *pass, const struct pass_axis *axis, int *start,
                      int *length)
{
    int first = 0, end = axis->length;
    while (pass->padding_mode == PADDING_CONSTANT && first < end && axis_is_padding(axis, first))
        first++;
    while (pass->padding_mode == PADDING_CONSTANT && first < end && axis_is_padding(axis, end - 1))
        end--;
    *start = first;
    *length = end - first;
}

/* Returns the task that ends the pass, for the caller to say where and how it stores. */
static struct gpu_down_task *add_pass(struct flow *flow, const struct pass *pass)
{
    struct gpu_planes in = flow->image.planes;
    uint32_t width = (uint32_t)pass->x.length, rows = flow->image.height;
    uint32_t stride = ROUND_UP(width, GPU_QUAD), quads = stride / GPU_QUAD;
    size_t plane_bytes = (size_t)stride * ROUND_UP(rows, GPU_QUAD);
    struct gpu_planes narrowed = {
        .first = take_turn(flow, plane_bytes * (in.plane_bytes ? RGB_CHANNELS : 1)),
        .stride = stride,
        .plane_bytes = in.plane_bytes ? (uint32_t)plane_bytes : 0};
    struct gpu_taps across = add_taps(flow->builder, pass, &pass->x);
    struct gpu_taps down = add_taps(flow->builder, pass, &pass->y);
    add_task(flow, GPU_ACROSS, plane_bytes / GPU_QUAD)->across = (struct gpu_across_task){
        .in = in, .out = narrowed, .taps = across, .width = width, .rows = rows};

    struct gpu_down_task *task = &add_task(flow, GPU_DOWN, (size_t)quads * pass->y.length)->down;
    *task = (struct gpu_down_task){.in = narrowed, .taps = down};
    find_kept(pass, &pass->x, &task->kept.left, &task->kept.width);
    find_kept(pass, &pass->y, &task->kept.top, &task->kept.height);
    memcpy(task->fill, pass->fill, sizeof task->fill);
    return task;
}

static void add_stage(struct flow *flow, const struct stage *stage)
{
    if (!(stage_traits[stage->kind].op_class & (CLASS_TABLE | CLASS_MIX | CLASS_PAINT)))
        apply_points(flow);
    if (stage_adds_color(stage))
        flow->channels = RGB_CHANNELS;
    struct gpu_down_task *down;
    switch (stage->kind) {
    case STAGE_PASS:
        down = add_pass(flow, &stage->pass);
        down->out = next_image(flow, (struct extent){stage->pass.x.length, stage->pass.y.length});
        break;
    case STAGE_WARP:
        add_warp(flow, &stage->warp);
        break;
    case STAGE_TABLE:
    case STAGE_GREY:
    case STAGE_SATURATION:
    case STAGE_HUE:
    case STAGE_NOISE:
    case STAGE_ERASE:
        add_point(flow, stage);
        break;
    case STAGE_SHARPNESS:
        add_sharpness(flow, stage);
        break;
    case STAGE_GAUSSIAN:
        add_gaussian(flow, stage);
        break;
    case STAGE_BOX_BLUR:
        add_box_blur(flow, stage);
        break;
    case STAGE_CONTRAST:
    case STAGE_AUTOCONTRAST:
    case STAGE_EQUALIZE:
        add_statistic(flow, stage);
        break;
    case STAGE_KIND_COUNT:
        break;
    }
}

static struct gpu_target dense_target(uint32_t first, struct extent size, int channels,
                                      enum dtype dtype, enum layout layout)
{
    size_t bytes = dtype_bytes[dtype];
    return (struct gpu_target){.first = first,
                               .stride = (uint32_t)size.width,
                               .height = (uint32_t)size.height,
                               .channels = (uint32_t)channels,
                               .value_bytes = (uint8_t)bytes,
                               .is_bfloat16 = dtype == DTYPE_BFLOAT16,
                               .is_interleaved = layout == LAYOUT_NHWC && channels > 1,
                               .takes_quads =
                                   size.width % GPU_QUAD == 0 && first % (GPU_QUAD * bytes) == 0};
}

/* Where the input of a view's convolution goes, or after the last of them its result. */
static struct gpu_target store_target(struct flow *flow, int index, int convolution)
{
    const struct batch_builder *builder = flow->builder;
    const struct store *store = builder->store;
    const struct view_store *view = &store->view[index];
    const struct view_constants *constants = &builder->constants->view[index];
    if (convolution == constants->convolution_count)
        return dense_target(batch_sample_place(builder) + (uint32_t)view->offset, view->size,
                            view->channels, store->dtype, store->layout);
    const struct placed_convolution *next = &constants->convolution[convolution];
    size_t values = (size_t)next->in.width * (size_t)next->in.height * (size_t)next->in_channels;
    return dense_target(take_turn(flow, values * sizeof(float)), next->in, next->in_channels,
                        DTYPE_FLOAT32, LAYOUT_NCHW);
}

/* Stores the pixels, by the end of `last` if that is not NULL. Returns where they went. */
static struct gpu_target add_store(struct flow *flow, const struct view_plan *view, int index,
                                   const struct pass *last)
{
    if (last)
        apply_points(flow);
    struct gpu_down_task *down = last ? add_pass(flow, last) : NULL;
    struct gpu_target out = store_target(flow, index, 0);
    out.table = flow->builder->constants->view[index].table;
    if (down)
        return down->out = out;
    if (view->has_table)
        add_table(flow, batch_put(flow->builder, view->table, PIXEL_VALUES), 0);
    struct gpu_points_task task = {
        .in = flow->image, .flips_x = view->flips_x, .flips_y = view->flips_y, .out = out};
    take_points(flow, &task);
    batch_task(flow->builder, LAUNCH_STORE, quads_of(&out))->points = task;
    return out;
}

static void add_erasures(struct batch_builder *builder, const struct view_store *view,
                         const struct patch *patches, struct gpu_target out)
{
    for (int i = 0; view->chain && i < view->chain->erasure_count; i++) {
        size_t pixels = (size_t)patches[i].box.width * (size_t)patches[i].box.height;
        if (pixels)
            batch_task(builder, LAUNCH_ERASE + i, pixels)->erase =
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
    struct gpu_copy_task task = {.from = batch_put(builder, draws, bytes),
                                 .to =
                                     batch_sample_place(builder) + (uint32_t)view->erasure_offset};
    batch_task(builder, LAUNCH_COPY, bytes)->copy = task;
}

static void add_convolutions(struct flow *flow, int index, uint32_t in)
{
    const struct view_constants *constants = &flow->builder->constants->view[index];
    for (int i = 0; i < constants->convolution_count; i++) {
        const struct placed_convolution *placed = &constants->convolution[i];
        struct gpu_convolve_task task = {
            .convolution = placed->record, .in = in, .out = store_target(flow, index, i + 1)};
        batch_task(flow->builder, launch_index_of_convolution(i, placed->kernel),
                   placed->blocks * GPU_BLOCK_THREADS)
            ->convolve = task;
        in = task.out.first;
    }
}

void batch_view(struct batch_builder *builder, const struct plan *plan, int index, int stages_done,
                struct gpu_image image)
{
    const struct view_plan *view = &plan->view[index];
    const struct stage *stage = plan->stage + view->first + stages_done;
    const struct stage *end = plan->stage + view->first + view->count;
    bool pass_stores = stage < end && end[-1].kind == STAGE_PASS && !view->has_table &&
                       !view->flips_x && !view->flips_y;
    struct flow flow = {.builder = builder,
                        .launch_index = LAUNCH_TAPS,
                        .image = image,
                        .channels = image.planes.plane_bytes ? RGB_CHANNELS : 1};
    for (; stage < end - pass_stores; stage++)
        add_stage(&flow, stage);
    struct gpu_target out = add_store(&flow, view, index, pass_stores ? &stage->pass : NULL);
    add_erasures(builder, &builder->store->view[index], view->erasure, out);
    add_convolutions(&flow, index, out.first);
}
