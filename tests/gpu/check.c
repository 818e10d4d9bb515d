/* Compares every kernel of a back end with the plain C kernels, byte for byte, on generated images.
 * It needs no library, so that it builds wherever a GPU is.
 *
 * usage: gpu_check gpu|emulated [BATCHES] */
#include "io/pack/tiled_encode.h"
#include "src/gpu/accelerator.h"
#include "src/gpu/program.h"
#include "src/render/render.h"
#include "tests/gpu/check_arrays.h"
#include "tests/gpu/random_recipe.h"
#include "tests/gpu/temporary_pack.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { BATCH_SAMPLES = 9, MAX_SIDE = 200, MAX_BLOCKS = MAX_SIDE / BLOCK_SIDE, GUARD = 0xA5 };
enum { MAX_ATTEMPTS = 200, DEFAULT_BATCHES = 32, MARGIN = 64 };

#define BIT(number) (1U << (number))
#define RAW RECORD_RAW_GREY, RECORD_RAW_RGB
#define TILED RECORD_TILED_GREY, RECORD_TILED_420
#define ANY_RECORD RECORD_RAW_GREY, RECORD_TILED_420

/* Each trial adds a kernel or a path to those before it, so the first to fail locates the fault. */
static const struct trial {
    const char *name;
    enum record_kind first_kind, last_kind;
    enum { CROP, RESIZE, CHAIN, RECIPE } kind;
    bool any_store, tight_memory;
    unsigned features; /* of a RECIPE */
    bool any_plan;     /* unfused ones too, and every cut */
    unsigned inputs;   /* a bit for each `enum batch_input` of a pack that the trial is about */
    bool damages;
} trials[] = {
    {"crop of decoded pixels", RAW, CROP},
    {"taps and resize", RAW, RESIZE},
    {"pad, flip and chains of passes", RAW, CHAIN},
    {"normalise, cast and layout", RAW, CROP, true},
    {"unpack and IDCT", RECORD_TILED_GREY, RECORD_TILED_GREY, CROP},
    {"colour", RECORD_TILED_444, RECORD_TILED_444, CROP},
    {"upsampling", RECORD_TILED_422, RECORD_TILED_420, CROP},
    {"all geometry in one batch", ANY_RECORD, CHAIN, true},
    {"tables, mixes, noise and erasing", RAW, RECIPE, .features = HAS_POINTS},
    {"warps", RAW, RECIPE, .features = HAS_WARPS},
    {"stencils", RAW, RECIPE, .features = HAS_STENCILS},
    {"statistics", RAW, RECIPE, .features = HAS_STATISTICS},
    {"one channel, and stored erasing", RAW, RECIPE, true, .features = HAS_ERASING},
    {"convolutions", RAW, RECIPE, true, .features = HAS_CONVOLUTIONS},
    {"views with convolutions", RAW, RECIPE, true,
     .features = HAS_VIEWS | HAS_ERASING | HAS_CONVOLUTIONS},
    {"views, cuts and unfused plans", ANY_RECORD, RECIPE, true, false,
     HAS_STAGES | HAS_ERASING | HAS_VIEWS, true},
    {"streams that overflow", ANY_RECORD, RECIPE, true, true, HAS_STAGES | HAS_ERASING, true},
    {"a pack in the device's memory", TILED, CROP, .inputs = BIT(INPUT_RESIDENT)},
    {"a pack streamed from its files", TILED, CROP, .inputs = BIT(INPUT_STREAMED)},
    {"resident, streamed and copied", TILED, CHAIN, true,
     .inputs = BIT(INPUT_RESIDENT) | BIT(INPUT_STREAMED) | BIT(INPUT_COPIED_TILES)},
    {"damage to a resident pack", TILED, CROP, .inputs = BIT(INPUT_RESIDENT), .damages = true},
    {"damage to a streamed pack", TILED, CROP, .inputs = BIT(INPUT_STREAMED), .damages = true},
};

struct fixture {
    struct gpu_device_list found;
    struct kernels plain;
    struct renderer renderer;
    struct text_recipe recipe; /* only its store, unless the trial has recipes */
    char words[MAX_RECIPE_TEXT];
    bool fuses;
    struct accelerator *accelerator;
    /* NULL for batches that are downloaded. Otherwise device memory as a trainer would give it,
     * with the samples at `skipped` bytes, and a margin after them. */
    uint8_t *tensor;
    size_t tensor_bytes, skipped;

    struct buffer image;
    struct planes pixels;
    struct record record;
    struct memory_source memory;
    struct tiled_source tiled;
    struct plan plan;

    struct temporary_pack pack;
    uint64_t sample_states[BATCH_SAMPLES]; /* of `rng`, before each of its samples */
    bool is_all_resident;
    bool streams_nothing; /* the driver or the file system has refused */

    struct buffer expected; /* of the samples in the batch */
    long compared, refused, damaged;
    unsigned inputs_run;              /* in this trial */
    unsigned kernels_run, stages_run; /* a bit for each, over all trials */
};

static struct rng rng;

static int between(int min, int max)
{
    return rng_int(&rng, min, max);
}

/* Often tiny, so that opposite edges are close together. */
static struct extent random_extent(int max)
{
    int width = between(1, between(0, 3) ? max : 5);
    return (struct extent){width, between(1, between(0, 3) ? max : 5)};
}

/* The context is the widest coefficient in bits. Higher frequencies get fewer, and often none. */
static const int16_t *random_block_row(void *context, int component, int row)
{
    static int16_t rows[TILE_SIDE / BLOCK_SIDE][MAX_BLOCKS * BLOCK_COEFFICIENTS];
    (void)component;
    int16_t *values = rows[row % COUNT_OF(rows)];
    int widest = *(const int *)context;
    for (int i = 0; i < MAX_BLOCKS * BLOCK_COEFFICIENTS; i++) {
        int frequency = i % BLOCK_SIDE + i / BLOCK_SIDE % BLOCK_SIDE;
        int width = widest >= TILE_MAX_WIDTH ? TILE_MAX_WIDTH : widest - frequency;
        int half = 1 << CLAMP(width, 0, TILE_MAX_WIDTH) >> 1;
        values[i] = (int16_t)(half ? between(-half, half - 1) : 0);
    }
    return values;
}

static int make_image(struct fixture *fixture, enum record_kind kind, struct extent size,
                      struct prong_error *err)
{
    fixture->record = (struct record){.entry.kind = kind};
    if (kind < RECORD_TILED_GREY) {
        int channels = kind == RECORD_RAW_GREY ? 1 : RGB_CHANNELS;
        if (planes_allocate(&fixture->pixels, &fixture->image, size, channels, err) < 0)
            return -1;
        bool extreme = between(0, 2) == 0; /* bicubic overshoots on these */
        for (ptrdiff_t i = 0; i < fixture->pixels.stride * size.height * channels; i++)
            fixture->image.data[i] = (uint8_t)(extreme ? 255 * between(0, 1) : between(0, 255));
        return 0;
    }
    int widest = between(0, 5) ? between(0, 9) : TILE_MAX_WIDTH;
    uint16_t quant[RGB_CHANNELS][BLOCK_COEFFICIENTS];
    for (int i = 0; i < RGB_CHANNELS * BLOCK_COEFFICIENTS; i++)
        quant[i % RGB_CHANNELS][i / RGB_CHANNELS] =
            (uint16_t)between(1, widest == TILE_MAX_WIDTH ? UINT16_MAX : 6);
    struct coefficients image = {.kind = kind,
                                 .size = size,
                                 .quant = {quant[0], quant[1], quant[2]},
                                 .block_row = random_block_row,
                                 .context = &widest};
    int encoded =
        tiled_encode(&image, &fixture->plain, &fixture->image, &fixture->record.entry, err);
    fixture->record.path = "a generated record";
    fixture->record.memory = fixture->image.data;
    return encoded == 0 ? fail_with(err, "a generated coefficient is too wide") : MIN(encoded, 0);
}

static struct image_source *open_image(struct fixture *fixture)
{
    return fixture->record.entry.kind < RECORD_TILED_GREY
               ? memory_source_open(&fixture->memory, fixture->pixels)
               : tiled_source_open(&fixture->tiled, &fixture->record, &fixture->plain);
}

static void add_crop(struct steps *steps, struct extent size)
{
    struct region region = {between(0, steps->size.width - size.width), 0, size.width, size.height};
    region.top = between(0, steps->size.height - size.height);
    steps_add(steps, (struct step){.kind = STEP_CROP, .size = size, .region = region});
}

static void add_resize(struct steps *steps, struct extent size)
{
    steps_add(steps, (struct step){.kind = STEP_RESIZE,
                                   .size = size,
                                   .filter = (enum filter)between(FILTER_NEAREST, FILTER_LANCZOS)});
}

/* Pads, and keeps a window of `size` that may show any part of the padding. */
static void add_pad(struct steps *steps, struct extent size)
{
    struct step step = {.kind = STEP_CROP, .size = size, .region = {0, 0, size.width, size.height}};
    step.region.left = between(-size.width, steps->size.width);
    step.region.top = between(-size.height, steps->size.height) / 2;
    step.padding_mode = (enum padding_mode)between(PADDING_CONSTANT, PADDING_SYMMETRIC);
    for (int c = 0; c < RGB_CHANNELS; c++)
        step.fill[c] = (uint8_t)between(0, 255);
    steps_add(steps, step);
}

static void add_chain(struct steps *steps, struct extent size)
{
    for (int left = between(1, 6); left > 0; left--) {
        struct extent next = left == 1 ? size : random_extent(MAX_SIDE / 2);
        if (between(0, 1))
            add_resize(steps, next);
        else
            add_pad(steps, next);
        if (between(0, 1))
            steps_add(steps, (struct step){.kind = between(0, 1) ? STEP_HORIZONTAL_FLIP
                                                                 : STEP_VERTICAL_FLIP});
    }
}

/* Retries, because a blur or a warp may not suit the random size of the image. */
static int plan_recipe(struct fixture *fixture, struct extent *size, struct prong_error *err)
{
    for (int attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
        struct sample_key key = {.position = between(0, 1 << 30)};
        *size = random_extent(MAX_SIDE);
        if (text_recipe_plan(&fixture->recipe, key, *size, fixture->fuses, &fixture->plan, err) ==
            0)
            return 0;
    }
    return -1;
}

static struct extent plan_steps(struct fixture *fixture, const struct trial *trial)
{
    struct extent out = fixture->recipe.store.view->size, size = random_extent(MAX_SIDE);
    if (trial->kind == CROP)
        size = (struct extent){MAX(size.width, out.width), MAX(size.height, out.height)};
    struct steps steps = {.size = size};
    if (trial->kind == CROP)
        add_crop(&steps, out);
    else if (trial->kind == RESIZE)
        add_resize(&steps, out);
    else
        add_chain(&steps, out);
    plan_compile(&fixture->plan, size, &steps);
    return size;
}

static int make_sample(struct fixture *fixture, const struct trial *trial, struct prong_error *err)
{
    struct extent size;
    if (trial->kind != RECIPE)
        size = plan_steps(fixture, trial);
    else if (plan_recipe(fixture, &size, err) < 0)
        return -1;
    return make_image(fixture, (enum record_kind)between(trial->first_kind, trial->last_kind), size,
                      err);
}

static void begin_batch(struct fixture *fixture)
{
    batch_begin(&fixture->accelerator->contexts->streams->builder,
                fixture->tensor ? fixture->tensor + fixture->skipped : NULL);
}

static int run_commands(struct fixture *fixture, struct gpu_command_list *commands,
                        struct prong_error *err)
{
    const struct gpu_backend *backend = fixture->accelerator->backend;
    struct gpu_stream *stream = fixture->accelerator->contexts->streams->stream;
    struct gpu_seconds seconds = {0};
    commands->times_stages = between(0, 1);
    return backend->submit(stream, commands, err) < 0 ? -1 : backend->finish(stream, &seconds, err);
}

/* Leaves a copy of the whole tensor in `pinned`. */
static int run_in_tensor(struct fixture *fixture, struct gpu_command_list *commands,
                         uint8_t *pinned, struct prong_error *err)
{
    struct accelerator *accelerator = fixture->accelerator;
    struct gpu_stream *stream = accelerator->contexts->streams->stream;
    size_t bytes = fixture->tensor_bytes, end = fixture->skipped + fixture->expected.size;
    struct gpu_copy up = {.to = fixture->tensor, .from = pinned, .bytes = bytes, .is_upload = true};
    struct gpu_copy down = {.to = pinned, .from = fixture->tensor, .bytes = bytes};
    memset(pinned, GUARD, bytes);
    commands->after = up.after = destinations_take_fence(&accelerator->destinations, fixture,
                                                         commands->destination, NULL, err);
    if (!up.after || accelerator->backend->copy(stream, &up, err) < 0 ||
        run_commands(fixture, commands, err) < 0 ||
        accelerator->backend->copy(stream, &down, err) < 0)
        return -1;
    destinations_release_fence(&accelerator->destinations, fixture);
    for (size_t i = 0; i < bytes; i++)
        if ((i < fixture->skipped || i >= end) && pinned[i] != GUARD)
            return fail_with(err, "byte %zu of the tensor is written, outside %zu to %zu", i,
                             fixture->skipped, end);
    return 0;
}

/* Runs the batch, and begins another. */
static int compare_batch(struct fixture *fixture, struct prong_error *err)
{
    struct context_stream *stream = fixture->accelerator->contexts->streams;
    uint8_t *images = fixture->accelerator->contexts->downloads[0];
    size_t sample_bytes = fixture->recipe.store.sample_bytes;
    if (stream->builder.samples == 0)
        return 0;
    memset(images, GUARD, fixture->expected.size);
    struct gpu_command_list commands =
        batch_finish(&stream->builder, fixture->tensor ? NULL : images);
    if ((fixture->tensor ? run_in_tensor(fixture, &commands, images, err)
                         : run_commands(fixture, &commands, err)) < 0)
        return -1;
    images += fixture->tensor ? fixture->skipped : 0;
    for (size_t i = 0; i < fixture->expected.size; i++)
        if (images[i] != fixture->expected.data[i])
            return fail_with(
                err, "byte %zu of sample %zu (%d x %d, %s, %s) is %d, not %d", i % sample_bytes,
                i / sample_bytes, fixture->recipe.store.view->size.width,
                fixture->recipe.store.view->size.height, dtype_names[fixture->recipe.store.dtype],
                layout_names[fixture->recipe.store.layout], images[i], fixture->expected.data[i]);
    unsigned launched = 0;
    for (int i = 0; i < commands.launch_count; i++)
        launched |= BIT(commands.launches[i].kernel);
    if (launched != batch_kernels(&stream->builder))
        return fail_with(err, "the batch launches other kernels than it says");
    fixture->kernels_run |= launched;
    fixture->compared += stream->builder.samples;
    fixture->expected.size = 0;
    begin_batch(fixture);
    return 0;
}

static int add_sample(struct fixture *fixture, struct prong_error *err)
{
    struct batch_builder *builder = &fixture->accelerator->contexts->streams->builder;
    struct image_source *source = open_image(fixture);
    int added = batch_add(builder, source, &fixture->tiled, &fixture->plan, err);
    if (added == 0) {
        fixture->refused += builder->samples < builder->max_samples;
        if (compare_batch(fixture, err) < 0)
            return -1;
        added = batch_add(builder, source, &fixture->tiled, &fixture->plan, err);
    }
    if (added <= 0)
        return added;
    fixture->inputs_run |= BIT(builder->last_input);
    if (fixture->is_all_resident && builder->last_input != INPUT_RESIDENT)
        return fail_with(err, "record %lld is not resident", (long long)fixture->record.id);
    for (int i = 0; i < fixture->plan.stage_count; i++)
        fixture->stages_run |= BIT(fixture->plan.stage[i].kind);
    size_t offset = fixture->expected.size;
    if (buffer_append(&fixture->expected, NULL, fixture->recipe.store.sample_bytes, err) < 0)
        return -1;
    return render_sample(&fixture->renderer, open_image(fixture), &fixture->plan,
                         &fixture->recipe.store, fixture->expected.data + offset, err);
}

static int make_recipe(struct fixture *fixture, const struct trial *trial, enum dtype dtype,
                       enum layout layout, struct prong_error *err)
{
    if (trial->features & HAS_CONVOLUTIONS && dtype == DTYPE_UINT8)
        dtype = DTYPE_FLOAT32;
    for (int attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
        struct extent size;
        text_recipe_free(&fixture->recipe);
        random_recipe(fixture->words, &rng, trial->features);
        if (text_recipe_read(&fixture->recipe, fixture->words, dtype, layout, err) == 0 &&
            plan_recipe(fixture, &size, err) == 0)
            return 0;
    }
    return -1;
}

/* The batch's number picks the store, so that sixteen batches cover them all, with widths that are
 * whole quads and widths that are not. */
static int make_store(struct fixture *fixture, const struct trial *trial, int number,
                      struct prong_error *err)
{
    int format = trial->any_store ? number / 2 : 0;
    enum dtype dtype = (enum dtype)(format % DTYPE_COUNT);
    enum layout layout = (enum layout)(format / DTYPE_COUNT % 2);
    /* Random recipes need not overflow, so the first is one that does. */
    if (trial->tight_memory && number == 0) {
        text_recipe_free(&fixture->recipe);
        snprintf(fixture->words, sizeof fixture->words,
                 "resize size=150,150 equalize center_crop size=9");
        return text_recipe_read(&fixture->recipe, fixture->words, dtype, layout, err);
    }
    if (trial->kind == RECIPE)
        return make_recipe(fixture, trial, dtype, layout, err);
    struct extent size = random_extent(MAX_SIDE / 2);
    size.width = ROUND_UP(size.width, GPU_QUAD) - (number % 2 ? between(1, 3) : 0);
    store_prepare_plain(&fixture->recipe.store, size, dtype, layout);
    return 0;
}

/* Of 32 batches, each store gets one that is downloaded and one in a tensor. The context's download
 * buffers are adjacent, and together have room for the margins. */
static int make_tensor(struct fixture *fixture, int number, struct prong_error *err)
{
    struct accelerator *accelerator = fixture->accelerator;
    fixture->tensor = NULL;
    if ((number + number / 2 + number / 16) % 2 == 0)
        return 0;
    fixture->skipped = MARGIN + (size_t)(number % 5) * fixture->recipe.store.value_bytes;
    fixture->tensor_bytes =
        fixture->skipped + (size_t)accelerator->batch_samples * accelerator->sample_bytes + MARGIN;
    memset(accelerator->contexts->downloads[0], GUARD, fixture->tensor_bytes);
    fixture->tensor = accelerator->backend->constants_create(
        accelerator->number, accelerator->contexts->downloads[0], fixture->tensor_bytes, err);
    return fixture->tensor ? 0 : -1;
}

/* Flips a bit of any row, or else moves a row's tiles out of it and makes the checksums fit. */
static void damage_record(struct fixture *fixture, bool keeps_checksums)
{
    struct pack_entry *entry = &fixture->record.entry;
    struct tiled_layout layout =
        tiled_layout_of(entry->kind, (struct extent){(int)entry->width, (int)entry->height});
    const struct tiled_component *component = &layout.component[between(0, layout.components - 1)];
    struct tile_row *row = (struct tile_row *)(fixture->image.data + layout.rows_offset) +
                           component->first_row + between(0, component->tile_rows - 1);
    uint8_t *bytes = fixture->image.data + row->offset;
    if (!keeps_checksums) {
        bytes[between(0, (int)row->size - 1)] ^= (uint8_t)BIT(between(0, 7));
        return;
    }
    for (int t = 0; t < component->tiles_across; t++)
        ((struct tile *)bytes)[t].first_bit = (uint32_t)between(TILE_MAX_LANE_BITS / 2, INT32_MAX);
    row->checksum = fixture->plain.hash(bytes, row->size);
    entry->checksum = fixture->plain.hash(fixture->image.data, layout.head_bytes);
}

/* Of a pack that takes all three ways, two records are resident, and the last part is copied. */
static struct pack_limits limits_of(const struct fixture *fixture, const struct trial *trial)
{
    if (!(trial->inputs & BIT(INPUT_COPIED_TILES)))
        return (struct pack_limits){.resident = trial->inputs & BIT(INPUT_RESIDENT) ? INT32_MAX : 0,
                                    .pinned = INT32_MAX};
    struct pack_limits limits = {.pinned = 4 * (int64_t)getpagesize()};
    for (int id = 0; id < 2 * TEMPORARY_PART_SAMPLES; id++)
        *(id < 2 ? &limits.resident : &limits.pinned) += fixture->pack.entries[id].size;
    return limits;
}

/* Makes a record so large that the first part is not uploaded or registered in one step. */
static int pad_record(struct fixture *fixture, struct prong_error *err)
{
    enum { PADDED_BYTES = 7 << 20 };
    fixture->image.size = fixture->record.entry.size;
    fixture->record.entry.size = PADDED_BYTES;
    return buffer_append(&fixture->image, NULL, PADDED_BYTES - fixture->image.size, err);
}

static int make_pack(struct fixture *fixture, const struct trial *trial, int samples, int number,
                     struct prong_error *err)
{
    if (temporary_pack_begin(&fixture->pack, samples, err) < 0)
        return -1;
    for (int i = 0; i < samples; i++) {
        fixture->sample_states[i] = rng.state;
        if (make_sample(fixture, trial, err) < 0)
            return -1;
        if (trial->damages)
            damage_record(fixture, number % 2);
        if (number == 1 && i < TEMPORARY_PART_SAMPLES && pad_record(fixture, err) < 0)
            return -1;
        if (temporary_pack_add(&fixture->pack, fixture->record.entry, fixture->image.data, err) < 0)
            return -1;
    }
    struct accelerator *accelerator = fixture->accelerator;
    accelerator->config.pack_limits = limits_of(fixture, trial);
    accelerator_use_pack(accelerator, fixture->pack.pack, NULL);
    device_pack_wait(accelerator->pack);
    fixture->streams_nothing |=
        trial->inputs == BIT(INPUT_STREAMED) && !device_pack_usage(accelerator->pack).pinned_bytes;
    return 0;
}

/* Draws the plan of one of the pack's samples again. */
static int take_from_pack(struct fixture *fixture, const struct trial *trial, int id,
                          struct prong_error *err)
{
    rng.state = fixture->sample_states[id];
    plan_steps(fixture, trial);
    return pack_record(fixture->pack.pack, id, &fixture->record, err);
}

/* The device must refuse a sample if the CPU does, and otherwise give the CPU's bytes. */
static int compare_damaged(struct fixture *fixture, const struct trial *trial,
                           struct prong_error *err)
{
    struct batch_builder *builder = &fixture->accelerator->contexts->streams->builder;
    struct prong_error why;
    if (take_from_pack(fixture, trial, 0, err) < 0 ||
        buffer_reserve(&fixture->expected, fixture->recipe.store.sample_bytes, err) < 0)
        return -1;
    if (render_sample(&fixture->renderer, open_image(fixture), &fixture->plan,
                      &fixture->recipe.store, fixture->expected.data, &why) == 0)
        return add_sample(fixture, err) < 0 ? -1 : compare_batch(fixture, err);
    if (batch_add(builder, open_image(fixture), &fixture->tiled, &fixture->plan, err) < 0) {
        fixture->damaged += trial->inputs == BIT(INPUT_RESIDENT);
        return strcmp(err->text, why.text) == 0 ? 0 : -1;
    }
    struct gpu_command_list commands = batch_finish(builder, NULL);
    if (run_commands(fixture, &commands, err) == 0)
        return fail_with(err, "the device accepts what the CPU refuses: %.500s", why.text);
    fixture->damaged++;
    return strstr(err->text, "fail their checks") ? 0 : -1;
}

static int compare_samples(struct fixture *fixture, const struct trial *trial, int samples,
                           struct prong_error *err)
{
    for (int i = 0; i < samples; i++)
        if ((trial->inputs ? take_from_pack(fixture, trial, i, err)
                           : make_sample(fixture, trial, err)) < 0 ||
            add_sample(fixture, err) < 0)
            return -1;
    return compare_batch(fixture, err);
}

static int run_batch(struct fixture *fixture, const struct trial *trial, int number,
                     struct prong_error *err)
{
    fixture->fuses = !trial->any_plan || between(0, 2);
    if (make_store(fixture, trial, number, err) < 0)
        return -1;
    struct accelerator_config config = {
        .store = &fixture->recipe.store,
        .threads = 1,
        .shard_samples = BATCH_SAMPLES,
        .max_device_bytes = trial->tight_memory ? 600 << 10 : 64 << 20,
        .kernels = &fixture->plain,
        .cut = trial->any_plan ? (enum cut)(CUT_BEFORE_DECODE + number % 3) : CUT_AUTO};
    int samples = trial->damages ? 1 : trial->features & HAS_CONVOLUTIONS ? 2 : BATCH_SAMPLES;
    fixture->accelerator = accelerator_open(&fixture->found, 0, &config, err);
    if (!fixture->accelerator)
        return -1;
    int result = make_tensor(fixture, number, err);
    begin_batch(fixture);
    if (result == 0 && trial->inputs)
        result = make_pack(fixture, trial, samples, number, err);
    if (result == 0)
        result = trial->damages ? compare_damaged(fixture, trial, err)
                                : compare_samples(fixture, trial, samples, err);
    fixture->found.backend->constants_destroy(0, fixture->tensor);
    accelerator_close(fixture->accelerator);
    temporary_pack_remove(&fixture->pack);
    return result;
}

static int run_trial(struct fixture *fixture, const struct trial *trial, int batches,
                     struct prong_error *err)
{
    fixture->compared = fixture->refused = fixture->damaged = 0;
    fixture->inputs_run = 0;
    fixture->is_all_resident = trial->inputs == BIT(INPUT_RESIDENT) && !trial->damages;
    fixture->expected.size = 0;
    for (int number = 0; number < batches; number++) {
        fixture->words[0] = '\0';
        rng.state = (uint64_t)(trial - trials) << 32 | (uint64_t)number;
        if (run_batch(fixture, trial, number, err) < 0)
            return fail_in(err, "batch %d [%.1500s]", number, fixture->words);
    }
    unsigned missing = trial->inputs & ~fixture->inputs_run;
    if (fixture->streams_nothing)
        missing &= ~BIT(INPUT_STREAMED);
    if (trial->damages)
        return fixture->damaged ||
                       (fixture->streams_nothing && trial->inputs == BIT(INPUT_STREAMED))
                   ? 0
                   : fail_with(err, "no sample met the damage, which misses the trial's aim");
    if (missing)
        return fail_with(err, "no sample reached the device in way %d", __builtin_ctz(missing));
    if (!fixture->compared || (fixture->refused > 0) != trial->tight_memory)
        return fail_with(err, "%ld samples ran and %ld found no room, which misses the trial's aim",
                         fixture->compared, fixture->refused);
    return 0;
}

int main(int argc, char **argv)
{
    static struct fixture fixture;
    struct prong_error err;
    bool emulated = argc > 1 && strcmp(argv[1], "emulated") == 0;
    if (argc < 2 || argc > 3 || (!emulated && strcmp(argv[1], "gpu") != 0)) {
        fprintf(stderr, "usage: gpu_check gpu|emulated [BATCHES]\n");
        return 2;
    }
    struct gpu_search search = program_gpu_search();
    if ((emulated ? gpu_discover_emulated(&fixture.found, &err)
                  : gpu_discover(&fixture.found, &search, &err)) < 0) {
        fprintf(stderr, "gpu_check: %s\n", err.text);
        return 1;
    }
    kernels_select(&fixture.plain, 0);
    fixture.renderer.kernels = &fixture.plain;
    printf("%s: %s\n", fixture.found.backend->name, fixture.found.devices->name);

    int failures = 0, batches = argc > 2 ? (int)strtol(argv[2], NULL, 10) : DEFAULT_BATCHES;
    for (const struct trial *trial = trials; trial < trials + COUNT_OF(trials); trial++) {
        bool passed = run_trial(&fixture, trial, batches, &err) == 0;
        failures += !passed;
        if (passed && trial->inputs & BIT(INPUT_STREAMED) && fixture.streams_nothing)
            printf("  %-32s nothing was streamed, as the mapping was refused\n", trial->name);
        else if (passed && trial->damages)
            printf("  %-32s %ld samples identical, %ld refused as by the CPU\n", trial->name,
                   fixture.compared, fixture.damaged);
        else if (passed)
            printf("  %-32s %ld samples identical\n", trial->name, fixture.compared);
        else
            printf("  %-32s FAILED: %s\n", trial->name, err.text);
    }
    long arrays = check_arrays(&fixture.found, batches, &err);
    failures += arrays < 0;
    fixture.kernels_run |= arrays > 0 ? BIT(GPU_ARRAY) : 0;
    if (arrays < 0)
        printf("  %-32s FAILED: %s\n", "arrays", err.text);
    else
        printf("  %-32s %ld samples identical\n", "arrays", arrays);
    /* A real driver may refuse the mapping. */
    if (fixture.streams_nothing && !emulated)
        fixture.kernels_run |= BIT(GPU_FETCH) | BIT(GPU_CHECK);
    if (batches >= DEFAULT_BATCHES && !failures &&
        (fixture.kernels_run != BIT(GPU_KERNEL_COUNT) - 1 ||
         fixture.stages_run != BIT(STAGE_KIND_COUNT) - 1)) {
        printf("  FAILED: no trial ran some kernel, or some kind of stage\n");
        failures++;
    }
    text_recipe_free(&fixture.recipe);
    renderer_free(&fixture.renderer);
    tiled_source_free(&fixture.tiled);
    buffer_free(&fixture.image);
    buffer_free(&fixture.expected);
    return failures ? 1 : 0;
}
