#include "io/packer/local_cache.h"

#include "io/dataset/view.h"
#include "io/packer/attempt.h"
#include "io/packer/cache_folder.h"
#include "io/packer/part_workers.h"
#include "src/base/clock.h"
#include "src/base/files.h"
#include "src/base/stop.h"
#include "src/base/thread.h"

static const double sleep_seconds = 0.002, estimate_after_seconds = 1;

struct local_packer {
    struct pack_attempt attempt;
    struct part_workers_config config;
    double start;
    int64_t packed_before; /* in the parts that are finished */
    atomic_int_least64_t reused;
    bool has_estimated;
};

/* It is a warning since hosts show only those by default, and would seem to hang. */
static void estimate_once(struct local_packer *packer, int64_t packed)
{
    const struct pack_planner *planner = &packer->attempt.planner;
    double seconds = clock_now() - packer->start;
    if (packer->has_estimated || !packed || seconds < estimate_after_seconds)
        return;
    packer->has_estimated = true;
    double total = seconds * (double)planner->plan.missing_samples / (double)packed;
    bool is_long = total >= 120;
    log_warning(planner->log,
                "packing %lld images into %s takes about %.0f %s; later runs reuse the pack",
                (long long)planner->plan.missing_samples, planner->folder,
                is_long ? total / 60 : total, is_long ? "minutes" : "s");
}

static int write_part(struct local_packer *packer, int64_t part, struct prong_error *err)
{
    const struct pack_planner *planner = &packer->attempt.planner;
    if (stop_check(err) < 0 || lease_check(planner->folder, packer->attempt.lease_token, err) < 0)
        return -1;
    struct part_workers *workers =
        part_workers_start(&packer->config, planner->parts_folder, &planner->index, part, err);
    if (!workers)
        return -1;
    do {
        clock_sleep(sleep_seconds);
        if (stop_check(err) < 0) {
            part_workers_finish(workers, &(struct prong_error){0});
            return -1;
        }
        estimate_once(packer, packer->packed_before + part_workers_packed(workers));
    } while (!part_workers_is_done(workers));
    packer->packed_before += part_workers_packed(workers);
    return part_workers_finish(workers, err);
}

static int write_parts(struct local_packer *packer, struct prong_error *err)
{
    const struct pack_planner *planner = &packer->attempt.planner;
    struct reuse *reuse =
        reuse_open(planner->dataset, planner->folder, &planner->plan.earlier, err);
    packer->config.reuse = reuse;
    packer->config.reused = &packer->reused;
    int result = reuse ? 0 : -1;
    for (int64_t i = 0; result == 0 && i < planner->plan.missing_count; i++)
        result = write_part(packer, planner->plan.missing[i], err);
    reuse_close(reuse);
    return result;
}

static int fill(struct local_packer *packer, struct prong_error *err)
{
    struct pack_attempt *attempt = &packer->attempt;
    const struct pack_planner *planner = &attempt->planner;
    if (pack_attempt_begin(attempt, err) < 0)
        return -1;
    if (planner->plan.is_complete) {
        log_info(planner->log, "using the cached pack %s", planner->folder);
        return 0;
    }
    log_info(planner->log, "packing %lld images into %s", (long long)planner->plan.missing_samples,
             planner->folder);
    packer->start = clock_now();
    if (write_parts(packer, err) < 0) {
        /* A lost lease is the cause of whatever else has failed. */
        lease_check(planner->folder, attempt->lease_token, err);
        return -1;
    }
    if (pack_attempt_collect(attempt, err) < 0 || pack_attempt_publish(attempt, err) < 0)
        return -1;
    pack_attempt_summarize(attempt, packer->reused, clock_now() - packer->start);
    return 0;
}

static int replace_by_pack(struct dataset *dataset, const char *path, struct prong_error *err)
{
    struct dataset_settings packed = dataset_settings_of_pack(&dataset->settings, path);
    struct buffer description = {0};
    dataset_close(dataset);
    int result = dataset_describe_pack(path, &description, err);
    if (result == 0)
        result = dataset_open(dataset, &packed, &description, err);
    buffer_free(&description);
    return result;
}

/* It takes all CPUs, whatever the job's `threads`, since the node's other processes wait. */
static int make_pack(const struct dataset *source, const char *path, struct dataset_stamps stamps,
                     const struct cached_pack *pack, const struct kernels *kernels,
                     const struct logger *log, struct prong_error *err)
{
    struct local_packer packer = {
        .attempt = {.planner = {.dataset = source,
                                .stamps = stamps,
                                .folder = path,
                                .ranks = 1,
                                .is_cached = true,
                                .earlier = pack->earlier,
                                .log = log},
                    .waiting_level = PRONG_LOG_WARNING},
        .config = {.dataset = source, .kernels = kernels, .threads = thread_cpu_count()}};
    int result = fill(&packer, err);
    pack_attempt_end(&packer.attempt);
    return result;
}

static int cache_source(struct dataset *source, bool has_own_names, const struct kernels *kernels,
                        const struct logger *log, struct prong_error *err)
{
    char folder[PATH_MAX], path[PATH_MAX];
    struct pack_name name;
    struct cached_pack pack;
    int result = cache_folder_of(source, folder, log, err);
    if (result <= 0 || pack_name_make(&name, source, has_own_names, err) < 0)
        return result ? -1 : 0;
    result = cache_folder_prepare(folder, source, &name, log, &pack, err);
    if (result == 0) {
        result = path_format(path, err, "%s/%s", folder, pack.name);
        if (result == 0)
            result = make_pack(source, path, name.stamps, &pack, kernels, log, err);
        cache_folder_finish(folder, source, &name, log, &pack);
    }
    if (result == 0)
        result = replace_by_pack(source, path, err);
    source->has_cache_lock = pack.lock_fd >= 0;
    source->cache_lock_fd = pack.lock_fd;
    return result;
}

int local_cache_use(struct dataset *dataset, bool has_own_names, const struct kernels *kernels,
                    const struct logger *log, struct prong_error *err)
{
    if (cache_is_skipped(dataset, log))
        return 0;
    for (int i = 0; i < dataset_source_count(dataset); i++)
        if (cache_source(dataset_source_at(dataset, i), has_own_names, kernels, log, err) < 0)
            return -1;
    return view_find_packs(dataset, err);
}
