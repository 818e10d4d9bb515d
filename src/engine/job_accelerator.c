#include "src/engine/job_accelerator.h"

#include "src/engine/gpu_sample.h"

int job_find_gpus(const struct job *job, const struct gpu_search *search,
                  struct gpu_device_list *found, struct prong_error *err)
{
    if (job->accelerator == ACCELERATOR_NONE)
        return fail_with(err, "the job asks for none");
    return job->accelerator == ACCELERATOR_EMULATED ? gpu_discover_emulated(found, err)
                                                    : gpu_discover(found, search, err);
}

static int64_t pack_limit(int64_t mib)
{
    return mib == MIB_AUTO ? PACK_LIMIT_AUTO : mib << 20;
}

struct accelerator_config job_gpu_config(const struct job *job, const struct dataset *dataset,
                                         const struct kernels *kernels, int threads)
{
    struct accelerator_config config = {
        .store = &job->pipeline.store,
        .threads = threads,
        .max_contexts = MIN(threads, 2),
        .shard_samples = job->batch_size,
        .max_device_bytes = (size_t)job->accelerator_memory_mib << 20,
        .kernels = kernels,
        .cut = job->plan.cut,
        .is_unfused = !job->pipeline.fuses,
        .pack_limits = {.resident = pack_limit(job->plan.resident_mib),
                        .pinned = pack_limit(job->plan.pinned_mib)}};
    if (job->pipeline.store.is_array) {
        config.arrays = gpu_sample_usage(&job->pipeline, dataset, kernels);
        /* The device reads only tiles from a pack. */
        config.pack_limits = (struct pack_limits){0};
    }
    return config;
}

struct accelerator *job_open_gpu(const struct job *job, const struct dataset *dataset,
                                 const struct gpu_device_list *found, int device,
                                 const struct kernels *kernels, int threads,
                                 struct prong_error *err)
{
    struct accelerator_config config = job_gpu_config(job, dataset, kernels, threads);
    /* A run of one epoch reads no record twice. The library's callers may submit any epoch. */
    if (job->epochs == 1 && job->plan.resident_mib == MIB_AUTO)
        config.pack_limits.resident = 0;
    return accelerator_open(found, device, &config, err);
}

int job_fail_with_gpu(struct prong_error *err)
{
    struct prong_error why = *err;
    error_set(err, PRONG_ERROR_ACCELERATOR,
              "the GPU that the batch is to be stored on has failed (%.1800s); with "
              "\"accelerator: none\" in the job, the CPU makes batches in host memory",
              why.text);
    return -1;
}

int job_check_without_gpu(const struct job *job, const struct prong_error *why,
                          struct prong_error *err)
{
    if (job->accelerator == ACCELERATOR_AUTO || job->accelerator == ACCELERATOR_NONE)
        return 0;
    error_set(err, PRONG_ERROR_ACCELERATOR,
              "accelerator: %.1900s; set accelerator to auto or none to go on without one",
              why->text);
    return -1;
}
