#include "src/run/shard_writer.h"

#include "src/base/clock.h"
#include "src/engine/trace.h"

#include <unistd.h>

enum { MIN_RUN_BYTES = 1 << 20, MAX_RUN_BYTES = 8 << 20 };

/* The fewest samples that end at a page's end in every view, or 1 if they would be too many. */
static int64_t samples_filling_pages(const struct store *store)
{
    size_t page = (size_t)getpagesize(), samples = 1;
    for (int v = 0; v < store->view_count; v++)
        while (samples * store->view[v].bytes % page)
            samples *= 2;
    return samples * store->sample_bytes <= MAX_RUN_BYTES ? (int64_t)samples : 1;
}

void shard_writer_configure(const struct shard_writer *writer, struct engine_config *config)
{
    const struct segment_spec *spec = writer->spec;
    config->delivers_chunks = !shard_writer_is_direct(writer);
    if (spec->mode.method != WRITE_PWRITE)
        return;
    /* A pwrite is then about as long as a stripe. It is of whole pages too, if batch_size is such a
     * multiple, except when work is short. */
    config->chunk_multiple = samples_filling_pages(spec->store);
    config->chunk_bytes = CLAMP(spec->striping.bytes, MIN_RUN_BYTES, MAX_RUN_BYTES);
}

static int64_t first_row(const struct shard_writer *writer, struct sample_range range)
{
    return shard_of(range.item)->index * writer->spec->batch_size + range.first;
}

void shard_writer_prepare(struct shard_writer *writer, const struct shard *shard)
{
    if (writer->has_spare_cpu)
        segment_prepare_images(shard->segment, shard->index * writer->spec->batch_size,
                               shard->item.count, &writer->preparer);
}

void shard_writer_end(struct shard_writer *writer)
{
    task_queue_finish(&writer->preparer);
}

int shard_writer_place(const struct shard_writer *writer, struct sample_range range,
                       struct sample_places *out, struct prong_error *err)
{
    /* Where the two meet, the agent's bytes could land on a sample that is half rendered. */
    *out = (struct sample_places){0};
    if (shard_of(range.item)->is_granted)
        return 0;
    double start = clock_now();
    int result = segment_place_images(shard_of(range.item)->segment, first_row(writer, range),
                                      range.count, out, err);
    if (out->view[0])
        trace_note(TRACE_WRITE_CPU, start, range.count, NULL);
    return result;
}

int shard_writer_write(const struct shard_writer *writer, const struct chunk *chunk,
                       struct prong_error *err)
{
    double start = clock_now();
    struct sample_range range = chunk->range;
    int result = segment_write_images(shard_of(range.item)->segment, first_row(writer, range),
                                      range.count, chunk->images, err);
    trace_note(TRACE_WRITE_CPU + chunk->device, start, range.count, NULL);
    return result;
}

void shard_writer_release(const struct shard_writer *writer, struct sample_range range)
{
    segment_release_images(shard_of(range.item)->segment, first_row(writer, range), range.count);
}

int shard_writer_finish(const struct shard_writer *writer, struct work_item *item,
                        struct prong_error *err)
{
    struct shard *shard = shard_of(item);
    if (segment_write_metadata(shard->segment, shard->index, shard->metadata, item->count, err) < 0)
        return -1;
    work_hand_back(writer->work, item);
    return 0;
}
