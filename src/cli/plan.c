/* prong plan JOB */
#include "src/cli/commands.h"

#include "io/dataset/arrays.h"
#include "src/base/files.h"
#include "src/base/text.h"
#include "src/base/thread.h"
#include "src/cli/console.h"
#include "src/cli/show_passes.h"
#include "src/cli/show_stages.h"
#include "src/cli/storage_cost.h"
#include "src/engine/cost_model.h"
#include "src/engine/job_accelerator.h"
#include "src/engine/order.h"
#include "src/engine/plan_choice.h"
#include "src/engine/strip_size.h"
#include "src/gpu/program.h"

static const double seconds_to_measure = 0.5;

struct estimate {
    struct job job; /* a copy that owns nothing, with the choices made */
    const struct dataset *dataset;
    struct kernels kernels;
    int cores, threads;
    struct cost_model model, packed;
    struct storage_cost storage;
    double write_seconds; /* of a core, for a sample */
};

static bool would_be_transcoded(const struct dataset *dataset)
{
    return !dataset->pack && !dataset_arrays(dataset);
}

static int measure(struct estimate *estimate, struct prong_error *err)
{
    struct job *job = &estimate->job;
    estimate->cores = thread_cpu_count();
    estimate->threads = job->threads ? (int)MIN(job->threads, estimate->cores) : estimate->cores;
    job->pipeline.strip_bytes = strips_choose(job, estimate->dataset, &estimate->kernels);
    if (storage_measure(&estimate->storage, job, err) < 0)
        return fail_in(err, "output.path");
    estimate->write_seconds =
        estimate->storage.cpu_seconds_per_byte * (double)job->pipeline.store.typical_bytes;
    if (cost_model_fit(&estimate->model, &job->pipeline, estimate->dataset, &estimate->kernels,
                       false, seconds_to_measure, err) < 0)
        return -1;
    estimate->packed = estimate->model;
    if (would_be_transcoded(estimate->dataset) &&
        cost_model_fit(&estimate->packed, &job->pipeline, estimate->dataset, &estimate->kernels,
                       true, seconds_to_measure, err) < 0)
        return -1;
    if (job->pipeline.dataset.cache)
        estimate->model = estimate->packed;
    return 0;
}

static void show_times(const struct estimate *estimate)
{
    static const char *const other_names[WORK_COUNT] = {
        [WORK_READ] = "read",          [WORK_DECODE] = "decode",
        [WORK_PLAN] = "draw and plan", [WORK_STORE] = "store and hash",
        [WORK_CONVOLVE] = "convolve",  [WORK_TARGETS] = "targets"};
    static const char *const array_names[WORK_COUNT] = {[WORK_READ] = "open",
                                                        [STAGE_PASS] = "read and passes",
                                                        [WORK_STORE] = "hash",
                                                        [WORK_TARGETS] = "mask"};
    printf("\nMicroseconds of a core for the average sample (%s kernels, fitted to %d samples%s)\n",
           estimate->kernels.isa, estimate->model.measured,
           estimate->job.pipeline.dataset.cache ? " as dataset.cache packs them" : "");
    bool is_array = estimate->job.pipeline.store.is_array;
    for (int i = 0; i < WORK_COUNT; i++) {
        /* In the order in which the work is done. */
        int work = i < WORK_STORE ? (i + WORK_READ) % WORK_STORE : i;
        if (estimate->model.seconds[work] > 0)
            printf("  %-16s %9.1f\n",
                   is_array && array_names[work] ? array_names[work]
                   : work < STAGE_KIND_COUNT     ? stage_traits[work].name
                                                 : other_names[work],
                   estimate->model.seconds[work] * 1e6);
    }
    const struct write_mode *mode = &estimate->storage.mode;
    printf("  %-16s %9.1f  with %s, into %s segments\n", "write", estimate->write_seconds * 1e6,
           write_method_names[mode->method], mode->recycles ? "recycled" : "new");
}

/* Workers write their own samples. Under WRITE_HDF5 a writer does, and it has a core of its own
 * where they leave one. */
static double seconds_with_writing(const struct estimate *estimate, const struct cost_model *model)
{
    bool is_beside =
        estimate->storage.mode.method == WRITE_HDF5 && estimate->threads < estimate->cores;
    return model->total + (is_beside ? 0 : estimate->write_seconds);
}

static double storage_limit(const struct estimate *estimate)
{
    const struct storage_cost *storage = &estimate->storage;
    bool is_parallel = write_mode_is_parallel(&storage->mode);
    return storage->bytes_per_second * (is_parallel ? estimate->threads : 1) /
           (double)estimate->job.pipeline.store.typical_bytes;
}

static int estimate_gpu(const struct estimate *estimate, struct device_costs *costs,
                        struct prong_error *err)
{
    const struct job *job = &estimate->job;
    struct gpu_search search = program_gpu_search();
    struct gpu_device_list found;
    struct accelerator *accelerator =
        job_find_gpus(job, &search, &found, err) < 0
            ? NULL
            : job_open_gpu(job, estimate->dataset, &found, 0, &estimate->kernels, estimate->threads,
                           err);
    if (!accelerator &&
        (job->accelerator == ACCELERATOR_AUTO || job->accelerator == ACCELERATOR_NONE)) {
        console_printf("\nNo GPU, as %s.\n", err->text);
        return 0;
    }
    int result = accelerator ? plan_measure_cuts(costs, accelerator, job, estimate->dataset,
                                                 &estimate->kernels, seconds_to_measure / 2, err)
                             : -1;
    if (result == 0)
        printf("\nCuts between the CPU and %s (%s)\n  %-16s %9s %9s %9s\n",
               accelerator->device.name, accelerator->backend->name, "plan.cut", "host us",
               "device us", "samples/s");
    accelerator_close(accelerator);
    for (enum cut cut = CUT_BEFORE_DECODE; result == 0 && cut < CUT_COUNT; cut++) {
        if (costs->gpu[cut].device == 0)
            continue;
        costs->gpu[cut].host +=
            costs->cpu - estimate->model.total + estimate->model.seconds[WORK_TARGETS];
        struct device_split split = device_split_with_gpu(costs, &job->watts, cut);
        printf("  %-16s %9.1f %9.1f %9.0f\n", cut_names[cut], costs->gpu[cut].host * 1e6,
               costs->gpu[cut].device * 1e6, split.cpu_rate + split.gpu_rate);
    }
    return result < 0 ? fail_in(err, "accelerator") : 0;
}

static double estimate_csd(const struct estimate *estimate)
{
    const struct csd_settings *csd = &estimate->job.csd;
    if (!csd->partition)
        return 0;
    int64_t threads = MAX(csd->threads, 1);
    double rate =
        (double)threads / (estimate->packed.total + estimate->write_seconds) / csd->slowdown;
    printf("  %-16s %9.0f  with %lld thread%s, %s\n", "CSD", rate, (long long)threads,
           threads == 1 ? "" : "s", csd->launch ? "if its cores are as fast as these" : "emulated");
    return rate;
}

static int estimate_rate(const struct estimate *estimate, double *rate, struct prong_error *err)
{
    const struct job *job = &estimate->job;
    struct device_costs costs = {.threads = estimate->threads,
                                 .cpu = seconds_with_writing(estimate, &estimate->model)};
    if (estimate_gpu(estimate, &costs, err) < 0)
        return -1;
    struct device_split split = device_split_choose(&costs, job);
    bool hosts_work = !job->csd.partition || job->csd.strategy != STRATEGY_CSD_ONLY;
    printf("\nPredicted samples a second for one rank, planned for least %s\n",
           goal_names[job->plan.goal]);
    printf("  %-16s %9.0f  with %d thread%s\n", "CPU", hosts_work * split.cpu_rate,
           estimate->threads, estimate->threads == 1 ? "" : "s");
    if (split.uses_gpu)
        printf("  %-16s %9.0f  cut %s\n", "GPU", hosts_work * split.gpu_rate, cut_names[split.cut]);
    double made = hosts_work * (split.cpu_rate + split.gpu_rate) + estimate_csd(estimate);
    *rate = MIN(made, storage_limit(estimate));
    printf("  %-16s %9.1f%s\n", "in all", *rate,
           *rate < made ? "  which is all that this file system was seen to take" : "");
    if (split.joules > 0)
        printf("A sample takes %.3g J on the host, modelled from the job's watts.\n", split.joules);
    if (would_be_transcoded(estimate->dataset) && !job->pipeline.dataset.cache)
        printf("From a pack the CPU would make about %.0f: see prong pack, or dataset.cache.\n",
               estimate->threads / seconds_with_writing(estimate, &estimate->packed));
    return 0;
}

static void show_bytes(const char *name, double bytes, const char *after)
{
    char text[32];
    printf("  %-16s %9s%s\n", name, text_of_bytes(text, sizeof text, bytes), after);
}

static void show_disk(const struct estimate *estimate, const struct phases *phases, double rate)
{
    const struct job *job = &estimate->job;
    int64_t length = order_samples(&job->pipeline, estimate->dataset);
    double samples = (double)length, sample = (double)job->pipeline.store.typical_bytes;
    double epoch = samples * sample, needed = phases_disk_bytes(phases, length, 1);
    bool has_window = job->window.bytes || job->window.segments;
    puts("\nDisk");
    const struct store *store = &job->pipeline.store;
    show_bytes("a sample", sample,
               store->sizes_vary ? "  on average, of a few that were drawn" : "");
    if (store->sizes_vary)
        show_bytes("its room", (double)store->sample_bytes,
                   "  of which the rest is a hole in the file");
    if (store->has_objects)
        show_bytes("its objects", estimate->model.objects_bytes,
                   "  on average, which the lines below leave out");
    show_bytes("an epoch", epoch, "");
    double on_many = phases_disk_bytes(phases, length, 64);
    show_bytes("space needed", needed,
               on_many > needed ? "  for the window, on one rank"
               : has_window     ? "  for the window"
                                : "  for all epochs");
    if (on_many > needed)
        show_bytes("on 64 ranks", on_many,
                   "  as segments grow with the ranks; a window in bytes does not");
    show_bytes("space free", estimate->storage.free_bytes,
               needed > estimate->storage.free_bytes
                   ? "  which is too little: set output.window, or fewer epochs"
                   : "");
    if (estimate->model.bytes_read > 0)
        show_bytes("reads", rate * estimate->model.bytes_read, "/s for each rank");
    show_bytes("writes", rate * sample, "/s for each rank");
    show_bytes("one thread got", estimate->storage.bytes_per_second, "/s");
    printf("\nOne rank takes about %.1f s for an epoch of %.0f samples.\n", samples / rate,
           samples);
}

static int plan(const struct arguments *arguments, struct prong_engine *engine,
                struct prong_error *err)
{
    const struct job *job = phases_at(&engine->phases, arguments->epoch)->job;
    struct estimate estimate = {
        .job = *job, .dataset = &engine->dataset, .kernels = engine->kernels};
    if (measure(&estimate, err) < 0)
        return -1;
    struct sampler *sampler =
        sampler_create(&estimate.job.pipeline, estimate.dataset, &estimate.kernels);
    int result = !sampler ? fail_memory(err)
                 : job->pipeline.store.is_array
                     ? show_passes(stdout, sampler, arguments->epoch, err)
                     : show_stages(stdout, sampler, arguments->epoch, err);
    sampler_destroy(sampler);
    if (result < 0)
        return -1;
    show_times(&estimate);
    double rate;
    if (estimate_rate(&estimate, &rate, err) < 0)
        return -1;
    show_disk(&estimate, &engine->phases, rate);
    return fflush(stdout) == 0 ? 0 : fail_errno(err, "write to", "standard output");
}

int command_plan(const struct arguments *arguments, MPI_Comm comm, struct prong_error *err)
{
    (void)comm;
    return command_with_engine(arguments, plan, err);
}
