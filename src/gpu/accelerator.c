#include "src/gpu/accelerator.h"

#include <stdlib.h>

enum {
    /* Stations are not added at the cost of lanes that would refuse ordinary photographs. */
    AMPLE_LANE_BYTES = 16 << 20,
    MOST_LANE_BYTES = 1 << 30,
    /* The upload has this share of a lane, as 1 in so many. */
    UPLOAD_SHARE = 4,
    /* What a view takes whatever its size, in tables, histograms and jobs. */
    VIEW_UPLOAD_BYTES = 2 << 10,
    VIEW_SCRATCH_BYTES = 8 << 10,
};

struct station_sizes {
    size_t lane, upload, tray;
};

/* Of the inputs of a view's convolutions, which take turns in two places. */
static size_t convolved_bytes(const struct view_constants *view)
{
    size_t pair[2] = {0, 0};
    for (int i = 0; i < view->convolution_count; i++) {
        const struct placed_convolution *own = &view->convolution[i];
        size_t values = (size_t)own->in.width * (size_t)own->in.height * (size_t)own->in_channels;
        pair[i % 2] = MAX(pair[i % 2], values * sizeof(float));
    }
    return pair[0] + pair[1];
}

/* A guess at a sample's share of a lane. If it is too low, batches only end early. A crop is taken
 * to have twice the pixels of the largest view, and a whole image twice that. */
static size_t typical_sample_bytes(const struct accelerator_needs *needs,
                                   const struct constants *constants)
{
    const struct store *store = needs->store;
    size_t largest = 0, views = 0, scratch = 0;
    for (int v = 0; v < store->view_count; v++) {
        const struct view_constants *own = &constants->view[v];
        struct extent size = own->convolution_count ? own->convolution->in : store->view[v].size;
        size_t levels = (size_t)size.width * (size_t)size.height * RGB_CHANNELS;
        largest = MAX(largest, levels);
        views += levels + VIEW_UPLOAD_BYTES;
        /* The two images that stages take turns with, of which one is first resized across. */
        scratch += (needs->is_unfused ? 5 : 3) * levels + VIEW_SCRATCH_BYTES + convolved_bytes(own);
    }
    size_t decoded = (needs->is_unfused || store->view_count > 1 ? 4 : 2) * largest;
    size_t rest = decoded + scratch + store->sample_bytes;
    return MAX(MAX(decoded, views) * UPLOAD_SHARE, rest * UPLOAD_SHARE / (UPLOAD_SHARE - 1));
}

static struct station_sizes divide_memory(struct accelerator *accelerator,
                                          const struct accelerator_needs *needs)
{
    size_t typical = typical_sample_bytes(needs, &accelerator->constants);
    size_t bytes = needs->most_device_bytes - accelerator->constants.bytes;
    size_t stations = bytes / STATION_LANES / MAX(typical, AMPLE_LANE_BYTES);
    stations = CLAMP(stations, 1, (size_t)MIN(needs->threads, MOST_STATIONS));
    size_t lane = MIN(bytes / STATION_LANES / stations, MOST_LANE_BYTES);

    /* A shard is cut into equal batches. */
    int64_t batches = DIVIDE_UP(needs->shard_samples, (int64_t)MAX(lane / typical, 1));
    accelerator->batch_samples = (int)DIVIDE_UP(needs->shard_samples, batches);
    accelerator->station_count = (int)stations;
    size_t tray = (size_t)accelerator->batch_samples * needs->store->sample_bytes;
    return (struct station_sizes){lane, lane / UPLOAD_SHARE / DRAFT_ALIGNMENT * DRAFT_ALIGNMENT,
                                  ROUND_UP(tray, DRAFT_ALIGNMENT)};
}

static int open_station(const struct accelerator *accelerator, struct station *station,
                        const struct accelerator_needs *needs, struct station_sizes sizes,
                        struct prong_error *err)
{
    const struct gpu_backend *backend = accelerator->backend;
    station->pinned = backend->pin(accelerator->number,
                                   STATION_LANES * sizes.upload + STATION_TRAYS * sizes.tray, err);
    if (!station->pinned)
        return -1;
    for (size_t i = 0; i < STATION_TRAYS; i++)
        station->trays[i] = station->pinned + STATION_LANES * sizes.upload + i * sizes.tray;
    for (size_t i = 0; i < STATION_LANES; i++) {
        struct station_lane *own = &station->lanes[i];
        own->draft = (struct draft){needs->store,
                                    &accelerator->constants,
                                    needs->kernels,
                                    station->pinned + i * sizes.upload,
                                    sizes.upload,
                                    sizes.lane,
                                    accelerator->batch_samples};
        own->lane = backend->lane_create(accelerator->number, sizes.lane, err);
        if (!own->lane)
            return -1;
    }
    return 0;
}

void accelerator_set_cut(struct accelerator *accelerator, enum cut cut)
{
    accelerator->cut = cut == CUT_AUTO ? CUT_BEFORE_DECODE : cut;
    for (int s = 0; s < accelerator->station_count; s++)
        for (int i = 0; i < STATION_LANES; i++)
            accelerator->stations[s].lanes[i].draft.cut = accelerator->cut;
}

struct accelerator *accelerator_open(const struct gpu_survey *survey, int device,
                                     const struct accelerator_needs *needs, struct prong_error *err)
{
    struct accelerator *accelerator = calloc(1, sizeof *accelerator);
    if (!accelerator) {
        (void)fail_memory(err);
        return NULL;
    }
    accelerator->backend = survey->backend;
    accelerator->device = survey->devices[device];
    accelerator->number = device;
    if (constants_create(&accelerator->constants, needs->store, needs->most_device_bytes / 2,
                         survey->backend, device, err) < 0) {
        free(accelerator);
        return NULL;
    }
    struct station_sizes sizes = divide_memory(accelerator, needs);
    for (int i = 0; i < accelerator->station_count; i++)
        if (open_station(accelerator, &accelerator->stations[i], needs, sizes, err) < 0) {
            accelerator_close(accelerator);
            return NULL;
        }
    accelerator_set_cut(accelerator, needs->cut);
    return accelerator;
}

double accelerator_count_busy(struct accelerator *accelerator, double start, double end)
{
    for (double counted = accelerator->busy_until; end > counted;)
        if (atomic_compare_exchange_weak(&accelerator->busy_until, &counted, end))
            return end - MAX(start, counted);
    return 0;
}

void accelerator_close(struct accelerator *accelerator)
{
    if (!accelerator)
        return;
    for (int s = 0; s < accelerator->station_count; s++) {
        struct station *station = &accelerator->stations[s];
        for (int i = 0; i < STATION_LANES; i++) {
            accelerator->backend->lane_destroy(station->lanes[i].lane);
            draft_free(&station->lanes[i].draft);
        }
        accelerator->backend->unpin(station->pinned);
    }
    accelerator->backend->constants_destroy(accelerator->number, accelerator->constants.on_device);
    free(accelerator);
}
