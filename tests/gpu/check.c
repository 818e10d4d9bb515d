/* Compares every kernel of a back end with the plain C kernels, byte for byte, on generated images.
 * It needs no library, so that it builds wherever a GPU is.
 *
 * usage: gpu_check gpu|emulated [BATCHES] */
#include "io/pack/tiled_encode.h"
#include "src/gpu/accelerator.h"
#include "src/recipe/recipe.h"
#include "src/render/render.h"

#include <stdlib.h>
#include <string.h>

enum { BATCH_SAMPLES = 9, MOST_SIDE = 200, MOST_BLOCKS = MOST_SIDE / BLOCK_SIDE, GUARD = 0xA5 };

/* Each trial adds a kernel or a path to those before it, so the first to fail names the culprit. */
static const struct trial {
    const char *name;
    enum record_kind first_kind, last_kind;
    enum { CROP, RESIZE, CHAIN } steps;
    bool any_store, tight_memory;
} trials[] = {
    {"crop of decoded pixels", RECORD_RAW_GREY, RECORD_RAW_RGB, CROP},
    {"taps and resize", RECORD_RAW_GREY, RECORD_RAW_RGB, RESIZE},
    {"pad, flip and chains of passes", RECORD_RAW_GREY, RECORD_RAW_RGB, CHAIN},
    {"normalise, cast and layout", RECORD_RAW_GREY, RECORD_RAW_RGB, CROP, true},
    {"unpack and IDCT", RECORD_TILED_GREY, RECORD_TILED_GREY, CROP},
    {"colour", RECORD_TILED_444, RECORD_TILED_444, CROP},
    {"upsampling", RECORD_TILED_422, RECORD_TILED_420, CROP},
    {"everything in one batch", RECORD_RAW_GREY, RECORD_TILED_420, CHAIN, true},
    {"lanes that overflow", RECORD_RAW_GREY, RECORD_TILED_420, CHAIN, true, true},
};

struct rig {
    struct gpu_survey survey;
    struct kernels plain;
    struct renderer renderer;
    struct store store;
    struct accelerator *accelerator;

    struct buffer image;
    struct planes pixels;
    struct record record;
    struct memory_source memory;
    struct tiled_source tiled;
    struct plan plan;

    struct buffer expected; /* of the samples in the draft */
    long compared, refused;
};

static uint64_t random_state;

/* SplitMix64: a failure must repeat on every machine. */
static int between(int least, int most)
{
    uint64_t z = random_state += 0x9E3779B97F4A7C15;
    z = (z ^ z >> 30) * 0xBF58476D1CE4E5B9;
    z = (z ^ z >> 27) * 0x94D049BB133111EB;
    return least + (int)((z ^ z >> 31) % (uint64_t)(most - least + 1));
}

/* Often tiny, where the edges meet. */
static struct extent any_extent(int most)
{
    int width = between(1, between(0, 3) ? most : 5);
    return (struct extent){width, between(1, between(0, 3) ? most : 5)};
}

/* The context is the widest coefficient in bits. Higher frequencies get fewer, and often none. */
static const int16_t *random_block_row(void *context, int component, int row)
{
    static int16_t rows[TILE_SIDE / BLOCK_SIDE][MOST_BLOCKS * BLOCK_COEFFICIENTS];
    (void)component;
    int16_t *values = rows[row % COUNT_OF(rows)];
    int widest = *(const int *)context;
    for (int i = 0; i < MOST_BLOCKS * BLOCK_COEFFICIENTS; i++) {
        int frequency = i % BLOCK_SIDE + i / BLOCK_SIDE % BLOCK_SIDE;
        int width = widest >= TILE_MAX_WIDTH ? TILE_MAX_WIDTH : widest - frequency;
        int half = 1 << CLAMP(width, 0, TILE_MAX_WIDTH) >> 1;
        values[i] = (int16_t)(half ? between(-half, half - 1) : 0);
    }
    return values;
}

static int make_image(struct rig *rig, enum record_kind kind, struct extent size,
                      struct prong_error *err)
{
    rig->record.entry.kind = kind;
    if (kind < RECORD_TILED_GREY) {
        int channels = kind == RECORD_RAW_GREY ? 1 : RGB_CHANNELS;
        if (planes_allocate(&rig->pixels, &rig->image, size, channels, err) < 0)
            return -1;
        bool extreme = between(0, 2) == 0; /* bicubic overshoots on these */
        for (ptrdiff_t i = 0; i < rig->pixels.stride * size.height * channels; i++)
            rig->image.data[i] = (uint8_t)(extreme ? 255 * between(0, 1) : between(0, 255));
        return 0;
    }
    int widest = between(0, 5) ? between(0, 9) : TILE_MAX_WIDTH;
    uint16_t steps[RGB_CHANNELS][BLOCK_COEFFICIENTS];
    for (int i = 0; i < RGB_CHANNELS * BLOCK_COEFFICIENTS; i++)
        steps[i % RGB_CHANNELS][i / RGB_CHANNELS] =
            (uint16_t)between(1, widest == TILE_MAX_WIDTH ? UINT16_MAX : 6);
    struct coefficients image = {
        kind, size, {steps[0], steps[1], steps[2]}, random_block_row, &widest};
    int encoded = tiled_encode(&image, &rig->plain, &rig->image, &rig->record.entry, err);
    rig->record.path = "a generated record";
    rig->record.memory = rig->image.data;
    return encoded == 0 ? fail_with(err, "a generated coefficient is too wide") : MIN(encoded, 0);
}

static struct image_source *open_image(struct rig *rig)
{
    return rig->record.entry.kind < RECORD_TILED_GREY
               ? memory_source_open(&rig->memory, rig->pixels)
               : tiled_source_open(&rig->tiled, &rig->record, &rig->plain);
}

static void add_crop(struct steps *steps, struct extent size)
{
    struct region region = {between(0, steps->size.width - size.width), 0, size.width, size.height};
    region.top = between(0, steps->size.height - size.height);
    steps_add(steps, (struct step){STEP_CROP, .size = size, .region = region});
}

static void add_resize(struct steps *steps, struct extent size)
{
    steps_add(steps, (struct step){STEP_RESIZE, .size = size,
                                   .filter = (enum filter)between(FILTER_NEAREST, FILTER_BICUBIC)});
}

/* Pads, and keeps a window of `size` that may show any part of the padding. */
static void add_pad(struct steps *steps, struct extent size)
{
    struct step step = {STEP_CROP, .size = size, .region = {0, 0, size.width, size.height}};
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
        struct extent next = left == 1 ? size : any_extent(MOST_SIDE / 2);
        if (between(0, 1))
            add_resize(steps, next);
        else
            add_pad(steps, next);
        if (between(0, 1))
            steps_add(steps,
                      (struct step){between(0, 1) ? STEP_HORIZONTAL_FLIP : STEP_VERTICAL_FLIP});
    }
}

static int make_sample(struct rig *rig, const struct trial *trial, struct prong_error *err)
{
    struct extent out = rig->store.view->size, size = any_extent(MOST_SIDE);
    if (trial->steps == CROP)
        size = (struct extent){MAX(size.width, out.width), MAX(size.height, out.height)};
    struct steps steps = {.size = size};
    if (trial->steps == CROP)
        add_crop(&steps, out);
    else if (trial->steps == RESIZE)
        add_resize(&steps, out);
    else
        add_chain(&steps, out);
    plan_compile(&rig->plan, size, &steps);
    return make_image(rig, (enum record_kind)between(trial->first_kind, trial->last_kind), size,
                      err);
}

/* Runs the draft, and begins another. */
static int compare_batch(struct rig *rig, struct prong_error *err)
{
    const struct gpu_backend *backend = rig->accelerator->backend;
    struct station_lane *lane = rig->accelerator->stations->lanes;
    uint8_t *images = rig->accelerator->stations->trays[0];
    size_t sample_bytes = rig->store.sample_bytes;
    if (lane->draft.samples == 0)
        return 0;
    memset(images, GUARD, rig->expected.size);
    struct gpu_order order = draft_finish(&lane->draft, images);
    struct gpu_seconds seconds = {0};
    order.times_stages = between(0, 1);
    if (backend->submit(lane->lane, &order, err) < 0 ||
        backend->finish(lane->lane, &seconds, err) < 0)
        return -1;
    for (size_t i = 0; i < rig->expected.size; i++)
        if (images[i] != rig->expected.data[i])
            return fail_with(err, "byte %zu of sample %zu (%d x %d, %s, %s) is %d, not %d",
                             i % sample_bytes, i / sample_bytes, rig->store.view->size.width,
                             rig->store.view->size.height, dtype_names[rig->store.dtype],
                             layout_names[rig->store.layout], images[i], rig->expected.data[i]);
    rig->compared += lane->draft.samples;
    rig->expected.size = 0;
    draft_begin(&lane->draft);
    return 0;
}

static int add_sample(struct rig *rig, struct prong_error *err)
{
    struct draft *draft = &rig->accelerator->stations->lanes->draft;
    struct image_source *source = open_image(rig);
    int added = draft_add(draft, source, &rig->tiled, &rig->plan, err);
    if (added == 0) {
        rig->refused += draft->samples < draft->most_samples;
        if (compare_batch(rig, err) < 0)
            return -1;
        added = draft_add(draft, source, &rig->tiled, &rig->plan, err);
    }
    if (added <= 0)
        return added;
    size_t place = rig->expected.size;
    if (buffer_append(&rig->expected, NULL, rig->store.sample_bytes, err) < 0)
        return -1;
    return render_sample(&rig->renderer, open_image(rig), &rig->plan, &rig->store,
                         rig->expected.data + place, err);
}

/* The batch's number picks the store, so that sixteen batches cover them all, with widths that are
 * whole quads and widths that are not. */
static int run_batch(struct rig *rig, const struct trial *trial, int number,
                     struct prong_error *err)
{
    struct extent size = any_extent(MOST_SIDE / 2);
    size.width = ROUND_UP(size.width, GPU_QUAD) - (number % 2 ? between(1, 3) : 0);
    int format = trial->any_store ? number / 2 : 0;
    store_prepare_plain(&rig->store, size, (enum dtype)(format % DTYPE_COUNT),
                        (enum layout)(format / DTYPE_COUNT % 2));

    struct accelerator_needs needs = {&rig->store, 1, BATCH_SAMPLES,
                                      trial->tight_memory ? 400 << 10 : 16 << 20};
    rig->accelerator = accelerator_open(&rig->survey, 0, &needs, err);
    if (!rig->accelerator)
        return -1;
    draft_begin(&rig->accelerator->stations->lanes->draft);
    int result = 0;
    for (int i = 0; i < BATCH_SAMPLES && result == 0; i++)
        result = make_sample(rig, trial, err) < 0 ? -1 : add_sample(rig, err);
    if (result == 0)
        result = compare_batch(rig, err);
    accelerator_close(rig->accelerator);
    return result;
}

static int run_trial(struct rig *rig, const struct trial *trial, int batches,
                     struct prong_error *err)
{
    rig->compared = rig->refused = 0;
    rig->expected.size = 0;
    for (int number = 0; number < batches; number++) {
        random_state = (uint64_t)(trial - trials) << 32 | (uint64_t)number;
        if (run_batch(rig, trial, number, err) < 0)
            return fail_in(err, "batch %d", number);
    }
    if (!rig->compared || (rig->refused > 0) != trial->tight_memory)
        return fail_with(err, "%ld samples ran and %ld found no room, which misses the trial's aim",
                         rig->compared, rig->refused);
    return 0;
}

int main(int argc, char **argv)
{
    static struct rig rig;
    struct prong_error err;
    bool emulated = argc > 1 && strcmp(argv[1], "emulated") == 0;
    if (argc < 2 || argc > 3 || (!emulated && strcmp(argv[1], "gpu") != 0)) {
        fprintf(stderr, "usage: gpu_check gpu|emulated [BATCHES]\n");
        return 2;
    }
    if ((emulated ? gpu_discover_emulated : gpu_discover)(&rig.survey, &err) < 0) {
        fprintf(stderr, "gpu_check: %s\n", err.text);
        return 1;
    }
    kernels_select(&rig.plain, 0);
    rig.renderer.kernels = &rig.plain;
    printf("%s: %s\n", rig.survey.backend->name, rig.survey.devices->name);

    int failures = 0, batches = argc > 2 ? (int)strtol(argv[2], NULL, 10) : 32;
    for (const struct trial *trial = trials; trial < trials + COUNT_OF(trials); trial++) {
        bool passed = run_trial(&rig, trial, batches, &err) == 0;
        failures += !passed;
        if (passed)
            printf("  %-32s %ld samples identical\n", trial->name, rig.compared);
        else
            printf("  %-32s FAILED: %s\n", trial->name, err.text);
    }
    renderer_free(&rig.renderer);
    tiled_source_free(&rig.tiled);
    buffer_free(&rig.image);
    buffer_free(&rig.expected);
    return failures ? 1 : 0;
}
