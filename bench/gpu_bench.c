/* Times the training jobs of jobs/, and some convolutions, on an accelerator: from a pack to
 * batches in the caller's memory. It makes the samples through prong.h, and looks behind that
 * header only at the accelerator. docs/gpu-testing.md explains the output.
 *
 * usage: gpu_bench gpu|emulated PACK THREADS SECONDS [RECIPE|jobs|all [JOBS_FOLDER]] */
#include "bench/gpu_inputs.h"
#include "src/base/clock.h"
#include "src/base/files.h"
#include "src/engine/api.h"
#include "src/engine/gpu_cost.h"
#include "src/gpu/program.h"

#include <dlfcn.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_OVERRIDES = 16, MAX_IN_FLIGHT = 64 };

struct scale {
    size_t pack_bytes;
    int64_t checked_samples; /* the kernels are timed on as many again */
    int batch_size;          /* 0 for the job's */
};

/* The pack is repeated up to a size that comes from memory, and not from the CPU's cache. */
static const struct scale full_scale = {.pack_bytes = 1 << 30, .checked_samples = 1024};
/* The emulation is too slow for more, or for the cache to matter. The engine checks the first batch
 * itself. */
static const struct scale emulated_scale = {
    .pack_bytes = 4 << 20, .checked_samples = 4, .batch_size = 2};

/* Those of bench/convolve.py. */
static const struct layer {
    int out_channels, side, stride, padding;
} filter = {3, 5, 1, 2}, stem = {64, 7, 2, 3}, patches = {768, 16, 16, 0};

static const struct bench_case {
    const char *name;
    const struct layer *layer; /* NULL for the job file of that name */
    const char *precision, *dtype;
} cases[] = {
    {"imagenet-train"},
    {"resnet-v2"},
    {"deit"},
    {"simclr"},
    {"dino"},
    {"filter-fp32", &filter, "fp32", "float32"},
    {"filter-fp16", &filter, "fp16", "float16"},
    {"filter-bf16", &filter, "bf16", "bfloat16"},
    {"filter-int8", &filter, "int8", "float16"},
    {"stem-fp32", &stem, "fp32", "float32"},
    {"stem-fp16", &stem, "fp16", "float16"},
    {"stem-bf16", &stem, "bf16", "bfloat16"},
    {"stem-int8", &stem, "int8", "float16"},
    {"patches-fp32", &patches, "fp32", "float32"},
    {"patches-fp16", &patches, "fp16", "float16"},
    {"patches-bf16", &patches, "bf16", "bfloat16"},
    {"patches-int8", &patches, "int8", "float16"},
};

struct bench {
    const char *accelerator, *pack, *choice, *jobs_folder;
    int threads;
    double seconds;
    struct scale scale;
    char folder[PATH_MAX]; /* temporary: the repeated pack, and the weights */
};

struct overrides {
    int count;
    char text[MAX_OVERRIDES][PATH_MAX + 64];
    const char *list[MAX_OVERRIDES];
};

/* An engine that goes through its job's batches in order. A slot holds a batch in flight. */
struct client {
    bool is_on_gpu;                    /* set before it is opened */
    const struct gpu_backend *backend; /* of `on_gpu` */
    struct prong_engine *engine;
    struct prong_info info;
    int64_t next_batch;
    struct slot {
        struct buffer samples;
        void *on_gpu; /* as many bytes */
        struct prong_request *request;
    } slots[MAX_IN_FLIGHT];
};

__attribute__((format(printf, 2, 3))) static void override(struct overrides *overrides,
                                                           const char *format, ...)
{
    char *text = overrides->text[overrides->count];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof *overrides->text, format, arguments);
    va_end(arguments);
    overrides->list[overrides->count++] = text;
}

static int override_convolution(struct overrides *overrides, const struct bench_case *chosen,
                                const char *folder, struct prong_error *err)
{
    const struct layer *layer = chosen->layer;
    const int shape[] = {layer->out_channels, RGB_CHANNELS, layer->side, layer->side};
    char weights[PATH_MAX], bias[PATH_MAX];
    if (path_format(weights, err, "%s/weights.npy", folder) < 0 ||
        path_format(bias, err, "%s/bias.npy", folder) < 0 ||
        write_random_array(weights, shape, COUNT_OF(shape), err) < 0 ||
        write_random_array(bias, shape, 1, err) < 0)
        return -1;
    override(overrides,
             "recipe=[random_resized_crop: {size: 224}, "
             "normalize: {mean: [0.485, 0.456, 0.406], std: [0.229, 0.224, 0.225]}, "
             "convolve: {stride: %d, padding: %d, precision: %s}]",
             layer->stride, layer->padding, chosen->precision);
    override(overrides, "recipe.convolve.weights=%s", weights);
    override(overrides, "recipe.convolve.bias=%s", bias);
    override(overrides, "output.dtype=%s", chosen->dtype);
    return 0;
}

static void print_warning(void *context, enum prong_log_level level, const char *message)
{
    (void)context;
    if (level != PRONG_LOG_INFO)
        fprintf(stderr, "gpu_bench: %s\n", message);
}

/* Close the client after a failure too. */
static int client_open(struct client *client, const struct bench *bench,
                       const struct bench_case *chosen, const char *accelerator, int threads,
                       struct prong_error *err)
{
    struct overrides overrides = {0};
    override(&overrides, "dataset.path=%s", bench->folder);
    override(&overrides, "dataset.labels=none");
    override(&overrides, "accelerator=%s", accelerator);
    override(&overrides, "threads=%d", threads);
    /* Otherwise a sample that counts as the GPU's might be mostly the CPU's work. */
    override(&overrides, "plan.cut=before_decode");
    if (bench->scale.batch_size)
        override(&overrides, "batch_size=%d", bench->scale.batch_size);
    char path[PATH_MAX];
    if ((chosen->layer && override_convolution(&overrides, chosen, bench->folder, err) < 0) ||
        path_format(path, err, "%s/%s.yaml", bench->jobs_folder,
                    chosen->layer ? cases->name : chosen->name) < 0)
        return -1;
    struct prong_options options = {
        .job_path = path,
        .overrides = overrides.list,
        .override_count = overrides.count,
        .log = print_warning,
        .flags = client->is_on_gpu ? PRONG_GPU_DESTINATIONS | PRONG_NO_HASHES : 0};
    if (prong_open(&client->engine, &options, err) != PRONG_OK ||
        prong_describe(client->engine, 0, &client->info, err) != PRONG_OK)
        return -1;
    client->info.batch_size = MIN(client->info.batch_size, client->info.samples);
    return 0;
}

static void client_close(struct client *client)
{
    prong_close(client->engine);
    for (int i = 0; i < MAX_IN_FLIGHT; i++) {
        buffer_free(&client->slots[i].samples);
        if (client->backend)
            client->backend->constants_destroy(0, client->slots[i].on_gpu);
    }
}

/* Fills the memory with zeros, so that its page faults are not timed. */
static int client_allocate(struct client *client, struct slot *slot, struct prong_error *err)
{
    size_t bytes = (size_t)client->info.batch_size * client->info.sample_bytes;
    if (!slot->samples.size && buffer_append(&slot->samples, NULL, bytes, err) < 0)
        return -1;
    if (!client->is_on_gpu || slot->on_gpu)
        return 0;
    int has_gpu;
    if (prong_start(client->engine, 0, &has_gpu, err) != PRONG_OK)
        return -1;
    client->backend = client->engine->accelerator->backend;
    slot->on_gpu = client->backend->constants_create(0, slot->samples.data, bytes, err);
    return slot->on_gpu ? 0 : -1;
}

/* Skips an epoch's last batch if that is not whole. */
static int client_submit(struct client *client, struct slot *slot, struct prong_error *err)
{
    if (client_allocate(client, slot, err) < 0)
        return -1;
    int64_t size = client->info.batch_size, per_epoch = client->info.samples / size;
    struct prong_batch batch = {.epoch = client->next_batch / per_epoch,
                                .first_position = client->next_batch % per_epoch * size,
                                .count = size,
                                .destination =
                                    client->is_on_gpu ? slot->on_gpu : slot->samples.data,
                                .destination_bytes = slot->samples.size,
                                .is_on_gpu = client->is_on_gpu};
    client->next_batch++;
    return prong_submit(client->engine, &batch, &slot->request, err) == PRONG_OK ? 0 : -1;
}

/* The engine would go on without a GPU that has failed, and the CPU would be timed in its place. */
static int client_wait(struct client *client, struct slot *slot, struct prong_error *err)
{
    if (prong_wait(slot->request, -1, err) != PRONG_OK)
        return -1;
    const struct accelerator *accelerator = client->engine->accelerator;
    if (accelerator && accelerator->failed)
        return fail_with(err, "the GPU gave an error, or a sample that differs from the CPU's; "
                              "the warning above says which");
    return 0;
}

static int client_make_batch(struct client *client, struct prong_error *err)
{
    return client_submit(client, client->slots, err) < 0 ? -1
                                                         : client_wait(client, client->slots, err);
}

static int check_gpu_was_used(int64_t gpu_samples, struct prong_error *err)
{
    return gpu_samples ? 0
                       : fail_with(err, "the GPU made no sample, as the images are too large for "
                                        "its streams; use fewer threads or smaller images");
}

static int compare_samples(struct client *gpu, struct client *cpu, int64_t min_samples,
                           struct prong_error *err)
{
    size_t bytes = gpu->info.sample_bytes;
    int64_t compared = 0;
    while (compared < min_samples) {
        if (client_make_batch(gpu, err) < 0 || client_make_batch(cpu, err) < 0)
            return -1;
        for (size_t at = 0; at < gpu->slots->samples.size; at += bytes, compared++)
            if (memcmp(gpu->slots->samples.data + at, cpu->slots->samples.data + at, bytes) != 0)
                return fail_with(err, "sample %lld differs from the CPU's", (long long)compared);
    }
    int64_t on_gpu = prong_get_stats(gpu->engine).gpu_samples;
    if (check_gpu_was_used(on_gpu, err) < 0)
        return -1;
    printf("%lld samples identical to the CPU's, of which the GPU made %lld\n", (long long)compared,
           (long long)on_gpu);
    return 0;
}

static void print_stages(const struct accelerator_profile *sum)
{
    const char *const line = "  %-32s %10.3f\n";
    double each = 1e6 / (double)sum->samples;
    printf("launches in a batch: %.1f\n", (double)sum->launches / (double)sum->batches);
    printf("microseconds an image, with one batch of %lld at a time:\n",
           (long long)(sum->samples / sum->batches));
    printf(line, "host: read, draw and submit", sum->submit_seconds * each);
    printf(line, "upload", sum->device.upload * each);
    for (int kernel = 0; kernel < GPU_KERNEL_COUNT; kernel++)
        if (sum->device.kernel[kernel] > 0)
            printf(line, gpu_kernel_name((enum gpu_kernel)kernel),
                   sum->device.kernel[kernel] * each);
    printf(line, "download", sum->device.download * each);
    printf(line, "host: hash", sum->hash_seconds * each);
}

/* No batch is in flight, so the engine's accelerator is idle. The samples that were compared may
 * be in the CPU's cache, so this takes those after them. */
static int time_stages(const struct client *gpu, int64_t min_samples, struct prong_error *err)
{
    const struct prong_engine *engine = gpu->engine;
    struct accelerator_profile sum;
    if (accelerator_measure_stages(
            engine->accelerator, &engine->running->job->pipeline, &engine->dataset,
            &engine->kernels, gpu->next_batch * gpu->info.batch_size, min_samples, &sum, err) < 0)
        return -1;
    print_stages(&sum);
    return 0;
}

/* Enough to fill every stream and the queue, while the caller waits for the oldest. */
static int batches_in_flight(const struct client *client)
{
    const struct accelerator *accelerator = client->engine->accelerator;
    int64_t samples =
        (int64_t)accelerator->context_count * CONTEXT_STREAMS * accelerator->batch_samples +
        engine_target_backlog(client->engine->workers);
    return (int)MIN(DIVIDE_UP(samples, client->info.batch_size) + 1, MAX_IN_FLIGHT);
}

static int run_until(struct client *client, int in_flight, double deadline, struct prong_error *err)
{
    int64_t submitted = 0, done = 0;
    do {
        bool submits = submitted == 0 || (submitted - done < in_flight && clock_now() < deadline);
        if ((submits ? client_submit(client, &client->slots[submitted++ % in_flight], err)
                     : client_wait(client, &client->slots[done++ % in_flight], err)) < 0)
            return -1;
    } while (done < submitted || clock_now() < deadline);
    return 0;
}

/* The first batch starts the workers and the GPU, and is not timed. Filling and draining the
 * pipeline are. */
static int time_throughput(struct client *client, const struct bench *bench,
                           struct prong_error *err)
{
    if (client_make_batch(client, err) < 0)
        return -1;
    int in_flight = batches_in_flight(client);
    for (int i = 0; i < in_flight; i++)
        if (client_allocate(client, &client->slots[i], err) < 0)
            return -1;
    struct prong_stats before = prong_get_stats(client->engine);
    double start = clock_now();
    /* On a busy machine, the CPU's threads may take the whole of a very short run. */
    enum { MAX_RUNS = 100 };
    struct prong_stats after = before;
    for (int i = 0; i < MAX_RUNS && after.gpu_samples == before.gpu_samples; i++) {
        if (run_until(client, in_flight, start + bench->seconds, err) < 0)
            return -1;
        after = prong_get_stats(client->engine);
    }
    double seconds = clock_now() - start;
    int64_t on_gpu = after.gpu_samples - before.gpu_samples;
    int64_t samples = on_gpu + after.cpu_samples - before.cpu_samples;
    if (check_gpu_was_used(on_gpu, err) < 0)
        return -1;
    if (!client->is_on_gpu)
        printf("threads: %d, samples in a batch: %d\n", bench->threads,
               client->engine->accelerator->batch_samples);
    printf("images/s%s: %.0f (the GPU made %lld of %lld samples)\n",
           client->is_on_gpu ? " into GPU memory" : "", (double)samples / seconds,
           (long long)on_gpu, (long long)samples);
    return 0;
}

/* One thread has all the device's memory, so that its batches fill the device. */
static int check_and_time_stages(const struct bench *bench, const struct bench_case *chosen,
                                 struct prong_error *err)
{
    struct client gpu = {0}, cpu = {0};
    bool failed = client_open(&gpu, bench, chosen, bench->accelerator, 1, err) < 0 ||
                  client_open(&cpu, bench, chosen, "none", bench->threads, err) < 0 ||
                  compare_samples(&gpu, &cpu, bench->scale.checked_samples, err) < 0 ||
                  time_stages(&gpu, bench->scale.checked_samples, err) < 0;
    client_close(&cpu);
    client_close(&gpu);
    return failed ? -1 : 0;
}

static int run_case(const struct bench *bench, const struct bench_case *chosen,
                    struct prong_error *err)
{
    printf("\nrecipe: %s\n", chosen->name);
    bool failed = check_and_time_stages(bench, chosen, err) < 0;
    for (int is_on_gpu = 0; is_on_gpu <= 1 && !failed; is_on_gpu++) {
        struct client client = {.is_on_gpu = is_on_gpu};
        failed = client_open(&client, bench, chosen, bench->accelerator, bench->threads, err) < 0 ||
                 time_throughput(&client, bench, err) < 0;
        client_close(&client);
    }
    return failed ? -1 : 0;
}

/* Finds the back end as the prong program does, and names it to the engine, which would not look
 * beside a program. */
static int load_backend(struct gpu_device_list *found, struct prong_error *err)
{
    struct gpu_search search = program_gpu_search();
    Dl_info library;
    if (gpu_discover(found, &search, err) < 0)
        return -1;
    if (!dladdr(found->backend, &library) || setenv("PRONG_GPU_LIBRARY", library.dli_fname, 1) < 0)
        return fail_with(err, "cannot set PRONG_GPU_LIBRARY to the back end's file");
    return 0;
}

static bool is_chosen(const struct bench_case *candidate, const char *choice)
{
    return strcmp(choice, "all") == 0 || strcmp(choice, candidate->name) == 0 ||
           (strcmp(choice, "jobs") == 0 && !candidate->layer);
}

static int run_cases(struct bench *bench, struct prong_error *err)
{
    struct gpu_device_list found;
    if ((strcmp(bench->accelerator, "gpu") == 0 ? load_backend(&found, err)
                                                : gpu_discover_emulated(&found, err)) < 0)
        return -1;
    bench->scale = strcmp(found.backend->name, "emulated") == 0 ? emulated_scale : full_scale;
    struct repeated_pack pack;
    if (write_repeated_pack(bench->pack, bench->folder, bench->scale.pack_bytes, &pack, err) < 0)
        return -1;
    printf("%s: %s\n%lld tiled images, in a pack of %.0f MB\n", found.backend->name,
           found.devices->name, (long long)pack.distinct_images, (double)pack.bytes * 1e-6);
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        if (is_chosen(&cases[i], bench->choice) && run_case(bench, &cases[i], err) < 0)
            return -1;
    return 0;
}

static int run(struct bench *bench, struct prong_error *err)
{
    const char *parent = getenv("TMPDIR");
    if (path_format(bench->folder, err, "%s/gpu_bench-XXXXXX",
                    parent && *parent ? parent : P_tmpdir) < 0)
        return -1;
    if (!mkdtemp(bench->folder))
        return fail_errno(err, "create", bench->folder);
    int result = run_cases(bench, err);
    folder_remove(bench->folder, NULL);
    return result;
}

static int print_usage(void)
{
    fprintf(stderr, "usage: gpu_bench gpu|emulated PACK THREADS SECONDS [RECIPE|jobs|all "
                    "[JOBS_FOLDER]]\nrecipes:");
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        fprintf(stderr, " %s", cases[i].name);
    fprintf(stderr, "\n");
    return 2;
}

int main(int argc, char **argv)
{
    if (argc < 5 || argc > 7)
        return print_usage();
    long threads = strtol(argv[3], NULL, 10);
    struct bench bench = {.accelerator = argv[1],
                          .pack = argv[2],
                          /* Further threads would not use the GPU. */
                          .threads = (int)CLAMP(threads, 1, MAX_GPU_CONTEXTS),
                          .seconds = strtod(argv[4], NULL),
                          .choice = argc > 5 ? argv[5] : cases->name,
                          .jobs_folder = argc > 6 ? argv[6] : PRONG_JOBS_FOLDER};
    bool is_known = false;
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        is_known |= is_chosen(&cases[i], bench.choice);
    if (threads < 1 || !is_known ||
        (strcmp(argv[1], "gpu") != 0 && strcmp(argv[1], "emulated") != 0))
        return print_usage();
    struct prong_error err;
    if (run(&bench, &err) == 0)
        return 0;
    fprintf(stderr, "gpu_bench: %s\n", err.text);
    return 1;
}
