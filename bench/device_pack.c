/* Times what a GPU's sample from a pack costs the host, for each way that its tiles can reach the
 * device. It builds batches for the emulation and submits none, so it needs no GPU, and leaves out
 * the driver's time. docs/gpu-kernels.md has the results.
 *
 * usage: bench_device_pack JOB PACK MIB [KEY=VALUE...]
 * The pack's tiled records are repeated up to MIB, in a temporary folder. */
#include "bench/gpu_inputs.h"
#include "src/base/clock.h"
#include "src/base/files.h"
#include "src/engine/api.h"
#include "src/engine/job_accelerator.h"

#include <stdlib.h>

enum { ROUNDS = 9, ROUND_SAMPLES = 8192, MAX_OVERRIDES = 16 };

static const struct way {
    const char *name;
    enum batch_input input;
    struct pack_limits limits;
} ways[] = {
    {"copied", INPUT_COPIED_TILES, {0}},
    {"streamed", INPUT_STREAMED, {.pinned = INT64_MAX}},
    {"resident", INPUT_RESIDENT, {.resident = INT64_MAX}},
};

struct bench {
    struct prong_engine *engine;
    struct sampler *sampler;
    struct accelerator *accelerator;
    int64_t position;
};

/* Returns how many samples it holds, or -1. Adds those that went the way `input` to `*hits`. */
static int build_batch(struct bench *bench, enum batch_input input, int64_t *hits,
                       struct prong_error *err)
{
    struct batch_builder *builder = &bench->accelerator->contexts->streams->builder;
    struct sampler *sampler = bench->sampler;
    int64_t count = bench->engine->dataset.catalog.count;
    batch_begin(builder, NULL);
    for (int added = 1; added && builder->samples < builder->max_samples;
         bench->position += added) {
        if (sampler_choose(sampler, bench->position / count, bench->position % count, err) < 0)
            return -1;
        added = batch_add(builder, sampler->source, &sampler->reader.tiled, &sampler->plan, err);
        if (added < 0 ||
            tiled_crop_confirm(&sampler->reader.tiled.crop, &bench->engine->kernels, err) < 0)
            return -1;
        *hits += added && builder->last_input == input;
    }
    if (!builder->samples)
        return fail_with(err, "an image is too large; raise accelerator_memory_mib");
    batch_finish(builder, NULL);
    return builder->samples;
}

static int compare_doubles(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static int time_way(struct bench *bench, const struct way *way, struct prong_error *err)
{
    struct pack *pack = bench->engine->dataset.pack;
    double start = clock_now(), microseconds[ROUNDS];
    accelerator_drop_pack(bench->accelerator, pack);
    bench->accelerator->config.pack_limits = way->limits;
    accelerator_use_pack(bench->accelerator, pack, NULL);
    double first = clock_now() - start;
    device_pack_wait(bench->accelerator->pack);
    double all = clock_now() - start;
    int64_t hits = 0, total = 0;
    for (int round = 0; round < ROUNDS; round++) {
        int samples = 0;
        start = clock_thread_seconds();
        for (int built; samples < ROUND_SAMPLES; samples += built)
            if ((built = build_batch(bench, way->input, &hits, err)) < 0)
                return -1;
        microseconds[round] = (clock_thread_seconds() - start) * 1e6 / samples;
        total += samples;
    }
    qsort(microseconds, ROUNDS, sizeof *microseconds, compare_doubles);
    printf("%-9s %9.2f %9.2f %9.2f %8.1f%% %9.3f %9.3f\n", way->name, microseconds[ROUNDS / 2],
           microseconds[0], microseconds[ROUNDS - 1], 100.0 * (double)hits / (double)total, first,
           all);
    return 0;
}

static int time_ways(struct bench *bench, struct prong_error *err)
{
    struct prong_engine *engine = bench->engine;
    struct gpu_device_list found;
    if (gpu_discover_emulated(&found, err) < 0 ||
        !(bench->accelerator =
              job_open_gpu(engine->job, &engine->dataset, &found, 0, &engine->kernels, 1, err)))
        return -1;
    bench->sampler = sampler_create(&engine->job->pipeline, &engine->dataset, &engine->kernels);
    if (!bench->sampler)
        return fail_memory(err);
    printf("%lld images; microseconds of one core for each sample\n"
           "%-9s %9s %9s %9s %9s %9s %9s\n",
           (long long)engine->dataset.catalog.count, "tiles", "median", "min", "max", "that way",
           "start s", "ready s");
    for (size_t i = 0; i < COUNT_OF(ways); i++)
        if (time_way(bench, &ways[i], err) < 0)
            return -1;
    return 0;
}

static int run(int argc, char **argv, const char *folder, struct prong_error *err)
{
    struct repeated_pack written;
    char path[PATH_MAX];
    const char *overrides[MAX_OVERRIDES + 1] = {path};
    for (int i = 4; i < argc; i++)
        overrides[i - 3] = argv[i];
    struct prong_options options = {.job_path = argv[1],
                                    .overrides = overrides,
                                    .override_count = argc - 3,
                                    .flags = PRONG_MAP_PACK};
    struct bench bench = {0};
    bool failed =
        write_repeated_pack(argv[2], folder, strtoul(argv[3], NULL, 10) << 20, &written, err) < 0 ||
        path_format(path, err, "dataset.path=%s", folder) < 0 ||
        prong_open(&bench.engine, &options, err) != PRONG_OK || time_ways(&bench, err) < 0;
    sampler_destroy(bench.sampler);
    accelerator_close(bench.accelerator);
    prong_close(bench.engine);
    return failed ? -1 : 0;
}

int main(int argc, char **argv)
{
    if (argc < 4 || argc > 4 + MAX_OVERRIDES || strtol(argv[3], NULL, 10) < 1) {
        fprintf(stderr, "usage: bench_device_pack JOB PACK MIB [KEY=VALUE...]\n");
        return 2;
    }
    char folder[PATH_MAX];
    const char *parent = getenv("TMPDIR");
    struct prong_error err;
    int result =
        path_format(folder, &err, "%s/device_pack-XXXXXX", parent && *parent ? parent : P_tmpdir);
    if (result == 0 && !mkdtemp(folder))
        result = fail_errno(&err, "create", folder);
    if (result == 0) {
        result = run(argc, argv, folder, &err);
        folder_remove(folder, NULL);
    }
    if (result < 0)
        fprintf(stderr, "bench_device_pack: %s\n", err.text);
    return result < 0;
}
