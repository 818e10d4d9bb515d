/* prong plan JOB */
#include "src/cli/commands.h"

#include "src/base/files.h"
#include "src/base/text.h"
#include "src/cli/show_stages.h"
#include "src/cli/storage_cost.h"
#include "src/engine/cost_model.h"
#include "src/engine/plan_choice.h"
#include "src/engine/strip_size.h"

#include <sched.h>

static const double seconds_to_measure = 0.5;

struct forecast {
    struct job job; /* a copy that owns nothing, with the choices made */
    const struct dataset *dataset;
    struct kernels kernels;
    int cores, threads;
    struct cost_model model, packed;
    struct storage_cost storage;
    double write_seconds; /* of a core, for a sample */
};

static int count_cores(void)
{
    cpu_set_t cpus;
    return sched_getaffinity(0, sizeof cpus, &cpus) == 0 ? CPU_COUNT(&cpus) : 1;
}

static int measure(struct forecast *own, struct prong_error *err)
{
    struct job *job = &own->job;
    if (kernels_from_environment(&own->kernels, err) < 0)
        return -1;
    own->cores = count_cores();
    own->threads = job->threads ? (int)MIN(job->threads, own->cores) : own->cores;
    job->plan.strip_bytes = strips_choose(job, own->dataset, &own->kernels);
    if (storage_measure(&own->storage, job->output_path, err) < 0)
        return fail_in(err, "output.path");
    own->write_seconds = own->storage.cpu_seconds_per_byte * (double)job->store.sample_bytes;
    if (cost_model_fit(&own->model, job, own->dataset, &own->kernels, false, seconds_to_measure,
                       err) < 0)
        return -1;
    own->packed = own->model;
    if (!own->dataset->pack && cost_model_fit(&own->packed, job, own->dataset, &own->kernels, true,
                                              seconds_to_measure, err) < 0)
        return -1;
    if (job->dataset.cache)
        own->model = own->packed;
    return 0;
}

static void show_times(const struct forecast *own)
{
    static const char *const other_names[WORK_COUNT] = {[WORK_READ] = "read",
                                                        [WORK_DECODE] = "decode",
                                                        [WORK_PLAN] = "draw and plan",
                                                        [WORK_STORE] = "store and hash",
                                                        [WORK_CONVOLVE] = "convolve"};
    printf("\nMicroseconds of a core for the average sample (%s kernels, fitted to %d samples%s)\n",
           own->kernels.isa, own->model.measured,
           own->job.dataset.cache ? " as dataset.cache packs them" : "");
    for (int i = 0; i < WORK_COUNT; i++) {
        /* In the order of a sample's way. */
        int work = i < WORK_STORE ? (i + WORK_READ) % WORK_STORE : i;
        if (own->model.seconds[work] > 0)
            printf("  %-16s %9.1f\n",
                   work < STAGE_KIND_COUNT ? stage_traits[work].name : other_names[work],
                   own->model.seconds[work] * 1e6);
    }
    printf("  %-16s %9.1f\n", "write", own->write_seconds * 1e6);
}

/* The writer has a core of its own only where the workers leave one. */
static double seconds_with_writing(const struct forecast *own, const struct cost_model *model)
{
    return model->total + (own->threads < own->cores ? 0 : own->write_seconds);
}

static int forecast_gpu(const struct forecast *own, struct device_costs *costs,
                        struct prong_error *err)
{
    const struct job *job = &own->job;
    struct accelerator *accelerator = accelerator_open_first(job, &own->kernels, own->threads, err);
    if (!accelerator &&
        (job->accelerator == ACCELERATOR_AUTO || job->accelerator == ACCELERATOR_NONE)) {
        printf("\nNo GPU, as %s.\n", err->text);
        return 0;
    }
    int result = accelerator ? choice_measure_cuts(costs, accelerator, job, own->dataset,
                                                   &own->kernels, seconds_to_measure / 2, err)
                             : -1;
    if (result == 0)
        printf("\nCuts between the CPU and %s (%s)\n  %-16s %9s %9s %9s\n",
               accelerator->device.name, accelerator->backend->name, "plan.cut", "host us",
               "device us", "samples/s");
    accelerator_close(accelerator);
    for (enum cut cut = CUT_BEFORE_DECODE; result == 0 && cut < CUT_COUNT; cut++) {
        if (costs->gpu[cut].device == 0)
            continue;
        costs->gpu[cut].host += costs->cpu - own->model.total;
        struct division division = division_with_gpu(costs, &job->watts, cut);
        printf("  %-16s %9.1f %9.1f %9.0f\n", cut_names[cut], costs->gpu[cut].host * 1e6,
               costs->gpu[cut].device * 1e6, division.cpu_rate + division.gpu_rate);
    }
    return result < 0 ? fail_in(err, "accelerator") : 0;
}

static double forecast_csd(const struct forecast *own)
{
    const struct csd_settings *csd = &own->job.csd;
    if (!csd->partition)
        return 0;
    int64_t threads = MAX(csd->threads, 1);
    double rate = (double)threads / (own->packed.total + own->write_seconds) / csd->slowdown;
    printf("  %-16s %9.0f  with %lld thread%s, %s\n", "CSD", rate, (long long)threads,
           threads == 1 ? "" : "s", csd->launch ? "if its cores are as fast as these" : "emulated");
    return rate;
}

static int forecast_rate(const struct forecast *own, double *rate, struct prong_error *err)
{
    const struct job *job = &own->job;
    struct device_costs costs = {.threads = own->threads,
                                 .cpu = seconds_with_writing(own, &own->model)};
    if (forecast_gpu(own, &costs, err) < 0)
        return -1;
    struct division division = division_choose(&costs, job);
    bool hosts_work = !job->csd.partition || job->csd.strategy != STRATEGY_CSD_ONLY;
    printf("\nPredicted samples a second for one rank, planned for least %s\n",
           goal_names[job->plan.goal]);
    printf("  %-16s %9.0f  with %d thread%s\n", "CPU", hosts_work * division.cpu_rate, own->threads,
           own->threads == 1 ? "" : "s");
    if (division.uses_gpu)
        printf("  %-16s %9.0f  cut %s\n", "GPU", hosts_work * division.gpu_rate,
               cut_names[division.cut]);
    double made = hosts_work * (division.cpu_rate + division.gpu_rate) + forecast_csd(own);
    *rate = MIN(made, own->storage.bytes_per_second / (double)job->store.sample_bytes);
    printf("  %-16s %9.1f%s\n", "in all", *rate,
           *rate < made ? "  which is all that one writer gets to this disk" : "");
    if (division.joules > 0)
        printf("A sample takes %.3g J on the host, modelled from the job's watts.\n",
               division.joules);
    if (!own->dataset->pack && !job->dataset.cache)
        printf("From a pack the CPU would make about %.0f: see prong pack, or dataset.cache.\n",
               own->threads / seconds_with_writing(own, &own->packed));
    return 0;
}

static void show_bytes(const char *name, double bytes, const char *after)
{
    char text[32];
    printf("  %-16s %9s%s\n", name, text_of_bytes(text, sizeof text, bytes), after);
}

static void show_disk(const struct forecast *own, const struct phases *phases, double rate)
{
    const struct job *job = &own->job;
    double samples = (double)own->dataset->catalog.count, sample = (double)job->store.sample_bytes;
    double epoch = samples * sample,
           needed = phases_disk_bytes(phases, own->dataset->catalog.count, 1);
    bool has_window = job->window.bytes || job->window.segments;
    puts("\nDisk");
    show_bytes("a sample", sample, "");
    show_bytes("an epoch", epoch, "");
    double on_many = phases_disk_bytes(phases, own->dataset->catalog.count, 64);
    show_bytes("space needed", needed,
               on_many > needed ? "  for the window, on one rank"
               : has_window     ? "  for the window"
                                : "  for all epochs");
    if (on_many > needed)
        show_bytes("on 64 ranks", on_many,
                   "  as segments grow with the ranks; a window in bytes does not");
    show_bytes("space free", own->storage.free_bytes,
               needed > own->storage.free_bytes
                   ? "  which is too little: set output.window, or fewer epochs"
                   : "");
    if (own->model.bytes_read > 0)
        show_bytes("reads", rate * own->model.bytes_read, "/s for each rank");
    show_bytes("writes", rate * sample, "/s for each rank");
    show_bytes("one writer got", own->storage.bytes_per_second, "/s");
    printf("\nOne rank takes about %.1f s for an epoch of %.0f samples.\n", samples / rate,
           samples);
}

static int plan(const struct arguments *arguments, const struct phases *phases,
                const struct dataset *dataset, struct prong_error *err)
{
    const struct job *job = phases_at(phases, arguments->epoch)->job;
    struct forecast own = {.job = *job, .dataset = dataset};
    if (measure(&own, err) < 0)
        return -1;
    struct sampler *sampler = sampler_create(&own.job, dataset, &own.kernels);
    int result = sampler ? show_stages(stdout, sampler, arguments->epoch, err) : fail_memory(err);
    sampler_destroy(sampler);
    if (result < 0)
        return -1;
    show_times(&own);
    double rate;
    if (forecast_rate(&own, &rate, err) < 0)
        return -1;
    show_disk(&own, phases, rate);
    return fflush(stdout) == 0 ? 0 : fail_errno(err, "write to", "standard output");
}

int command_plan(const struct arguments *arguments, MPI_Comm comm, struct prong_error *err)
{
    (void)comm;
    return command_with_dataset(arguments, plan, err);
}
