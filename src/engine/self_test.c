#include "src/engine/self_test.h"

#include "src/base/activity.h"
#include "src/engine/gpu_sample.h"

#include <stdlib.h>

enum {
    /* These find a path that one sample in 1,000 takes in 98% of jobs. The feeders compare any
     * other when a sample first takes it. */
    DRAWS = 4096,
    MAX_PROBES = 64,
    /* Arrays have few paths, and a draw may have to search a whole mask. */
    ARRAY_DRAWS = 8,
    MAX_SCANNED_ENTRIES = 1 << 21,
};

/* An image, with the draws of a position of epoch 0. */
struct probe {
    int64_t id, position;
    enum batch_input input; /* as it is wanted, and once it is in a batch as it is */
};

struct self_test {
    struct cross_check *check;
    struct accelerator *accelerator;
    struct sampler *sampler;
    struct kernel_paths planned, drawn[DRAWS];
    bool has_drawn[2]; /* for colour and for grey */
    int count;
    struct probe probes[MAX_PROBES];
    uint8_t *made; /* pinned */
    struct buffer expected;
};

static bool choose(struct self_test *test, struct probe probe)
{
    struct prong_error ignored;
    const struct catalog *catalog = &test->sampler->reader.dataset->catalog;
    activity_short("reading or making", catalog_name(catalog, probe.id));
    return sampler_choose_image(test->sampler, 0, probe.position, probe.id, &ignored) == 0;
}

/* Draws for one image, and keeps the fewest draws that it can find to add all their paths. Only the
 * number of channels changes what later stages do, so one draw serves for most kinds of image. */
static void plan_probes(struct self_test *test, int64_t id, enum batch_input input)
{
    struct sampler *sampler = test->sampler;
    struct prong_error ignored;
    if (!choose(test, (struct probe){.id = id}))
        return;
    bool *has_drawn = &test->has_drawn[sampler->source->channels == 1];
    int draws = *has_drawn ? 1 : DRAWS;
    *has_drawn = true;
    for (struct sample_key key = {.seed = sampler->pipeline->seed}; key.position < draws;
         key.position++)
        test->drawn[key.position] = sampler_plan(sampler, key, sampler->source->size, &ignored) < 0
                                        ? (struct kernel_paths){0}
                                        : kernel_paths_of(sampler, input);
    while (test->count < MAX_PROBES) {
        int best = 0, best_count = 0;
        for (int i = 0; i < draws; i++) {
            int count = kernel_paths_count_new(&test->planned, &test->drawn[i]);
            best = count > best_count ? i : best;
            best_count = MAX(count, best_count);
        }
        if (!kernel_paths_add(&test->planned, &test->drawn[best]))
            return;
        test->probes[test->count++] = (struct probe){.id = id, .position = best, .input = input};
    }
}

/* A pack's index tells each kind of image, such as each subsampling. */
static void plan_kinds(struct self_test *test, struct id_range ids, enum batch_input input)
{
    const struct pack *pack = test->sampler->reader.dataset->pack;
    int64_t step = DIVIDE_UP(ids.end - ids.first, MAX_SCANNED_ENTRIES);
    unsigned kinds = 1U << RECORD_BAD;
    for (int64_t id = ids.first; id < ids.end; id += step) {
        unsigned kind = 1U << pack_entry_of(pack, id)->kind;
        if (!(kinds & kind))
            plan_probes(test, id, input);
        kinds |= kind;
    }
}

static void plan_array_probes(struct self_test *test)
{
    struct probe probe = {.id = sampler_id_at(test->sampler, 0, 0)};
    for (; probe.position < ARRAY_DRAWS && choose(test, probe); probe.position++) {
        struct kernel_paths paths = kernel_paths_of(test->sampler, probe.input);
        if (kernel_paths_add(&test->planned, &paths))
            test->probes[test->count++] = probe;
    }
}

/* A loose file's kind shows only once it is opened, and it reaches the device as pixels. */
static void plan_all_probes(struct self_test *test)
{
    const struct dataset *dataset = test->sampler->reader.dataset;
    struct device_pack_usage usage = device_pack_usage(test->accelerator->pack);
    if (test->sampler->pipeline->store.is_array) {
        plan_array_probes(test);
        return;
    }
    if (!dataset->pack) {
        plan_probes(test, sampler_id_at(test->sampler, 0, 0), INPUT_PIXELS);
        return;
    }
    plan_kinds(test, (struct id_range){.end = dataset->catalog.count}, INPUT_COPIED_TILES);
    plan_kinds(test, usage.first_resident, INPUT_RESIDENT);
    plan_kinds(test, usage.first_streamed, INPUT_STREAMED);
}

/* Returns as `batch_add` does. Any record's tiles may be copied until the device has it. */
static int add_probe(struct self_test *test, struct batch_builder *builder, struct probe probe)
{
    struct sampler *sampler = test->sampler;
    struct prong_error ignored;
    if (!choose(test, probe))
        return -1;
    if (probe.input == INPUT_COPIED_TILES)
        builder->pack = NULL;
    int added = gpu_sample_add(sampler, builder, &ignored);
    builder->pack = test->accelerator->pack;
    return added;
}

/* Takes probes from `*next` on, and lists in `batch` those that it has added. */
static void fill_batch(struct self_test *test, struct batch_builder *builder, int *next,
                       struct probe *batch)
{
    batch_begin(builder, NULL);
    for (; *next < test->count; ++*next) {
        int added = add_probe(test, builder, test->probes[*next]);
        if (added == 0 && builder->samples)
            return;
        if (added <= 0)
            continue;
        batch[builder->samples - 1] = test->probes[*next];
        batch[builder->samples - 1].input = builder->last_input;
    }
}

static int run_batch(struct self_test *test, struct context_stream *stream, struct prong_error *why)
{
    const struct accelerator *accelerator = test->accelerator;
    const struct gpu_backend *backend = accelerator->backend;
    size_t bytes = (size_t)MIN(test->count, accelerator->batch_samples) * accelerator->sample_bytes;
    activity_short("waiting for the accelerator at", accelerator->device.bus_id);
    if (!test->made && !(test->made = backend->pin(accelerator->number, bytes, why)))
        return -1;
    struct gpu_command_list commands = batch_finish(&stream->builder, test->made);
    if (backend->submit(stream->stream, &commands, why) == 0 &&
        backend->finish(stream->stream, &(struct gpu_seconds){0}, why) == 0)
        return 0;
    backend->drain(stream->stream);
    return -1;
}

static int compare_batch(struct self_test *test, const struct probe *batch, int count,
                         struct prong_error *err)
{
    size_t bytes = test->accelerator->sample_bytes;
    struct prong_error ignored;
    for (int i = 0; i < count; i++) {
        if (!choose(test, batch[i]) ||
            sampler_render_images(test->sampler, test->expected.data, &ignored) < 0)
            continue;
        if (!store_images_match(&test->sampler->pipeline->store, test->sampler->steps.size,
                                test->made + (size_t)i * bytes, test->expected.data))
            return cross_check_mismatch(test->check, test->accelerator, "in its self-test", err);
        struct kernel_paths paths = kernel_paths_of(test->sampler, batch[i].input);
        kernel_paths_add(&test->check->paths, &paths);
    }
    return 0;
}

static int run_probes(struct self_test *test, struct prong_error *err)
{
    struct context_stream *stream = test->accelerator->contexts->streams;
    for (int next = 0; next < test->count && !test->accelerator->failed;) {
        struct probe batch[MAX_PROBES] = {0};
        struct prong_error why;
        fill_batch(test, &stream->builder, &next, batch);
        if (stream->builder.samples && run_batch(test, stream, &why) < 0)
            cross_check_disable(test->check, test->accelerator, &why);
        else if (compare_batch(test, batch, stream->builder.samples, err) < 0)
            return -1;
    }
    return 0;
}

int self_test_run(struct cross_check *check, struct accelerator *accelerator,
                  const struct pipeline *pipeline, const struct dataset *dataset,
                  const struct kernels *kernels, struct prong_error *err)
{
    struct self_test *test = calloc(1, sizeof *test);
    if (!test)
        return fail_memory(err);
    test->check = check;
    test->accelerator = accelerator;
    test->sampler = sampler_create(pipeline, dataset, kernels);
    check->paths = (struct kernel_paths){0};
    int result = test->sampler ? buffer_reserve(&test->expected, accelerator->sample_bytes, err)
                               : fail_memory(err);
    if (result == 0) {
        plan_all_probes(test);
        result = run_probes(test, err);
    }
    accelerator->backend->unpin(test->made);
    buffer_free(&test->expected);
    sampler_destroy(test->sampler);
    free(test);
    return result;
}
