#include "src/gpu/draft.h"

#include "src/plan/fold.h"

#include <string.h>

enum {
    WORD_ROW_BYTES = TILE_LANES * sizeof(uint32_t),
    /* Nearest sums its way to each position, so beyond this length the CPU's one sum is faster. */
    LONGEST_NEAREST = 1 << 16,
    /* Launches go in this order. From GPU_ACROSS on, each pass has a pair. */
    MOST_LAUNCHES = GPU_ACROSS + 2 * (3 * MOST_STEPS + 2),
};

_Static_assert((int)MOST_LAUNCHES <= GPU_MOST_LAUNCHES, "the longest plan fits in an order");
_Static_assert(sizeof(struct gpu_tile) == sizeof(struct tile), "tiles are copied as they are");

struct listed_job {
    int launch;
    struct gpu_job job;
};

/* Places are handed out without a check, and mean nothing until `has_room` has said so. */
static uint32_t take(size_t *used, size_t bytes)
{
    size_t place = ROUND_UP(*used, DRAFT_ALIGNMENT);
    *used = place + bytes;
    return (uint32_t)place;
}

/* The margin covers aligning the jobs, and what a decoder reads, and ignores, after a tile. */
static bool has_room(const struct draft *draft)
{
    size_t upload = draft->used.upload + draft->used.jobs * sizeof(struct gpu_job);
    return upload + TILE_BYTES_AFTER <= draft->upload_capacity &&
           draft->used.scratch <= draft->lane_bytes;
}

static struct gpu_job *add_job(struct draft *draft, int launch, size_t threads)
{
    struct listed_job *listed = (struct listed_job *)draft->jobs.data + draft->used.jobs++;
    *listed = (struct listed_job){launch, {.threads = (uint32_t)threads}};
    return &listed->job;
}

static struct gpu_planes take_planes(size_t *used, struct extent size, int channels)
{
    size_t plane_bytes = (size_t)size.width * (size_t)size.height;
    return (struct gpu_planes){take(used, plane_bytes * (size_t)channels), (uint32_t)size.width,
                               channels == 1 ? 0 : (uint32_t)plane_bytes};
}

static uint32_t tile_bits(const struct tile *tile)
{
    uint32_t bits = 0;
    for (int i = 0; i < TILE_PAIRS; i++)
        bits += (tile->widths[i] & 15u) + (tile->widths[i] >> 4);
    return bits;
}

/* Copies a run's tiles to `tiles`, and adds its words to the stream that starts at `words`. */
static bool copy_run(struct draft *draft, const struct tile_run *run, struct tile *tiles,
                     uint32_t words)
{
    /* A sound pack's tiles are in order, but a checksum does not prove that. */
    const struct tile *first = run->tiles, *last = run->tiles;
    for (const struct tile *tile = run->tiles; tile < run->tiles + run->count; tile++) {
        first = tile->first_bit < first->first_bit ? tile : first;
        last = tile->first_bit >= last->first_bit ? tile : last;
    }
    uint32_t first_word = first->first_bit / 32;
    size_t bytes =
        (size_t)(DIVIDE_UP(last->first_bit + tile_bits(last), 32) - first_word) * WORD_ROW_BYTES;
    size_t place = draft->used.upload;
    draft->used.upload += bytes;
    if (!has_room(draft))
        return false;
    memcpy(draft->upload + place, run->words + (size_t)first_word * TILE_LANES, bytes);
    memcpy(tiles, run->tiles, (size_t)run->count * sizeof *tiles);
    for (int t = 0; t < run->count; t++)
        tiles[t].first_bit += ((uint32_t)((place - words) / WORD_ROW_BYTES) - first_word) * 32;
    return true;
}

static void add_component(struct draft *draft, const struct tiled_crop *crop, int c, uint32_t out)
{
    struct region tiles = crop->tiles[c];
    size_t count = (size_t)tiles.width * (size_t)tiles.height;
    size_t steps_bytes = BLOCK_COEFFICIENTS * sizeof(uint16_t);
    struct gpu_decode_job *job = &add_job(draft, GPU_DECODE, count * TILE_LANES)->decode;
    job->tiles_across = (uint32_t)tiles.width;
    job->out = out;
    job->steps = take(&draft->used.upload, steps_bytes);
    job->tiles = take(&draft->used.upload, count * sizeof(struct tile));
    job->words = take(&draft->used.upload, 0);
    if (!has_room(draft))
        return;
    memcpy(draft->upload + job->steps, tiled_crop_run(crop, c, tiles.top).steps, steps_bytes);
    struct tile *copies = (struct tile *)(draft->upload + job->tiles);
    for (int row = 0; row < tiles.height; row++, copies += tiles.width) {
        struct tile_run run = tiled_crop_run(crop, c, tiles.top + row);
        if (!copy_run(draft, &run, copies, job->words))
            return;
    }
}

static struct extent tiles_extent(struct region tiles)
{
    return (struct extent){tiles.width * TILE_SIDE, tiles.height * TILE_SIDE};
}

/* `image` starts at the region's corner. Conversion starts at the quad that holds it. */
static void add_color(struct draft *draft, const struct tiled_crop *crop, struct gpu_planes image,
                      struct gpu_planes chroma)
{
    struct region region = crop->samples[0], known = crop->samples[1];
    int before = region.left % GPU_QUAD, quads_across = DIVIDE_UP(before + region.width, GPU_QUAD);
    int shift_x = crop->layout.chroma_shift_x, shift_y = crop->layout.chroma_shift_y;
    int chroma_left = crop->tiles[1].left * TILE_SIDE, chroma_top = crop->tiles[1].top * TILE_SIDE;
    image.first -= (uint32_t)before;
    add_job(draft, GPU_COLOR, (size_t)quads_across * (size_t)region.height)->color =
        (struct gpu_color_job){
            .image = image,
            .quads_across = (uint32_t)quads_across,
            .shift_x = shift_x,
            .shift_y = shift_y,
            .chroma = chroma,
            .left = region.left - before - (chroma_left << shift_x),
            .top = region.top - (chroma_top << shift_y),
            .known = {known.left - chroma_left, known.top - chroma_top, known.width, known.height},
        };
}

/* Returns where the crop's region will be, as RGB or grey. */
static struct gpu_planes add_tiles(struct draft *draft, const struct tiled_crop *crop)
{
    int components = crop->layout.components;
    bool subsampled = crop->layout.chroma_shift_x;
    struct gpu_planes chroma = {0};
    struct gpu_planes image =
        take_planes(&draft->used.scratch, tiles_extent(crop->tiles[0]), components);
    if (subsampled)
        chroma = take_planes(&draft->used.scratch, tiles_extent(crop->tiles[1]), 2);
    for (int c = 0; c < components; c++)
        add_component(draft, crop, c,
                      c && subsampled ? chroma.first + (uint32_t)(c - 1) * chroma.plane_bytes
                                      : image.first + (uint32_t)c * image.plane_bytes);
    image.first += (uint32_t)(crop->samples[0].top % TILE_SIDE) * image.stride +
                   (uint32_t)(crop->samples[0].left % TILE_SIDE);
    if (components == RGB_CHANNELS)
        add_color(draft, crop, image, chroma);
    return image;
}

static int copy_pixels(struct draft *draft, struct image_source *source, struct region region,
                       struct gpu_planes image, struct prong_error *err)
{
    if (source->select(source, region, err) < 0)
        return -1;
    struct planes strip;
    for (int top = 0; top < region.height; top += strip.height) {
        if (source->next_strip(source, &strip, err) < 0)
            return -1;
        for (int c = 0; c < source->channels; c++) {
            uint8_t *plane = draft->upload + image.first + (size_t)c * image.plane_bytes;
            for (int y = 0; y < strip.height; y++)
                memcpy(plane + (size_t)(top + y) * image.stride, strip.plane[c] + y * strip.stride,
                       (size_t)region.width);
        }
    }
    return 0;
}

static struct gpu_taps add_taps(struct draft *draft, const struct pass *pass,
                                const struct pass_axis *axis)
{
    bool filters = axis_resizes(axis) && pass->filter != FILTER_NEAREST;
    size_t most_taps = filters ? 2 * (size_t)filter_support(pass->filter, axis_scale(axis)) + 3 : 1;
    size_t outputs = (size_t)axis->length;
    struct gpu_taps taps;
    taps.windows = take(&draft->used.scratch, outputs * sizeof(struct gpu_window));
    taps.weights = take(&draft->used.scratch, outputs * most_taps * sizeof(int32_t));
    add_job(draft, GPU_TAPS, outputs)->taps =
        (struct gpu_taps_job){taps, *axis, pass->filter, pass->padding_mode};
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

/* Returns the job that ends the pass, for the caller to say where and how it stores. */
static struct gpu_down_job *add_pass(struct draft *draft, int index, const struct pass *pass,
                                     struct gpu_planes in, int rows)
{
    uint32_t width = (uint32_t)pass->x.length, height = (uint32_t)pass->y.length;
    struct extent room = {ROUND_UP(pass->x.length, GPU_QUAD), ROUND_UP(rows, GPU_QUAD)};
    struct gpu_planes narrowed =
        take_planes(&draft->used.scratch, room, in.plane_bytes ? RGB_CHANNELS : 1);
    struct gpu_taps across = add_taps(draft, pass, &pass->x),
                    down = add_taps(draft, pass, &pass->y);
    size_t quads = (size_t)room.width / GPU_QUAD;
    add_job(draft, GPU_ACROSS + 2 * index, quads * (size_t)room.height)->across =
        (struct gpu_across_job){in, narrowed, across, width, (uint32_t)rows};

    struct gpu_down_job *job = &add_job(draft, GPU_DOWN + 2 * index, quads * height)->down;
    *job = (struct gpu_down_job){narrowed, down, width, height, .format = {.value_bytes = 1}};
    find_kept(pass, &pass->x, &job->kept.left, &job->kept.width);
    find_kept(pass, &pass->y, &job->kept.top, &job->kept.height);
    memcpy(job->fill, pass->fill, sizeof job->fill);
    return job;
}

static void add_passes(struct draft *draft, const struct plan *plan, struct gpu_planes image)
{
    const struct store *store = draft->store;
    int rows = plan->region.height;
    struct pass last = fold_begin(store->view->size);
    if (plan->view->flips_x)
        fold_flip(&last, false);
    if (plan->view->flips_y)
        fold_flip(&last, true);
    int count =
        plan->stage_count + (!plan->stage_count || plan->view->flips_x || plan->view->flips_y);
    for (int i = 0; i < count; i++) {
        const struct pass *pass = i < plan->stage_count ? &plan->stage[i].pass : &last;
        struct gpu_down_job *job = add_pass(draft, i, pass, image, rows);
        if (i < count - 1) {
            rows = pass->y.length;
            image = take_planes(&draft->used.scratch, (struct extent){pass->x.length, rows},
                                RGB_CHANNELS);
            job->out = image.first;
        } else {
            job->out =
                (uint32_t)(draft->upload_capacity + (size_t)draft->samples * store->sample_bytes);
            job->format = (struct gpu_format){(uint32_t)store->value_bytes,
                                              store->layout == LAYOUT_NHWC, .table = 0};
        }
    }
}

static bool suits_device(const struct plan *plan, const struct store *store)
{
    const struct view_store *view = store->view;
    for (const struct stage *stage = plan->stage; stage < plan->stage + plan->stage_count; stage++)
        if (stage->kind != STAGE_PASS ||
            (stage->pass.filter == FILTER_NEAREST &&
             MAX(stage->pass.x.scaled_length, stage->pass.y.scaled_length) > LONGEST_NEAREST))
            return false;
    return view->bytes == store->sample_bytes && !view->chain && !plan->view->has_table;
}

void draft_begin(struct draft *draft)
{
    const struct store *store = draft->store;
    draft->samples = 0;
    /* The store's table comes first. */
    draft->used = (struct draft_usage){
        .upload = sizeof store->view->table,
        .scratch = draft->upload_capacity + (size_t)draft->most_samples * store->sample_bytes};
}

static int try_to_add(struct draft *draft, struct image_source *source, struct tiled_source *tiled,
                      const struct plan *plan, struct prong_error *err)
{
    if (source != &tiled->source || draft->cut != CUT_BEFORE_DECODE) {
        struct extent size = {plan->region.width, plan->region.height};
        struct gpu_planes image = take_planes(&draft->used.upload, size, source->channels);
        add_passes(draft, plan, image);
        if (!has_room(draft))
            return 0;
        return copy_pixels(draft, source, plan->region, image, err) < 0 ? -1 : 1;
    }
    if (tiled_crop_locate(&tiled->crop, &tiled->record, plan->region, tiled->kernels, err) < 0 ||
        tiled_crop_read(&tiled->crop, tiled->kernels, err) < 0)
        return -1;
    add_passes(draft, plan, add_tiles(draft, &tiled->crop));
    return has_room(draft);
}

int draft_add(struct draft *draft, struct image_source *source, struct tiled_source *tiled,
              const struct plan *plan, struct prong_error *err)
{
    if (draft->samples == draft->most_samples || !suits_device(plan, draft->store))
        return 0;
    /* A decode for each component and the colour, then two tables and two resizes for each pass. */
    size_t most_jobs = RGB_CHANNELS + 1 + 4 * ((size_t)plan->stage_count + 1);
    draft->jobs.size = draft->used.jobs * sizeof(struct listed_job);
    if (buffer_append(&draft->jobs, NULL, most_jobs * sizeof(struct listed_job), err) < 0)
        return -1;
    struct draft_usage before = draft->used;
    int result = try_to_add(draft, source, tiled, plan, err);
    if (result > 0)
        draft->samples++;
    else
        draft->used = before;
    return result;
}

/* Appends the jobs of one launch to the upload. */
static struct gpu_launch gather_launch(struct draft *draft, int index)
{
    int kernel = index < GPU_ACROSS ? index : GPU_ACROSS + (index - GPU_ACROSS) % 2;
    struct gpu_launch launch = {(enum gpu_kernel)kernel, .jobs = (uint32_t)draft->used.upload};
    struct gpu_job *jobs = (struct gpu_job *)(draft->upload + launch.jobs);
    struct listed_job *listed = (struct listed_job *)draft->jobs.data;
    for (size_t i = 0; i < draft->used.jobs; i++) {
        if (listed[i].launch != index)
            continue;
        listed[i].job.first_block = launch.blocks;
        launch.blocks += DIVIDE_UP(listed[i].job.threads, GPU_BLOCK_THREADS);
        jobs[launch.job_count++] = listed[i].job;
    }
    draft->used.upload += launch.job_count * sizeof *jobs;
    return launch;
}

struct gpu_order draft_finish(struct draft *draft, uint8_t *images)
{
    memcpy(draft->upload, draft->store->view->table, sizeof draft->store->view->table);
    take(&draft->used.upload, 0);
    int count = 0;
    size_t gathered = 0;
    for (int index = 0; gathered < draft->used.jobs; index++) {
        struct gpu_launch launch = gather_launch(draft, index);
        gathered += launch.job_count;
        if (launch.job_count)
            draft->launches[count++] = launch;
    }
    return (struct gpu_order){.upload = draft->upload,
                              .upload_bytes = draft->used.upload,
                              .launches = draft->launches,
                              .launch_count = count,
                              .download = images,
                              .download_from = draft->upload_capacity,
                              .download_bytes =
                                  (size_t)draft->samples * draft->store->sample_bytes};
}

void draft_free(struct draft *draft)
{
    buffer_free(&draft->jobs);
}
