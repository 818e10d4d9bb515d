#include "src/gpu/accelerator.h"

#include <stdlib.h>

enum {
    /* More contexts are made only while each stream keeps this much. A smaller one would have no
     * room for ordinary photographs. */
    AMPLE_STREAM_BYTES = 16 << 20,
    MAX_STREAM_BYTES = 1 << 30,
    /* An upload of images may use 1 / UPLOAD_SHARE of a stream's memory. */
    UPLOAD_SHARE = 4,
    /* The fixed cost of a view, for its tables, histograms and tasks. */
    VIEW_UPLOAD_BYTES = 2 << 10,
    VIEW_SCRATCH_BYTES = 8 << 10,
};

struct context_sizes {
    size_t stream, upload;
};

/* The memory for the inputs of a view's convolutions, which alternate between two buffers. */
static size_t convolved_bytes(const struct view_constants *view)
{
    size_t pair[2] = {0, 0};
    for (int i = 0; i < view->convolution_count; i++) {
        const struct device_convolution *convolution = &view->convolution[i];
        size_t values = (size_t)convolution->in.width * (size_t)convolution->in.height *
                        (size_t)convolution->in_channels;
        pair[i % 2] = MAX(pair[i % 2], values * sizeof(float));
    }
    return pair[0] + pair[1];
}

/* Estimates how much of a stream's memory a sample needs. If it is too low, batches only end early.
 * A crop is assumed to have twice the pixels of the largest view, and a whole image twice that. */
static size_t typical_sample_bytes(const struct accelerator_config *config,
                                   const struct constants *constants)
{
    const struct store *store = config->store;
    size_t largest = 0, views = 0, scratch = 0;
    for (int v = 0; v < store->view_count; v++) {
        const struct view_constants *view = &constants->view[v];
        struct extent size = view->convolution_count ? view->convolution->in : store->view[v].size;
        size_t pixels = store->sizes_vary ? (size_t)store->bound.pixels
                                          : (size_t)size.width * (size_t)size.height;
        size_t values = pixels * RGB_CHANNELS;
        largest = MAX(largest, values);
        views += values + VIEW_UPLOAD_BYTES;
        /* The two buffers that the stages alternate between. One first holds the result of the
         * horizontal resize, which is larger. */
        scratch +=
            (config->is_unfused ? 5 : 3) * values + VIEW_SCRATCH_BYTES + convolved_bytes(view);
    }
    size_t decoded = (config->is_unfused || store->view_count > 1 ? 4 : 2) * largest;
    size_t rest = decoded + scratch + store->sample_bytes;
    return MAX(MAX(decoded, views) * UPLOAD_SHARE, rest * UPLOAD_SHARE / (UPLOAD_SHARE - 1));
}

static struct context_sizes divide_memory(struct accelerator *accelerator,
                                          const struct accelerator_config *config)
{
    /* The margin is for tasks, and for crops whose sizes vary. */
    const struct array_usage *arrays = &config->arrays;
    size_t upload = arrays->upload + arrays->upload / 8 + VIEW_UPLOAD_BYTES * arrays->tasks;
    size_t typical = arrays->tasks ? upload + arrays->scratch + arrays->scratch / 8 +
                                         config->store->sample_bytes + BATCH_ALIGNMENT
                                   : typical_sample_bytes(config, &accelerator->constants);
    size_t bytes = config->max_device_bytes - accelerator->constants.bytes;
    size_t contexts = bytes / CONTEXT_STREAMS / MAX(typical, AMPLE_STREAM_BYTES);
    int wanted =
        config->max_contexts ? MIN(config->max_contexts, config->threads) : config->threads;
    contexts = CLAMP(contexts, 1, (size_t)MIN(wanted, MAX_GPU_CONTEXTS));
    size_t stream = MIN(bytes / CONTEXT_STREAMS / contexts, MAX_STREAM_BYTES);

    /* A shard is cut into equal batches. */
    int64_t batches = DIVIDE_UP(config->shard_samples, (int64_t)MAX(stream / typical, 1));
    accelerator->batch_samples = (int)DIVIDE_UP(config->shard_samples, batches);
    accelerator->context_count = (int)contexts;
    upload = arrays->tasks ? (size_t)((double)stream * (double)upload / (double)typical)
                           : stream / UPLOAD_SHARE;
    return (struct context_sizes){.stream = stream,
                                  .upload = upload / BATCH_ALIGNMENT * BATCH_ALIGNMENT};
}

int accelerator_pin_downloads(const struct accelerator *accelerator, struct gpu_context *context,
                              struct prong_error *err)
{
    if (context->downloads[0])
        return 0;
    size_t each =
        ROUND_UP((size_t)accelerator->batch_samples * accelerator->sample_bytes, BATCH_ALIGNMENT);
    uint8_t *pinned = accelerator->backend->pin(accelerator->number, CONTEXT_BUFFERS * each, err);
    if (!pinned)
        return -1;
    for (size_t i = 0; i < CONTEXT_BUFFERS; i++)
        context->downloads[i] = pinned + i * each;
    return 0;
}

static int open_context(const struct accelerator *accelerator, struct gpu_context *context,
                        const struct accelerator_config *config, struct context_sizes sizes,
                        struct prong_error *err)
{
    const struct gpu_backend *backend = accelerator->backend;
    context->uploads = backend->pin(accelerator->number, CONTEXT_STREAMS * sizes.upload, err);
    if (!context->uploads || (!config->expects_gpu_destinations &&
                              accelerator_pin_downloads(accelerator, context, err) < 0))
        return -1;
    for (size_t i = 0; i < CONTEXT_STREAMS; i++) {
        struct context_stream *entry = &context->streams[i];
        entry->builder = (struct batch_builder){.store = config->store,
                                                .constants = &accelerator->constants,
                                                .kernels = config->kernels,
                                                .upload = context->uploads + i * sizes.upload,
                                                .upload_capacity = sizes.upload,
                                                .stream_bytes = sizes.stream,
                                                .max_samples = accelerator->batch_samples,
                                                .pack = accelerator->pack};
        entry->stream = backend->stream_create(accelerator->number, sizes.stream, err);
        if (!entry->stream)
            return -1;
    }
    return 0;
}

static void close_contexts(struct accelerator *accelerator)
{
    for (int s = 0; s < accelerator->context_count; s++) {
        struct gpu_context *context = &accelerator->contexts[s];
        for (int i = 0; i < CONTEXT_STREAMS; i++) {
            accelerator->backend->stream_destroy(context->streams[i].stream);
            batch_free(&context->streams[i].builder);
        }
        accelerator->backend->unpin(context->uploads);
        accelerator->backend->unpin(context->downloads[0]);
        *context = (struct gpu_context){0};
    }
    accelerator->context_count = 0;
}

int accelerator_set_contexts(struct accelerator *accelerator, int max_contexts,
                             struct prong_error *err)
{
    const struct accelerator_config *config = &accelerator->config;
    close_contexts(accelerator);
    accelerator->config.max_contexts = max_contexts;
    struct context_sizes sizes = divide_memory(accelerator, config);
    for (int i = 0; i < accelerator->context_count; i++) {
        if (open_context(accelerator, &accelerator->contexts[i], config, sizes, err) < 0) {
            close_contexts(accelerator);
            return -1;
        }
    }
    accelerator_set_cut(accelerator, accelerator->cut);
    return 0;
}

static void set_pack(struct accelerator *accelerator, struct device_pack *pack)
{
    accelerator->pack = pack;
    for (int s = 0; s < accelerator->context_count; s++)
        for (int i = 0; i < CONTEXT_STREAMS; i++)
            accelerator->contexts[s].streams[i].builder.pack = pack;
}

void accelerator_use_pack(struct accelerator *accelerator, struct pack *pack,
                          const struct logger *log)
{
    struct device_pack_config config = {.backend = accelerator->backend,
                                        .device = accelerator->number,
                                        .pack = pack,
                                        .kernels = accelerator->config.kernels,
                                        .limits = accelerator->config.pack_limits,
                                        .log = log};
    if (pack && !accelerator->failed && accelerator->cut == CUT_BEFORE_DECODE)
        set_pack(accelerator, device_pack_get(&config));
}

void accelerator_drop_pack(struct accelerator *accelerator, struct pack *pack)
{
    set_pack(accelerator, NULL);
    if (pack)
        device_pack_drop(pack);
}

void accelerator_set_cut(struct accelerator *accelerator, enum cut cut)
{
    accelerator->cut = cut == CUT_AUTO ? CUT_BEFORE_DECODE : cut;
    for (int s = 0; s < accelerator->context_count; s++)
        for (int i = 0; i < CONTEXT_STREAMS; i++)
            accelerator->contexts[s].streams[i].builder.cut = accelerator->cut;
}

struct accelerator *accelerator_open(const struct gpu_device_list *found, int device,
                                     const struct accelerator_config *config,
                                     struct prong_error *err)
{
    if (found->backend->check_architecture(device, err) < 0)
        return NULL;
    struct accelerator *accelerator = calloc(1, sizeof *accelerator);
    if (!accelerator) {
        (void)fail_memory(err);
        return NULL;
    }
    accelerator->config = *config;
    accelerator->cut = config->cut;
    accelerator->backend = found->backend;
    accelerator->device = found->devices[device];
    accelerator->number = device;
    accelerator->sample_bytes = config->store->sample_bytes;
    accelerator->expects_gpu_destinations = config->expects_gpu_destinations;
    if (constants_create(&accelerator->constants, config->store, config->max_device_bytes / 2,
                         found->backend, device, err) < 0) {
        free(accelerator);
        return NULL;
    }
    struct destinations *destinations = &accelerator->destinations;
    int result = destinations_open(destinations, found->backend, device, config->threads,
                                   accelerator->sample_bytes, err);
    if (result == 0)
        result = accelerator_set_contexts(accelerator, config->max_contexts, err);
    for (int i = 0; config->expects_gpu_destinations && i < config->threads && result == 0; i++)
        result = destinations_buffer(destinations, i, err) ? 0 : -1;
    if (result < 0) {
        accelerator_close(accelerator);
        return NULL;
    }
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
    close_contexts(accelerator);
    destinations_close(&accelerator->destinations);
    accelerator->backend->constants_destroy(accelerator->number, accelerator->constants.on_device);
    free(accelerator);
}
