#include "src/packing/part_workers.h"

#include "io/pack/part.h"
#include "io/pack/transcode.h"
#include "src/base/activity.h"

#include <limits.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

struct part_crew {
    const struct rank *rank;
    struct part_writer *writer;
    int64_t first_id, count;
    atomic_int_least64_t taken, packed;
    atomic_int placed;
    atomic_bool stopping;
    struct prong_error error; /* of the thread that set `stopping` */
    int started;
    pthread_t threads[];
};

/* A pack of a pack is a copy, checked on the way. */
static int copy_record(struct dataset_reader *reader, int64_t id, struct buffer *out,
                       struct pack_entry *entry, struct prong_error *err)
{
    struct record record;
    if (pack_record(reader->dataset->pack, id, &record, err) < 0)
        return -1;
    *entry = record.entry;
    if (entry->kind < RECORD_TILED_GREY)
        return record_read_head(&record, entry->size, reader->decoder.kernels, out, err);
    struct region whole = {0, 0, (int)entry->width, (int)entry->height};
    struct tiled_crop *crop = &reader->tiled.crop;
    if (record_read(&record, 0, entry->size, out, err) < 0 ||
        tiled_crop_locate(crop, &record, whole, reader->decoder.kernels, err) < 0)
        return -1;
    return tiled_crop_read(crop, reader->decoder.kernels, err);
}

static int make_record(struct dataset_reader *reader, struct transcoder *transcoder, int64_t id,
                       struct pack_entry *entry, struct prong_error *err)
{
    struct buffer *record = &transcoder->record, *bytes = &reader->bytes;
    record->size = 0;
    if (reader->dataset->pack)
        return copy_record(reader, id, record, entry, err);
    if (dataset_read_file(reader, id, err) < 0) {
        if (!err->bad_image)
            return -1;
        *entry = (struct pack_entry){.size = (uint32_t)strlen(err->text), .kind = RECORD_BAD};
        if (buffer_append(record, err->text, entry->size, err) < 0)
            return -1;
    } else if (!dataset_holds_pixels(reader->dataset, entry)) {
        return transcode(transcoder, bytes->data, bytes->size, entry, err);
    } else if (buffer_append(record, bytes->data, bytes->size, err) < 0) {
        return -1;
    }
    entry->checksum = reader->decoder.kernels->hash(record->data, record->size);
    return 0;
}

static int pack_image(struct part_crew *crew, struct dataset_reader *reader,
                      struct transcoder *transcoder, int64_t place, struct prong_error *err)
{
    int64_t id = crew->first_id + place;
    char path[PATH_MAX];
    struct pack_entry entry;
    if (dataset_file_path(reader->dataset, id, path, err) < 0)
        return -1;
    activity_step("packing", path);
    if (make_record(reader, transcoder, id, &entry, err) < 0)
        return -1;
    /* A job names bad images as it meets them. */
    if (entry.kind == RECORD_BAD && !crew->rank->job)
        log_warning(crew->rank->log, "%s: bad image: %.*s; the pack marks it so", path,
                    (int)entry.size, (const char *)transcoder->record.data);
    return part_add(crew->writer, place, entry, transcoder->record.data, err);
}

static void *packer_main(void *argument)
{
    struct part_crew *crew = argument;
    const struct rank *rank = crew->rank;
    placement_bind_worker(rank->placement, crew->placed++);
    struct dataset_reader reader = {.dataset = &rank->dataset, .decoder.kernels = &rank->kernels};
    struct transcoder transcoder = {.decoder.kernels = &rank->kernels};
    struct prong_error err;
    for (int64_t place; !crew->stopping && (place = crew->taken++) < crew->count;) {
        if (pack_image(crew, &reader, &transcoder, place, &err) == 0)
            crew->packed++;
        else if (!atomic_exchange(&crew->stopping, true))
            crew->error = err;
    }
    transcoder_free(&transcoder);
    dataset_reader_free(&reader);
    return NULL;
}

struct part_crew *part_crew_start(const struct rank *rank, const char *folder,
                                  const struct pack_index *index, int64_t part,
                                  struct prong_error *err)
{
    int threads = placement_threads(rank->placement);
    struct part_crew *crew = calloc(1, sizeof *crew + (size_t)threads * sizeof(pthread_t));
    if (!crew) {
        (void)fail_memory(err);
        return NULL;
    }
    crew->rank = rank;
    crew->first_id = part * index->part_samples;
    crew->count = pack_index_part_count(index, part);
    error_set(&crew->error, false, "cannot start a thread; ask for fewer");
    crew->writer = part_begin(folder, index, part, err);
    if (!crew->writer) {
        free(crew);
        return NULL;
    }
    while (crew->started < threads &&
           pthread_create(&crew->threads[crew->started], NULL, packer_main, crew) == 0)
        crew->started++;
    return crew;
}

int64_t part_crew_packed(const struct part_crew *crew)
{
    return crew->packed;
}

bool part_crew_is_done(const struct part_crew *crew)
{
    return crew->stopping || !crew->started || crew->packed == crew->count;
}

int part_crew_finish(struct part_crew *crew, struct prong_error *err)
{
    crew->stopping = true;
    for (int i = 0; i < crew->started; i++)
        pthread_join(crew->threads[i], NULL);
    int result = -1;
    if (crew->packed == crew->count) {
        result = part_finish(crew->writer, err);
    } else {
        *err = crew->error;
        part_abandon(crew->writer);
    }
    free(crew);
    return result;
}
