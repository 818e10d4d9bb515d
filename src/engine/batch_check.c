#include "src/engine/batch_check.h"

#include "src/engine/item_samples.h"

bool batch_check_is_new_path(struct batch_check *check, const struct batch_builder *builder)
{
    struct kernel_paths paths = kernel_paths_of(check->worker->sampler, builder->last_input);
    return kernel_paths_add(&check->paths, &paths);
}

/* `number` counts the feeder's samples. */
static bool is_drawn(const struct batch_check *check, int64_t number)
{
    uint32_t period = (uint32_t)(number / CHECK_PERIOD);
    uint32_t drawn = scramble(period * MAX_GPU_CONTEXTS + (uint32_t)check->worker->index + 1);
    return number % CHECK_PERIOD == drawn % CHECK_PERIOD;
}

static int compare_sample(struct batch_check *check, const struct made_batch *batch, int64_t row,
                          struct prong_error *err)
{
    struct worker *worker = check->worker;
    const struct engine_config *config = &worker->context->config;
    struct accelerator *accelerator = config->accelerator;
    const struct work_item *item = batch->chunk->range.item;
    int64_t index = batch->chunk->range.first + row;
    size_t bytes = accelerator->sample_bytes;
    if (buffer_reserve(&check->expected, bytes, err) < 0 ||
        item_choose(worker->sampler, item, index, err) < 0 ||
        sampler_render_images(worker->sampler, check->expected.data, err) < 0)
        return -1;
    struct prong_error why;
    const uint8_t *made =
        batch->target == TARGET_GPU
            ? destinations_download(&accelerator->destinations, worker->index,
                                    item->destination + (size_t)index * bytes, &why)
            : batch->chunk->images + (size_t)row * bytes;
    if (!made) {
        cross_check_disable(config->check, accelerator, &why);
        return 0;
    }
    worker->seconds.gpu.compared++;
    if (store_images_match(&config->pipeline->store, worker->sampler->steps.size, made,
                           check->expected.data))
        return 0;
    char where[80];
    snprintf(where, sizeof where, "at position %lld of epoch %lld",
             (long long)item->first_position + index, (long long)item->epoch);
    return cross_check_mismatch(config->check, accelerator, where, err);
}

/* Returns as `batch_check_run` does. */
static int admit_unchecked(const struct engine_config *config, struct work_item *item,
                           struct prong_error *err)
{
    const struct engine_hooks *hooks = &config->hooks;
    pthread_mutex_lock(&config->check->lock);
    int result = !config->accelerator->failed;
    if (result && hooks->unchecked_batch && hooks->unchecked_batch(hooks->context, item, err) < 0)
        result = -1;
    if (result > 0)
        item->has_unchecked = config->check->has_unchecked = true;
    pthread_mutex_unlock(&config->check->lock);
    return result;
}

int batch_check_run(struct batch_check *check, const struct made_batch *batch,
                    struct prong_error *err)
{
    const struct engine_config *config = &check->worker->context->config;
    const struct accelerator *accelerator = config->accelerator;
    struct sample_range range = batch->chunk->range;
    bool is_whole = check->samples[batch->target] < accelerator->batch_samples ||
                    batch->kernels & ~check->kernels;
    int64_t compared = 0;
    for (int64_t row = 0; row < range.count && !accelerator->failed; row++) {
        if (!is_whole && !batch->takes_new_path[row] && !is_drawn(check, check->all_samples + row))
            continue;
        if (compare_sample(check, batch, row, err) < 0)
            return -1;
        compared++;
    }
    check->kernels |= batch->kernels;
    check->samples[batch->target] += range.count;
    check->all_samples += range.count;
    return compared == range.count ? !accelerator->failed
                                   : admit_unchecked(config, range.item, err);
}

void batch_check_free(struct batch_check *check)
{
    buffer_free(&check->expected);
}
