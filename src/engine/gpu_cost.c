#include "src/engine/gpu_cost.h"

#include "src/base/activity.h"
#include "src/base/clock.h"
#include "src/engine/gpu_sample.h"

/* Each batch is this many times the last, up to a whole one. */
enum { GROWTH = 4, MAX_TOO_LARGE = 32 };

struct trial {
    struct accelerator *accelerator;
    struct sampler *sampler;
    int64_t position;
    bool times_stages;
    struct device_pack_usage pack; /* zeros to take each image as it is now */
};

static bool map_into(int64_t *id, struct id_range planned, struct id_range ready)
{
    bool maps = *id >= planned.first && *id < planned.end && ready.end > ready.first;
    if (maps)
        *id = ready.first + *id % (ready.end - ready.first);
    return maps;
}

/* Most of a pack has yet to be uploaded or registered, so one of the images that are ready takes
 * the place of each that will be. */
static int choose_sample(const struct trial *trial, struct prong_error *err)
{
    struct sampler *sampler = trial->sampler;
    int64_t count = sampler_epoch_length(sampler);
    int64_t epoch = trial->position / count, position = trial->position % count;
    int64_t id = sampler_id_at(sampler, epoch, position);
    if (!map_into(&id, trial->pack.planned_resident, trial->pack.first_resident))
        map_into(&id, trial->pack.planned_streamed, trial->pack.first_streamed);
    return sampler_choose_image(sampler, epoch, position, id, err);
}

/* Skips the samples that a run would leave to the CPU. */
static int fill_batch(struct trial *trial, struct batch_builder *builder, int samples,
                      struct prong_error *err)
{
    struct sampler *sampler = trial->sampler;
    activity_long("measuring", "its plans");
    batch_begin(builder, NULL);
    for (int too_large = 0; builder->samples < samples; trial->position++) {
        if (choose_sample(trial, err) < 0)
            return -1;
        int added = gpu_sample_add(sampler, builder, err);
        if (added < 0)
            return -1;
        if (!added && builder->samples)
            break;
        if (!added && ++too_large == MAX_TOO_LARGE)
            return fail_with(err, "the samples do not fit on the accelerator; raise "
                                  "accelerator_memory_mib");
    }
    return 0;
}

/* Adds one batch to `sum`. */
static int run_batch(struct trial *trial, int samples, struct accelerator_profile *sum,
                     struct prong_error *err)
{
    const struct gpu_backend *backend = trial->accelerator->backend;
    struct context_stream *stream = trial->accelerator->contexts->streams;
    uint8_t *download = trial->accelerator->expects_gpu_destinations
                            ? NULL
                            : trial->accelerator->contexts->downloads[0];
    bool hashes = download && !trial->sampler->pipeline->omits_hashes;
    double start = clock_now();
    if (fill_batch(trial, &stream->builder, samples, err) < 0)
        return -1;
    struct gpu_command_list commands = batch_finish(&stream->builder, download);
    commands.times_stages = trial->times_stages;
    activity_short("waiting for the accelerator at", trial->accelerator->device.bus_id);
    if (backend->submit(stream->stream, &commands, err) < 0)
        return -1;
    sum->submit_seconds += clock_now() - start;
    if (backend->finish(stream->stream, &sum->device, err) < 0)
        return -1;
    double finished = clock_now();
    const struct store *store = stream->builder.store;
    size_t made = (size_t)stream->builder.samples, bytes = store->sample_bytes;
    for (size_t i = 0; hashes && i < made; i++)
        (void)trial->sampler->renderer.kernels->hash(download + i * bytes, store->typical_bytes);
    sum->hash_seconds += clock_now() - finished;
    sum->samples += stream->builder.samples;
    sum->batches++;
    sum->launches += commands.launch_count;
    sum->upload_bytes += commands.upload_bytes;
    return 0;
}

static int measure_batch(struct trial *trial, int samples, struct accelerator_cost *cost,
                         struct prong_error *err)
{
    struct accelerator_profile batch = {0};
    if (run_batch(trial, samples, &batch, err) < 0)
        return -1;
    double made = (double)batch.samples;
    *cost = (struct accelerator_cost){.host_seconds =
                                          (batch.submit_seconds + batch.hash_seconds) / made,
                                      .feeder_seconds = batch.submit_seconds / made,
                                      .device_seconds = batch.device.total / made,
                                      .upload_bytes = batch.upload_bytes / (size_t)batch.samples};
    return 0;
}

/* The first batch only warms up. The last is the largest, and so the most like a run's. */
static int measure_batches(struct trial *trial, double deadline, struct accelerator_cost *cost,
                           struct prong_error *err)
{
    int whole = trial->accelerator->batch_samples;
    if (measure_batch(trial, 1, cost, err) < 0)
        return -1;
    for (int samples = MIN(GROWTH, whole);;) {
        if (measure_batch(trial, samples, cost, err) < 0)
            return -1;
        double affordable = (deadline - clock_now()) / (cost->host_seconds + cost->device_seconds);
        int next = (int)CLAMP(affordable, 0, MIN(GROWTH * samples, whole));
        if (next <= samples)
            return 0;
        samples = next;
    }
}

int accelerator_measure(struct accelerator *accelerator, const struct pipeline *pipeline,
                        const struct dataset *dataset, const struct kernels *kernels, enum cut cut,
                        double seconds_budget, struct accelerator_cost *per_sample,
                        struct prong_error *err)
{
    struct trial trial = {.accelerator = accelerator,
                          .sampler = sampler_create(pipeline, dataset, kernels),
                          .pack = device_pack_usage(accelerator->pack)};
    if (!trial.sampler)
        return fail_memory(err);
    enum cut own = accelerator->cut;
    accelerator_set_cut(accelerator, cut);
    int result = measure_batches(&trial, clock_now() + seconds_budget, per_sample, err);
    accelerator_set_cut(accelerator, own);
    sampler_destroy(trial.sampler);
    return result;
}

int accelerator_measure_stages(struct accelerator *accelerator, const struct pipeline *pipeline,
                               const struct dataset *dataset, const struct kernels *kernels,
                               int64_t first_position, int64_t min_samples,
                               struct accelerator_profile *sum, struct prong_error *err)
{
    struct trial trial = {.accelerator = accelerator,
                          .sampler = sampler_create(pipeline, dataset, kernels),
                          .position = first_position,
                          .times_stages = true};
    *sum = (struct accelerator_profile){0};
    int result = trial.sampler ? 0 : fail_memory(err);
    while (result == 0 && sum->samples < min_samples)
        result = run_batch(&trial, accelerator->batch_samples, sum, err);
    sampler_destroy(trial.sampler);
    return result;
}
