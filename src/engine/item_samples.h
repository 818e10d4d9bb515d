/* Helpers that a worker's CPU path and GPU path share. */
#ifndef PRONG_ENGINE_ITEM_SAMPLES_H
#define PRONG_ENGINE_ITEM_SAMPLES_H

#include "src/base/activity.h"
#include "src/engine/engine.h"

/* Has the sampler choose sample `index` of an item, and tells the watchdog which image that is. */
static inline int item_choose(struct sampler *sampler, const struct work_item *item, int64_t index,
                              struct prong_error *err)
{
    int64_t position = item->first_position + index;
    int64_t id = item->ids ? item->ids[index] : sampler_id_at(sampler, item->epoch, position);
    activity_short("reading or making", catalog_name(&sampler->reader.dataset->catalog, id));
    return sampler_choose_image(sampler, item->epoch, position, id, err);
}

static inline int item_report_choice(const struct engine_config *config, struct work_item *item,
                                     int64_t index, const struct sampler *sampler,
                                     struct prong_error *err)
{
    const struct engine_hooks *hooks = &config->hooks;
    dataset_warn_of_change(config->dataset, config->log);
    return hooks->sample_chosen ? hooks->sample_chosen(hooks->context, item, index, sampler, err)
                                : 0;
}

/* Keeps what the sampler has of sample `index` besides its slot, once that is finished. */
static inline int item_keep_sample(struct work_item *item, int64_t index,
                                   const struct sampler *sampler, struct prong_error *err)
{
    const struct buffer *blob = &sampler->objects;
    item->metadata[index] = sampler->metadata;
    return item->objects ? work_item_set_objects(item, index, blob->data, blob->size, err) : 0;
}

static inline uint8_t *item_destination(const struct engine_config *config,
                                        struct sample_range range)
{
    return range.item->destination + (size_t)range.first * config->pipeline->store.sample_bytes;
}

/* Hands over a chunk whose samples are finished: in its buffer, or already in their place. */
static inline int item_finish_chunk(const struct engine_config *config, struct chunk *chunk,
                                    bool is_in_place, struct prong_error *err)
{
    if (config->delivers_chunks) {
        work_deliver(config->queue, chunk);
        return 0;
    }
    const struct engine_hooks *hooks = &config->hooks;
    struct work_item *item = chunk->range.item;
    const struct store *store = &config->pipeline->store;
    if (!is_in_place && item->places)
        store_copy_to_places(store, store_places_after(store, *item->places, chunk->range.first),
                             chunk->images, chunk->range.count);
    else if (!is_in_place && item->destination)
        store_copy(store, item_destination(config, chunk->range), chunk->images,
                   chunk->range.count);
    else if (!is_in_place && hooks->write_chunk(hooks->context, chunk, err) < 0)
        return -1;
    if (hooks->release_range)
        hooks->release_range(hooks->context, chunk->range);
    bool is_done = work_count_done(config->queue, chunk->range, chunk->device);
    work_return_chunk(config->queue, chunk);
    return is_done && hooks->item_done ? hooks->item_done(hooks->context, item, err) : 0;
}

#endif
