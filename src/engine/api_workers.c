#include "src/engine/api_workers.h"

#include "src/base/thread.h"
#include "src/engine/api_suspects.h"
#include "src/engine/bad_budget.h"
#include "src/engine/job_accelerator.h"
#include "src/engine/plan_choice.h"

#include <dlfcn.h>
#include <string.h>

/* Looks beside the shared library, as in a build tree, and in its folder "prong", as installed. The
 * static library has only the folder that it was configured to be installed in. */
static struct gpu_search library_gpu_search(void)
{
    static const char anchor;
    struct gpu_search search = {.folders[2] = PRONG_INSTALLED_BACKENDS};
    Dl_info module;
    void *handle;
    /* Unlike the module's name, its origin is absolute, and so survives a change of directory. */
    if (dladdr1(&anchor, &module, &handle, RTLD_DL_LINKMAP) && module.dli_fname &&
        strncmp(basename(module.dli_fname), "libprong.so", strlen("libprong.so")) == 0 &&
        dlinfo(handle, RTLD_DI_ORIGIN, search.folders[0]) == 0)
        snprintf(search.folders[1], PATH_MAX, "%.*s/prong", PATH_MAX - 8, search.folders[0]);
    return search;
}

static int open_accelerator(struct prong_engine *engine, const struct job *job, int threads,
                            struct prong_error *err)
{
    struct gpu_search search = library_gpu_search();
    struct gpu_device_list found;
    struct prong_error why;
    if (job_find_gpus(job, &search, &found, &why) == 0) {
        if (engine->options.gpu >= found.count) {
            error_set(err, PRONG_ERROR_ACCELERATOR,
                      "the option gpu is %d, but this process sees %d GPUs; count them from 0",
                      engine->options.gpu, found.count);
            return -1;
        }
        struct accelerator_config config =
            job_gpu_config(job, &engine->dataset, &engine->kernels, threads);
        config.expects_gpu_destinations =
            engine->options.flags & PRONG_GPU_DESTINATIONS && store_uses_whole_slot(config.store);
        engine->accelerator = accelerator_open(&found, engine->options.gpu, &config, &why);
    }
    if (engine->accelerator)
        return 0;
    if (job->accelerator == ACCELERATOR_AUTO && engine->options.flags & PRONG_GPU_DESTINATIONS)
        log_warning(&engine->log, "the CPU makes all samples, as %s", why.text);
    else if (job->accelerator == ACCELERATOR_AUTO)
        log_info(&engine->log, "accelerator: none, as %s", why.text);
    return job_check_without_gpu(job, &why, err);
}

static int choose_devices(struct prong_engine *engine, struct job *job, int threads,
                          struct prong_error *err)
{
    /* A GPU's errors last as long as the process. */
    if (!engine->is_preview && !engine->accelerator_has_failed &&
        open_accelerator(engine, job, threads, err) < 0)
        return -1;
    struct accelerator *accelerator = engine->accelerator;
    if (accelerator)
        accelerator_use_pack(accelerator, engine->dataset.pack, &engine->log);
    struct plan_choice choice;
    if (plan_choose(&choice, job, &engine->dataset, &engine->kernels, accelerator, &engine->check,
                    err) < 0)
        return -1;
    engine->spares_cores = choice.spares_cores;
    if (choice.drops_accelerator) {
        log_info(&engine->log, "accelerator: none, as " PLAN_WITHOUT_ACCELERATOR);
        accelerator_close(accelerator);
        engine->accelerator = NULL;
    } else if (accelerator) {
        log_info(&engine->log, "accelerator: %s (%s)", accelerator->backend->name,
                 accelerator->device.name);
    }
    return 0;
}

/* A GPU is opened and closed on a thread of its own. Those calls set their thread's current device,
 * and the caller's must stay as it is. The runtime's threads also inherit its blocked signals. */
struct device_choice {
    struct prong_engine *engine;
    struct job *job;
    int threads, result;
    struct prong_error *err;
};

static void *run_choice(void *argument)
{
    struct device_choice *choice = argument;
    choice->result = choose_devices(choice->engine, choice->job, choice->threads, choice->err);
    return NULL;
}

static void *close_accelerator(void *accelerator)
{
    accelerator_close(accelerator);
    return NULL;
}

/* The same holds for recording an event. */
struct fence_call {
    struct destinations *destinations;
    const struct prong_batch *batch;
    struct work_item *item;
    struct prong_error *err;
};

static void *run_fence_call(void *argument)
{
    struct fence_call *call = argument;
    call->item->gpu_fence =
        destinations_take_fence(call->destinations, call->item, call->batch->destination,
                                call->batch->gpu_stream, call->err);
    return NULL;
}

int api_take_fence(struct prong_engine *engine, const struct prong_batch *batch,
                   struct work_item *item, struct prong_error *err)
{
    if (!engine->accelerator)
        return fail_argument(err,
                             "is_on_gpu is set, but the engine uses no GPU for epoch %lld; ask "
                             "prong_start, and give host memory if it says no",
                             (long long)batch->epoch);
    struct fence_call call = {.destinations = &engine->accelerator->destinations,
                              .batch = batch,
                              .item = item,
                              .err = err};
    int status = thread_run(run_fence_call, &call);
    if (status != 0)
        return fail_with(err, "cannot start a thread: %s; set threads lower", strerror(status));
    if (item->gpu_fence)
        return 0;
    if (err->code == PRONG_ERROR_ARGUMENT)
        return fail_in(err, "is_on_gpu is set, and the option gpu is %d", engine->options.gpu);
    return err->code == PRONG_ERROR_ACCELERATOR ? job_fail_with_gpu(err) : -1;
}

void api_release_fence(struct prong_engine *engine, const struct work_item *item)
{
    if (engine->accelerator)
        destinations_release_fence(&engine->accelerator->destinations, item);
}

static int check_bad_image(void *context, struct work_item *item, int64_t index,
                           const struct sampler *sampler, struct prong_error *err)
{
    (void)item;
    (void)index;
    struct prong_engine *engine = context;
    if (sampler->metadata.valid || engine->is_preview)
        return 0;
    pthread_mutex_lock(&engine->bad_lock);
    bool is_new = bitset_add(&engine->bad_ids, sampler->bad_id);
    engine->bad_count += is_new;
    int64_t bad = engine->bad_count;
    pthread_mutex_unlock(&engine->bad_lock);
    bool warns = is_new && !(engine->options.flags & PRONG_NO_BAD_IMAGE_WARNINGS);
    if (warns && bad_image_warn(&engine->log, &engine->dataset, sampler->bad_id,
                                sampler->bad_reason.text, err) < 0)
        return -1;
    return bad_budget_check(&sampler->pipeline->dataset, engine->dataset.catalog.count, bad, err);
}

int api_start_workers(struct prong_engine *engine, const struct phase *phase,
                      struct prong_error *err)
{
    struct job *job = phase->job;
    int threads = job->threads ? (int)job->threads : thread_cpu_count();
    job->pipeline.omits_hashes = engine->options.flags & PRONG_NO_HASHES;
    struct device_choice choice = {.engine = engine, .job = job, .threads = threads, .err = err};
    int status = thread_run(run_choice, &choice);
    if (status != 0)
        return fail_with(err, "cannot start a thread: %s; set threads lower", strerror(status));
    if (choice.result < 0) {
        api_stop_workers(engine);
        if (engine->check.is_suspect)
            *err = engine->queue.error;
        return -1;
    }

    work_queue_destroy(&engine->queue);
    work_queue_init(&engine->queue);
    struct engine_config config = {.pipeline = &job->pipeline,
                                   .dataset = &engine->dataset,
                                   .kernels = &engine->kernels,
                                   .accelerator = engine->accelerator,
                                   .check = &engine->check,
                                   .spares_cores = engine->spares_cores,
                                   .queue = &engine->queue,
                                   .hooks = {.sample_chosen = check_bad_image, .context = engine},
                                   .log = &engine->log,
                                   .threads = threads,
                                   .batch_size = job->batch_size,
                                   .reads_ahead = true};
    engine->workers = engine_start(&config, err);
    if (!engine->workers) {
        api_stop_workers(engine);
        return -1;
    }
    engine->running = phase;
    return 0;
}

void api_stop_workers(struct prong_engine *engine)
{
    engine_stop(engine->workers);
    engine->accelerator_has_failed |= engine->accelerator && engine->accelerator->failed;
    if (engine->accelerator && thread_run(close_accelerator, engine->accelerator) != 0)
        accelerator_close(engine->accelerator);
    engine->workers = NULL;
    engine->accelerator = NULL;
    engine->running = NULL;
    api_name_suspects(engine);
}
