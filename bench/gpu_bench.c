/* Times the accelerator from a pack in memory to batches in host memory. The host does all that a
 * worker does: it draws, checks the tiles' checksums and hashes the results. It needs no library,
 * so that it builds wherever a GPU is.
 *
 * usage: gpu_bench gpu|emulated PACK THREADS SECONDS [RECIPE|all] */
#include "bench/gpu_recipes.h"
#include "io/pack/pack.h"
#include "src/base/clock.h"
#include "src/base/files.h"
#include "src/gpu/accelerator.h"
#include "src/gpu/program.h"
#include "src/render/render.h"
#include "tests/gpu/text_recipe.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

enum {
    SHARD_SAMPLES = 256,
    COMPARED_SHARDS = 4,
    /* The emulation is too slow for more, or for the cache to matter. */
    EMULATED_SAMPLES = 2,
    DEVICE_BYTES = 1 << 30,
    /* The pack is repeated up to this size, so that it comes from memory and not from a cache. */
    COLD_BYTES = 1 << 30,
};

/* What the threads share. */
struct workload {
    struct gpu_device_list found;
    bool is_emulated;
    struct kernels kernels;
    struct text_recipe job;
    struct buffer bytes, entries; /* the tiled records, with offsets into `bytes` */
    int64_t images, records;
    struct accelerator *accelerator;
    atomic_int_fast64_t next_position;
    double deadline;
};

struct runner {
    struct workload *load;
    struct gpu_context *context;
    pthread_t thread;
    struct tiled_source tiled;
    struct plan plan;
    int64_t samples, batches, launches;
    uint64_t hashes;
    double reading_seconds, hashing_seconds;
    struct gpu_seconds device;
    int result;
    struct prong_error err;
};

/* Other records would need an image library. */
static int append_tiled_records(struct workload *load, struct pack *pack, int64_t count,
                                struct prong_error *err)
{
    for (int64_t id = 0; id < count && load->bytes.size < COLD_BYTES; id++) {
        struct record record;
        if (pack_record(pack, id, &record, err) < 0)
            return -1;
        struct pack_entry entry = record.entry;
        entry.offset = load->bytes.size;
        if (entry.kind < RECORD_TILED_GREY)
            continue;
        if (buffer_append(&load->bytes, NULL, entry.size, err) < 0 ||
            buffer_append(&load->entries, &entry, sizeof entry, err) < 0 ||
            file_read_at(record.fd, record.path, load->bytes.data + entry.offset, entry.size,
                         record.entry.offset, err) < 0)
            return -1;
        load->records++;
    }
    return load->records ? 0 : fail_with(err, "the pack holds no tiled JPEG");
}

static int load_pack(struct workload *load, const char *folder, size_t min_bytes,
                     struct prong_error *err)
{
    char path[PATH_MAX];
    struct pack_index index;
    struct buffer index_bytes = {0};
    struct pack *pack = NULL;
    int result = -1;
    if (path_format(path, err, "%s/" PACK_INDEX, folder) == 0 &&
        pack_index_load(&index, path, &index_bytes, err) == 0)
        pack = pack_open(folder, &index, err);
    if (pack)
        result = append_tiled_records(load, pack, index.entries ? index.catalog.count : 0, err);
    load->images = load->records;
    while (result == 0 && load->bytes.size < min_bytes)
        result = append_tiled_records(load, pack, index.catalog.count, err);
    pack_close(pack);
    buffer_free(&index_bytes);
    return result;
}

static int choose_sample(struct runner *runner, int64_t position, struct prong_error *err)
{
    const struct workload *load = runner->load;
    const struct pack_entry *entries = (const struct pack_entry *)load->entries.data;
    struct sample_key key = {
        .seed = 0, .epoch = position / load->records, .position = position % load->records};
    struct record record = {.entry = entries[random_shuffle(key, load->records)],
                            .path = "the pack",
                            .fd = -1,
                            .memory = load->bytes.data};
    struct extent size = tiled_source_open(&runner->tiled, &record, &load->kernels)->size;
    return text_recipe_plan(&load->job, key, size, true, &runner->plan, err);
}

/* Takes the samples from `first` on, as many as fit. Stream n downloads to pinned buffer n. */
static int submit_batch(struct runner *runner, int stream, int64_t first, bool times_stages,
                        struct prong_error *err)
{
    struct context_stream *own = &runner->context->streams[stream];
    double start = clock_now();
    batch_begin(&own->builder);
    int added = 1;
    while (added > 0 && own->builder.samples < own->builder.max_samples)
        added = choose_sample(runner, first + own->builder.samples, err) < 0
                    ? -1
                    : batch_add(&own->builder, &runner->tiled.source, &runner->tiled, &runner->plan,
                                err);
    if (added < 0)
        return -1;
    if (own->builder.samples == 0)
        return fail_with(err, "an image is too large for a lane; use fewer threads");
    struct gpu_command_list commands =
        batch_finish(&own->builder, runner->context->downloads[stream]);
    commands.times_stages = times_stages;
    runner->batches++;
    runner->launches += commands.launch_count;
    runner->reading_seconds += clock_now() - start;
    return runner->load->accelerator->backend->submit(own->stream, &commands, err);
}

static int collect_batch(struct runner *runner, int stream, struct prong_error *err)
{
    const struct workload *load = runner->load;
    const struct context_stream *own = &runner->context->streams[stream];
    if (load->accelerator->backend->finish(own->stream, &runner->device, err) < 0)
        return -1;
    double start = clock_now();
    size_t bytes = load->job.store.sample_bytes;
    for (size_t i = 0; i < (size_t)own->builder.samples; i++)
        runner->hashes ^= load->kernels.hash(runner->context->downloads[stream] + i * bytes, bytes);
    runner->hashing_seconds += clock_now() - start;
    runner->samples += own->builder.samples;
    return 0;
}

static int compare_batch(struct runner *runner, int64_t first, struct renderer *renderer,
                         uint8_t *expected, struct prong_error *err)
{
    const struct store *store = &runner->load->job.store;
    const uint8_t *made = runner->context->downloads[0];
    for (int64_t position = first; position < runner->samples; position++) {
        if (choose_sample(runner, position, err) < 0 ||
            render_sample(renderer, &runner->tiled.source, &runner->plan, store, expected, err) < 0)
            return -1;
        if (memcmp(made, expected, store->sample_bytes) != 0)
            return fail_with(err, "sample %lld differs from the CPU's", (long long)position);
        made += store->sample_bytes;
    }
    return 0;
}

static void print_stages(const struct runner *runner)
{
#define KERNEL_NAME(number, function) #function,
    static const char *const kernel_names[] = {GPU_KERNELS(KERNEL_NAME)};
    const char *const line = "  %-32s %10.3f\n";
    double each = 1e6 / (double)runner->samples;
    printf("%lld samples identical to the CPU's\n", (long long)runner->samples);
    printf("launches in a batch: %.1f\n", (double)runner->launches / (double)runner->batches);
    printf("microseconds an image, with one batch of %lld at a time:\n",
           (long long)(runner->samples / runner->batches));
    printf(line, "host: draw, check and copy", runner->reading_seconds * each);
    printf(line, "upload", runner->device.upload * each);
    for (int kernel = 0; kernel < GPU_KERNEL_COUNT; kernel++)
        if (runner->device.kernel[kernel] > 0)
            printf(line, kernel_names[kernel], runner->device.kernel[kernel] * each);
    printf(line, "download", runner->device.download * each);
    printf(line, "host: hash", runner->hashing_seconds * each);
}

static int compare_and_time_stages(struct workload *load, int64_t samples, struct prong_error *err)
{
    static struct runner runner;
    runner = (struct runner){.load = load, .context = load->accelerator->contexts};
    struct renderer renderer = {.kernels = &load->kernels};
    struct buffer expected = {0};
    int result = buffer_reserve(&expected, load->job.store.sample_bytes, err);
    for (int64_t first = 0; result == 0 && first < samples; first = runner.samples)
        if (submit_batch(&runner, 0, first, true, err) < 0 || collect_batch(&runner, 0, err) < 0 ||
            compare_batch(&runner, first, &renderer, expected.data, err) < 0)
            result = -1;
    if (result == 0)
        print_stages(&runner);
    buffer_free(&expected);
    renderer_free(&renderer);
    tiled_source_free(&runner.tiled);
    return result;
}

static int run_until_deadline(struct runner *runner, struct prong_error *err)
{
    struct workload *load = runner->load;
    for (int64_t submitted = 0, collected = 0;;) {
        bool goes_on = submitted == 0 || clock_now() < load->deadline;
        int result = 0;
        if (goes_on && submitted - collected < CONTEXT_STREAMS)
            result = submit_batch(
                runner, (int)(submitted++ % CONTEXT_STREAMS),
                atomic_fetch_add(&load->next_position, load->accelerator->batch_samples), false,
                err);
        else if (collected < submitted)
            result = collect_batch(runner, (int)(collected++ % CONTEXT_STREAMS), err);
        else
            return 0;
        if (result < 0)
            return -1;
    }
}

static void *runner_main(void *argument)
{
    struct runner *runner = argument;
    runner->result = run_until_deadline(runner, &runner->err);
    tiled_source_free(&runner->tiled);
    return NULL;
}

/* The time includes filling and draining the pipeline. */
static int time_throughput(struct workload *load, double seconds, struct prong_error *err)
{
    static struct runner runners[MAX_GPU_CONTEXTS];
    double start = clock_now();
    load->deadline = start + seconds;
    int started = 0, result = 0;
    while (result == 0 && started < load->accelerator->context_count) {
        struct runner *runner = &runners[started];
        *runner = (struct runner){.load = load, .context = &load->accelerator->contexts[started]};
        if (pthread_create(&runner->thread, NULL, runner_main, runner) == 0)
            started++;
        else
            result = fail_with(err, "cannot start a thread");
    }
    int64_t samples = 0;
    for (struct runner *runner = runners; runner < runners + started; runner++) {
        pthread_join(runner->thread, NULL);
        samples += runner->samples;
        if (runner->result < 0)
            result = fail_with(err, "%s", runner->err.text);
    }
    if (result == 0)
        printf("threads: %d, samples in a batch: %d\nimages/s: %.0f\n", started,
               load->accelerator->batch_samples, (double)samples / (clock_now() - start));
    return result;
}

static int open_accelerator(struct workload *load, int threads, struct prong_error *err)
{
    struct accelerator_config config = {.store = &load->job.store,
                                        .threads = threads,
                                        .shard_samples =
                                            load->is_emulated ? EMULATED_SAMPLES : SHARD_SAMPLES,
                                        .max_device_bytes = DEVICE_BYTES};
    accelerator_close(load->accelerator);
    load->accelerator = accelerator_open(&load->found, 0, &config, err);
    return load->accelerator ? 0 : -1;
}

/* One thread has all the memory for timing the stages, so that its batches fill the device. */
static int time_recipe(struct workload *load, const struct bench_recipe *recipe, int threads,
                       double seconds, struct prong_error *err)
{
    printf("\nrecipe: %s\n", recipe->name);
    int64_t compared = load->is_emulated ? 1 : COMPARED_SHARDS * SHARD_SAMPLES;
    bool failed =
        text_recipe_read(&load->job, recipe->words, recipe->dtype, LAYOUT_NCHW, err) < 0 ||
        open_accelerator(load, 1, err) < 0 || compare_and_time_stages(load, compared, err) < 0 ||
        open_accelerator(load, threads, err) < 0 || time_throughput(load, seconds, err) < 0;
    accelerator_close(load->accelerator);
    load->accelerator = NULL;
    text_recipe_free(&load->job);
    return failed ? -1 : 0;
}

static bool is_chosen(const struct bench_recipe *recipe, const char *choice)
{
    return strcmp(choice, "all") == 0 || strcmp(choice, recipe->name) == 0;
}

static int run(struct workload *load, const char *pack, int threads, double seconds,
               const char *choice, struct prong_error *err)
{
    struct gpu_search search = program_gpu_search();
    if ((load->is_emulated ? gpu_discover_emulated(&load->found, err)
                           : gpu_discover(&load->found, &search, err)) < 0 ||
        kernels_from_environment(&load->kernels, err) < 0 ||
        load_pack(load, pack, load->is_emulated ? 0 : COLD_BYTES, err) < 0)
        return -1;
    printf("%s: %s\n%lld tiled images, in %.0f MB of memory\n", load->found.backend->name,
           load->found.devices->name, (long long)load->images, (double)load->bytes.size * 1e-6);
    for (size_t i = 0; i < COUNT_OF(bench_recipes); i++)
        if (is_chosen(&bench_recipes[i], choice) &&
            time_recipe(load, &bench_recipes[i], threads, seconds, err) < 0)
            return -1;
    return 0;
}

static int print_usage(void)
{
    fprintf(stderr, "usage: gpu_bench gpu|emulated PACK THREADS SECONDS [RECIPE|all]\nrecipes:");
    for (size_t i = 0; i < COUNT_OF(bench_recipes); i++)
        fprintf(stderr, " %s", bench_recipes[i].name);
    fprintf(stderr, "\n");
    return 2;
}

int main(int argc, char **argv)
{
    static struct workload load;
    if (argc != 5 && argc != 6)
        return print_usage();
    load.is_emulated = strcmp(argv[1], "emulated") == 0;
    long threads = strtol(argv[3], NULL, 10);
    const char *choice = argc == 6 ? argv[5] : bench_recipes->name;
    bool is_known = false;
    for (size_t i = 0; i < COUNT_OF(bench_recipes); i++)
        is_known |= is_chosen(&bench_recipes[i], choice);
    if (threads < 1 || !is_known || (!load.is_emulated && strcmp(argv[1], "gpu") != 0))
        return print_usage();
    struct prong_error err;
    int result = run(&load, argv[2], (int)MIN(threads, MAX_GPU_CONTEXTS), strtod(argv[4], NULL),
                     choice, &err);
    if (result < 0)
        fprintf(stderr, "gpu_bench: %s\n", err.text);
    buffer_free(&load.bytes);
    buffer_free(&load.entries);
    return result < 0;
}
