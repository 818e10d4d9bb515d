#include "src/gpu/device_pack_parts.h"

#include "src/base/text.h"
#include "src/base/thread.h"

#include <stdlib.h>

static double mib(int64_t bytes)
{
    return (double)bytes / (1 << 20);
}

static void *begin(void *argument)
{
    resident_begin(argument);
    streamed_begin(argument);
    return NULL;
}

static void *prepare_rest(void *argument)
{
    resident_continue(argument);
    streamed_continue(argument);
    return NULL;
}

void device_pack_wait(struct device_pack *copy)
{
    if (!copy || !copy->has_thread)
        return;
    pthread_join(copy->thread, NULL);
    copy->has_thread = false;
}

static void *free_on_device(void *argument)
{
    resident_free(argument);
    streamed_free(argument);
    return NULL;
}

static void destroy(void *argument)
{
    struct device_pack *copy = argument;
    copy->stopping = true;
    device_pack_wait(copy);
    if (thread_run(free_on_device, copy) != 0)
        free_on_device(copy);
    free(copy);
}

static void announce(const struct device_pack *copy, const struct device_pack_config *config)
{
    int64_t pinned = (int64_t)copy->streamed.planned_bytes;
    char text[sizeof copy->resident.why_not.text] = "";
    if (*copy->resident.why_not.text)
        text_append(text, sizeof text, " (%s)", copy->resident.why_not.text);
    if (pinned)
        text_append(text, sizeof text, ", and reads %.1f MiB from the mapped files", mib(pinned));
    else if (*copy->streamed.why_not.text)
        text_append(text, sizeof text, ", and the CPU copies the rest (%s)",
                    copy->streamed.why_not.text);
    bool misses_limit = (config->limits.resident > 0 && *copy->resident.why_not.text) ||
                        (config->limits.pinned > 0 && *copy->streamed.why_not.text);
    log_write(config->log, misses_limit ? PRONG_LOG_WARNING : PRONG_LOG_INFO,
              "the GPU keeps %.1f of the pack's %.1f MiB of tiles%s",
              mib((int64_t)copy->resident.planned_bytes), mib(copy->tiled_bytes), text);
}

struct device_pack *device_pack_get(const struct device_pack_config *config)
{
    struct device_pack *copy = pack_attachment(config->pack);
    if (copy)
        return copy->config.backend == config->backend && copy->config.device == config->device
                   ? copy
                   : NULL;
    int64_t tiled_bytes = 0;
    for (int64_t id = 0; id < pack_sample_count(config->pack); id++)
        tiled_bytes += (int64_t)resident_size(pack_entry_of(config->pack, id));
    /* A limit that the job states gets an answer in the log, even if it cannot be used. */
    bool wants_streaming =
        config->limits.pinned > 0 || (config->limits.pinned && pack_may_be_mapped(config->pack));
    if (!tiled_bytes || (!config->limits.resident && !wants_streaming) ||
        !(copy = calloc(1, sizeof *copy)))
        return NULL;
    copy->config = *config;
    copy->tiled_bytes = tiled_bytes;
    pack_attach(config->pack, copy, destroy);
    if (thread_run(begin, copy) == 0)
        copy->has_thread = thread_start(&copy->thread, prepare_rest, copy) == 0;
    if (copy->has_thread)
        announce(copy, config);
    return copy;
}

void device_pack_drop(struct pack *pack)
{
    void *copy = pack_attachment(pack);
    pack_attach(pack, NULL, NULL);
    if (copy)
        destroy(copy);
}

void device_pack_count(struct device_pack *copy, int resident_samples, int streamed_samples)
{
    if (!copy)
        return;
    copy->resident.samples += resident_samples;
    copy->streamed.samples += streamed_samples;
}

struct device_pack_usage device_pack_usage(const struct device_pack *copy)
{
    if (!copy)
        return (struct device_pack_usage){0};
    return (struct device_pack_usage){.tiled_bytes = copy->tiled_bytes,
                                      .planned_resident = {0, copy->resident.end},
                                      .planned_streamed = copy->streamed.ids,
                                      .first_resident = {0, copy->resident.first_upload_end},
                                      .first_streamed = copy->streamed.first_ids,
                                      .resident_bytes = copy->resident.valid_bytes,
                                      .pinned_bytes = copy->streamed.pinned_bytes,
                                      .resident_samples = copy->resident.samples,
                                      .streamed_samples = copy->streamed.samples};
}

void device_pack_describe(const struct device_pack *copy, char *text, size_t size)
{
    struct device_pack_usage usage = device_pack_usage(copy);
    if (copy)
        text_append(text, size,
                    "; %.1f of %.1f MiB resident (%lld samples), %.1f MiB streamed (%lld samples)",
                    mib(usage.resident_bytes), mib(usage.tiled_bytes),
                    (long long)usage.resident_samples, mib(usage.pinned_bytes),
                    (long long)usage.streamed_samples);
}
