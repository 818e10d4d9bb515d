#include "src/engine/downloads.h"

#include "src/base/clock.h"
#include "src/engine/item_samples.h"

static void hash_samples(const struct engine_config *config, const struct chunk *chunk)
{
    size_t bytes = config->pipeline->store.sample_bytes;
    for (int64_t i = 0; !config->pipeline->omits_hashes && i < chunk->range.count; i++)
        chunk->range.item->metadata[chunk->range.first + i].image_hash =
            config->kernels->hash(chunk->images + (size_t)i * bytes, bytes);
}

/* Adds what the device leaves out: targets, sizes and hashes. */
static int finish_samples(struct worker *worker, const struct chunk *chunk, struct prong_error *err)
{
    const struct engine_config *config = &worker->context->config;
    const struct store *store = &config->pipeline->store;
    if (store_is_plain(store)) {
        hash_samples(config, chunk);
        return 0;
    }
    struct sampler *sampler = worker->sampler;
    struct work_item *item = chunk->range.item;
    dataset_begin_reads(&sampler->reader);
    for (int64_t row = 0, i = chunk->range.first; row < chunk->range.count; row++, i++) {
        const struct prong_sample_metadata *metadata = &item->metadata[i];
        uint8_t *slot = chunk->images ? chunk->images + (size_t)row * store->sample_bytes : NULL;
        activity_short("making the targets of",
                       catalog_name(&config->dataset->catalog, metadata->id));
        if (sampler_finish_other(sampler, item->epoch, metadata, chunk->image_sizes[row], slot,
                                 err) < 0 ||
            item_keep_sample(item, i, sampler, err) < 0)
            return -1;
    }
    return dataset_end_reads(&sampler->reader, err);
}

int downloads_add(struct worker *worker, struct chunk *chunk, struct prong_error *err)
{
    const struct engine_config *config = &worker->context->config;
    if (!config->delivers_chunks) {
        work_add_download(config->queue, chunk);
        return 0;
    }
    /* The one thread that writes is then slower than any feeder. */
    if (finish_samples(worker, chunk, err) < 0)
        return -1;
    work_deliver(config->queue, chunk);
    return 0;
}

int downloads_finish_some(struct worker *worker, struct prong_error *err)
{
    const struct engine_config *config = &worker->context->config;
    struct chunk part = {.device = DEVICE_GPU};
    struct chunk *whole = work_take_download(config->queue, &part.range, config->chunk_samples);
    if (!whole)
        return 0;
    double start = clock_now();
    size_t skipped = (size_t)(part.range.first - whole->range.first);
    part.image_sizes = whole->image_sizes + skipped;
    if (whole->images)
        part.images = whole->images + skipped * config->pipeline->store.sample_bytes;
    if (finish_samples(worker, &part, err) < 0)
        return -1;
    double finished = clock_now();
    worker->seconds.busy += finished - start;
    int result = item_finish_chunk(config, &part, whole->is_in_place || !whole->images, err);
    if (atomic_fetch_sub(&whole->unfinished, part.range.count) == part.range.count)
        work_return_chunk(config->queue, whole);
    worker->seconds.writing += config->hooks.write_chunk ? clock_now() - finished : 0;
    return result < 0 ? -1 : 1;
}
