#include "io/packer/part_workers.h"

#include "io/dataset/arrays.h"
#include "io/dataset/depth_loss.h"
#include "io/dataset/mask_reader.h"
#include "io/pack/mask_record.h"
#include "io/pack/part.h"
#include "io/pack/transcode.h"
#include "src/base/activity.h"
#include "src/base/thread.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

struct part_workers {
    struct part_workers_config config;
    struct part_writer *writer;
    int64_t first_id, count;
    atomic_int_least64_t claimed, packed;
    atomic_int bound;
    atomic_bool stopping;
    struct prong_error error; /* of the thread that set `stopping` */
    int started;
    pthread_t threads[];
};

/* One thread's state, and the image that it is packing. Its record is the transcoder's. */
struct worker {
    const struct part_workers_config *config;
    struct dataset_reader reader;
    struct transcoder transcoder;
    struct pack_entry entry;
    struct file_digest digest;
    struct buffer mask;
};

/* A copy is checked on the way. */
static int copy_record(struct worker *worker, const struct record *record, struct prong_error *err)
{
    const struct kernels *kernels = worker->config->kernels;
    struct buffer *out = &worker->transcoder.record;
    const struct pack_entry *entry = &record->entry;
    worker->entry = *entry;
    if (entry->kind < RECORD_TILED_GREY)
        return record_read_head(record, entry->size, kernels, out, err);
    struct region whole = {0, 0, (int)entry->width, (int)entry->height};
    struct tiled_crop *crop = &worker->reader.tiled.crop;
    if (record_read(record, 0, entry->size, out, err) < 0 ||
        tiled_crop_locate(crop, record, whole, kernels, err) < 0)
        return -1;
    return tiled_crop_read(crop, kernels, err);
}

/* An earlier record that is damaged is made anew. */
static int reuse_or_transcode(struct worker *worker, struct prong_error *err)
{
    const struct buffer *file = &worker->reader.bytes;
    struct record earlier;
    worker->digest = file_digest_of(file);
    if (reuse_find(worker->config->reuse, worker->digest, &earlier) &&
        copy_record(worker, &earlier, err) == 0) {
        ++*worker->config->reused;
        return 0;
    }
    return transcode(&worker->transcoder, file->data, file->size, &worker->entry, err);
}

static int make_record(struct worker *worker, int64_t id, struct prong_error *err)
{
    struct dataset_reader *reader = &worker->reader;
    struct buffer *record = &worker->transcoder.record, *bytes = &reader->bytes;
    struct pack_entry *entry = &worker->entry;
    struct record packed;
    record->size = 0;
    worker->digest = (struct file_digest){0};
    if (dataset_arrays(reader->dataset))
        return dataset_pack_arrays(reader, id, record, entry, err);
    int is_packed = dataset_record(reader->dataset, id, &packed, err);
    if (is_packed)
        return is_packed < 0 ? -1 : copy_record(worker, &packed, err);
    if (dataset_read_file(reader, id, err) < 0) {
        if (!error_is_bad_image(err))
            return -1;
        *entry = (struct pack_entry){.size = (uint32_t)strlen(err->text), .kind = RECORD_BAD};
        if (buffer_append(record, err->text, entry->size, err) < 0)
            return -1;
    } else if (!dataset_holds_pixels(reader->stored, entry)) {
        return reuse_or_transcode(worker, err);
    } else if (buffer_append(record, bytes->data, bytes->size, err) < 0) {
        return -1;
    }
    entry->checksum = reader->decoder.kernels->hash(record->data, record->size);
    return 0;
}

/* A cache holds the whole of a source, of which a job may select only the samples with masks. */
static int add_mask(struct worker *worker, int64_t id, struct prong_error *err)
{
    const struct sample_field *field =
        field_table_find(&worker->reader.dataset->catalog.fields, PACK_MASK_FIELD);
    size_t size = 0;
    if (field)
        field_row(field, id, &size);
    if (size == 0)
        return 0;
    struct pack_entry mask = worker->entry;
    worker->mask.size = 0;
    if (mask_make_record(&worker->reader, id, &worker->mask, &mask, err) < 0)
        return -1;
    return mask_record_append(&worker->transcoder.record, &worker->entry, mask, worker->mask.data,
                              err);
}

static int pack_image(struct part_workers *workers, struct worker *worker, int64_t index,
                      struct prong_error *err)
{
    int64_t id = workers->first_id + index, holder = reuse_holder(workers->config.reuse, id);
    struct buffer *record = &worker->transcoder.record;
    char path[PATH_MAX];
    if (holder != id) {
        part_add_shared(workers->writer, index, holder);
        return 0;
    }
    if (dataset_file_path(worker->reader.dataset, id, path, err) < 0)
        return -1;
    activity_short("packing", path);
    worker->transcoder.decoder.losses = 0;
    if (make_record(worker, id, err) < 0)
        return -1;
    depth_loss_note(worker->reader.dataset, id, worker->transcoder.decoder.losses);
    depth_loss_warn(worker->reader.dataset, workers->config.bad_image_log);
    record->size = worker->entry.size;
    if (worker->entry.kind == RECORD_BAD)
        log_warning(workers->config.bad_image_log, "%s: bad image: %.*s; the pack marks it so",
                    path, (int)record->size, (const char *)record->data);
    if (add_mask(worker, id, err) < 0)
        return -1;
    return part_add(workers->writer, index, worker->entry, record, worker->digest, err);
}

static void *worker_main(void *argument)
{
    struct part_workers *workers = argument;
    const struct part_workers_config *config = &workers->config;
    if (config->bind)
        config->bind(config->context, workers->bound++);
    struct worker worker = {
        .config = config,
        .reader = {.dataset = config->dataset, .decoder.kernels = config->kernels},
        .transcoder = {.decoder.kernels = config->kernels,
                       .keeps_losses = config->dataset->settings.depth == DEPTH_AUTO}};
    struct prong_error err;
    for (int64_t index; !workers->stopping && (index = workers->claimed++) < workers->count;) {
        if (pack_image(workers, &worker, index, &err) == 0)
            workers->packed++;
        else if (!atomic_exchange(&workers->stopping, true))
            workers->error = err;
    }
    buffer_free(&worker.mask);
    transcoder_free(&worker.transcoder);
    dataset_reader_free(&worker.reader);
    return NULL;
}

struct part_workers *part_workers_start(const struct part_workers_config *config,
                                        const char *folder, const struct pack_index *index,
                                        int64_t part, struct prong_error *err)
{
    int threads = config->threads;
    struct part_workers *workers = calloc(1, sizeof *workers + (size_t)threads * sizeof(pthread_t));
    if (!workers) {
        (void)fail_memory(err);
        return NULL;
    }
    workers->config = *config;
    workers->first_id = part * index->part_samples;
    workers->count = pack_index_part_count(index, part);
    error_set(&workers->error, PRONG_ERROR_OTHER, "cannot start a thread; ask for fewer");
    workers->writer = part_begin(folder, index, part, err);
    if (!workers->writer) {
        free(workers);
        return NULL;
    }
    while (workers->started < threads &&
           thread_start(&workers->threads[workers->started], worker_main, workers) == 0)
        workers->started++;
    return workers;
}

int64_t part_workers_packed(const struct part_workers *workers)
{
    return workers->packed;
}

bool part_workers_is_done(const struct part_workers *workers)
{
    return workers->stopping || !workers->started || workers->packed == workers->count;
}

int part_workers_finish(struct part_workers *workers, struct prong_error *err)
{
    workers->stopping = true;
    for (int i = 0; i < workers->started; i++)
        pthread_join(workers->threads[i], NULL);
    int result = -1;
    if (workers->packed == workers->count) {
        result = part_finish(workers->writer, err);
    } else {
        *err = workers->error;
        part_abort(workers->writer);
    }
    free(workers);
    return result;
}
