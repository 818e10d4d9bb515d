#include "io/dataset/dataset.h"

#include "io/dataset/arrays.h"
#include "io/dataset/depth_loss.h"
#include "io/dataset/sample_file.h"
#include "io/pack/mask_record.h"
#include "src/base/clock.h"
#include "src/base/files.h"
#include "src/base/hash.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

bool dataset_is_pack(const uint8_t *description)
{
    return memcmp(description, PACK_MAGIC, strlen(PACK_MAGIC)) == 0;
}

int dataset_describe_pack(const char *folder, struct buffer *description, struct prong_error *err)
{
    char path[PATH_MAX];
    struct pack_index index;
    if (!folder_contains(folder, PACK_INDEX) && folder_contains(folder, PACK_UNFINISHED))
        return fail_with(err, "the pack %s is unfinished; run the same prong pack command again",
                         folder);
    if (path_format(path, err, "%s/" PACK_INDEX, folder) < 0 ||
        pack_index_load(&index, path, description, err) < 0)
        return -1;
    if (!index.entries)
        return fail_with(err, "%s lists no records; make a new pack with prong pack", path);
    return pack_check_parts(folder, &index, err);
}

static char *copy_path(const struct dataset *dataset, const char *path)
{
    const char *base = dataset->settings.working_folder;
    char *copy;
    if (!base || *path == '/')
        return strdup(path);
    return asprintf(&copy, "%s/%s", base, path) < 0 ? NULL : copy;
}

static int open_scan(struct dataset *dataset, struct prong_error *err)
{
    struct scan *scan = &dataset->scan;
    char folder[PATH_MAX];
    if (scan_open(scan, dataset->description.data, dataset->description.size, err) < 0 ||
        scan_folder(folder, dataset->path, scan->header->folders_up, dataset->settings.root, err) <
            0)
        return -1;
    dataset->catalog = scan->catalog;
    dataset->source = dataset->folder = copy_path(dataset, folder);
    if (!dataset->folder)
        return fail_memory(err);
    if (scan->header->kind == SCAN_FILES)
        dataset->changes = change_tracker_create(scan->catalog.count, err);
    else
        dataset->containers = containers_open(dataset->folder, scan, err);
    return dataset->changes || dataset->containers ? dataset_find_arrays(dataset, err) : -1;
}

static int open_description(struct dataset *dataset, struct prong_error *err)
{
    const struct buffer *description = &dataset->description;
    char path[PATH_MAX];
    if (scan_folder(path, dataset->settings.path, 0, NULL, err) < 0)
        return -1;
    dataset->settings.path = dataset->path = copy_path(dataset, path);
    if (!dataset->path)
        return fail_memory(err);
    if (!dataset_is_pack(description->data))
        return open_scan(dataset, err);
    if (pack_index_view(&dataset->index, description->data, description->size, err) < 0)
        return -1;
    dataset->source = dataset->index.source;
    dataset->catalog = dataset->index.catalog;
    dataset->pack = pack_open(dataset->path, &dataset->index, err);
    return dataset->pack ? dataset_find_arrays(dataset, err) : -1;
}

int dataset_open(struct dataset *dataset, const struct dataset_settings *settings,
                 struct buffer *description, struct prong_error *err)
{
    *dataset = (struct dataset){.settings = *settings, .description = *description};
    *description = (struct buffer){0};
    return open_description(dataset, err);
}

int dataset_open_mapped(struct dataset *dataset, const struct dataset_settings *settings,
                        void *description, size_t size, struct prong_error *err)
{
    *dataset =
        (struct dataset){.settings = *settings,
                         .description = {.data = description, .capacity = size, .size = size},
                         .is_mapped = true};
    return open_description(dataset, err);
}

void dataset_close(struct dataset *dataset)
{
    pack_close(dataset->pack);
    for (int m = 0; m < dataset->member_count; m++)
        dataset_close(&dataset->members[m]);
    free(dataset->members);
    containers_close(dataset->containers);
    free(dataset->changes);
    if (dataset->is_mapped)
        munmap(dataset->description.data, dataset->description.size);
    else
        buffer_free(&dataset->description);
    if (dataset->has_cache_lock)
        close(dataset->cache_lock_fd);
    free(dataset->folder);
    free(dataset->path);
    *dataset = (struct dataset){0};
}

static const struct dataset *member_of(const struct dataset *view, int64_t *id)
{
    int64_t ref = view->refs[*id];
    *id = sample_ref_id(ref);
    return &view->members[sample_ref_member(ref)];
}

const struct dataset *dataset_stored(const struct dataset *dataset, int64_t *id)
{
    while (dataset->members)
        dataset = member_of(dataset, id);
    return dataset;
}

const struct dataset *dataset_source_of(const struct dataset *dataset, int64_t *id)
{
    return dataset->is_selection ? member_of(dataset, id) : dataset;
}

int dataset_record(const struct dataset *dataset, int64_t id, struct record *record,
                   struct prong_error *err)
{
    /* A GPU's copy knows a record by the outermost pack and its id there. */
    while (!dataset->pack && dataset->members)
        dataset = member_of(dataset, &id);
    if (!dataset->pack)
        return 0;
    return pack_record(dataset->pack, id, record, err) < 0 ? -1 : 1;
}

int dataset_mask_record(const struct dataset *dataset, int64_t id, struct record *record,
                        struct prong_error *err)
{
    dataset = dataset_stored(dataset, &id);
    if (!dataset->pack || !field_table_find(&dataset->catalog.fields, PACK_MASK_FIELD))
        return 0;
    if (pack_record(dataset->pack, id, record, err) < 0)
        return -1;
    return mask_record_find(record, err) < 0 ? -1 : 1;
}

void dataset_map_packs(struct dataset *dataset)
{
    if (dataset->pack)
        pack_map(dataset->pack);
    for (int m = 0; !dataset->pack && m < dataset->member_count; m++)
        dataset_map_packs(&dataset->members[m]);
}

bool dataset_has_packs(const struct dataset *dataset)
{
    bool has = dataset->pack;
    for (int m = 0; !has && m < dataset->member_count; m++)
        has = dataset_has_packs(&dataset->members[m]);
    return has;
}

bool dataset_has_loose_files(const struct dataset *dataset)
{
    bool has = dataset->changes;
    for (int m = 0; !has && m < dataset->member_count; m++)
        has = dataset_has_loose_files(&dataset->members[m]);
    return has;
}

uint64_t dataset_fingerprint(const struct dataset *dataset)
{
    return hash_bytes(dataset->catalog.bytes, dataset->catalog.size);
}

int dataset_file_path(const struct dataset *dataset, int64_t id, char *path,
                      struct prong_error *err)
{
    dataset = dataset_stored(dataset, &id);
    const char *name = catalog_name(&dataset->catalog, id);
    return *name == '/' ? path_format(path, err, "%s", name)
                        : path_format(path, err, "%s/%s", dataset->source, name);
}

bool dataset_holds_pixels(const struct dataset *dataset, struct pack_entry *entry)
{
    const struct scan_header *header = dataset->scan.header;
    if (!header || header->kind < SCAN_GREY_PIXELS)
        return false;
    *entry = (struct pack_entry){.size = dataset->scan.locations->size,
                                 .kind = header->kind == SCAN_GREY_PIXELS ? RECORD_RAW_GREY
                                                                          : RECORD_RAW_RGB,
                                 .orientation = ORIENTATION_UPRIGHT,
                                 .width = header->width,
                                 .height = header->height};
    return true;
}

void dataset_warn_of_change(const struct dataset *dataset, const struct logger *log)
{
    depth_loss_warn(dataset, log);
    for (int m = 0; m < dataset->member_count; m++)
        dataset_warn_of_change(&dataset->members[m], log);
    int64_t id = dataset->changes ? change_tracker_take(dataset->changes) : -1;
    if (id < 0)
        return;
    char path[PATH_MAX];
    struct prong_error ignored;
    dataset_file_path(dataset, id, path, &ignored);
    log_warning(log,
                "%s has changed since the job started, and so may other files; samples are made "
                "from the files as they are now. To keep one version of them, set dataset.cache, "
                "or use a pack",
                path);
}

static struct image_source *open_file(struct dataset_reader *reader, size_t size,
                                      struct prong_error *err)
{
    double start = clock_now();
    struct image_source *source = decoder_open(&reader->decoder, reader->bytes.data, size, err);
    reader->decode_seconds += clock_now() - start;
    return source;
}

static struct image_source *open_pixels(struct dataset_reader *reader,
                                        const struct pack_entry *entry)
{
    struct planes image = {.stride = entry->width,
                           .width = (int)entry->width,
                           .height = (int)entry->height,
                           .channels = entry->kind == RECORD_RAW_GREY ? 1 : RGB_CHANNELS};
    for (int c = 0; c < image.channels; c++)
        image.plane[c] = reader->bytes.data + c * image.stride * image.height;
    reader->decoder.orientation = entry->orientation;
    return memory_source_open(&reader->raw, image);
}

struct image_source *dataset_open_record(struct dataset_reader *reader, const struct record *record,
                                         struct prong_error *err)
{
    const struct pack_entry *entry = &record->entry;
    reader->decoder.orientation = entry->orientation;
    if (entry->kind >= RECORD_TILED_GREY)
        return tiled_source_open(&reader->tiled, record, reader->decoder.kernels);
    if (record_read_head(record, entry->size, reader->decoder.kernels, &reader->bytes, err) < 0)
        return NULL;
    uint8_t *bytes = reader->bytes.data;
    if (entry->kind == RECORD_ORIGINAL)
        return open_file(reader, entry->size, err);
    if (entry->kind == RECORD_BAD) {
        error_set(err, PRONG_ERROR_BAD_IMAGE, "%.*s", (int)MIN(entry->size, sizeof err->text),
                  (const char *)bytes);
        return NULL;
    }
    return open_pixels(reader, entry);
}

static int confirm_reads(struct dataset_reader *reader, struct prong_error *err)
{
    return reader->stored ? containers_confirm(reader->stored->containers, &reader->deferred, err)
                          : 0;
}

/* The deferred checks are of one dataset's files. */
static int turn_to(struct dataset_reader *reader, int64_t *id, struct prong_error *err)
{
    const struct dataset *stored = dataset_stored(reader->dataset, id);
    if (stored != reader->stored && reader->deferred.count && confirm_reads(reader, err) < 0)
        return -1;
    reader->stored = stored;
    return 0;
}

int dataset_read_file(struct dataset_reader *reader, int64_t id, struct prong_error *err)
{
    const struct dataset *whole = reader->dataset;
    if (turn_to(reader, &id, err) < 0)
        return -1;
    reader->dataset = reader->stored;
    int result = sample_file_read(reader, id, err);
    reader->dataset = whole;
    return result;
}

static struct image_source *open_image(struct dataset_reader *reader, int64_t id,
                                       struct prong_error *err)
{
    struct record record;
    int is_packed = dataset_record(reader->dataset, id, &record, err);
    if (is_packed)
        return is_packed < 0 || turn_to(reader, &id, err) < 0
                   ? NULL
                   : dataset_open_record(reader, &record, err);
    struct image_source *source = NULL;
    if (dataset_read_file(reader, id, err) == 0)
        source = dataset_holds_pixels(reader->stored, &record.entry)
                     ? open_pixels(reader, &record.entry)
                     : open_file(reader, reader->bytes.size, err);
    /* An image must not be listed as bad because its container has changed. */
    if (!source)
        confirm_reads(reader, err);
    return source;
}

struct image_source *dataset_open_image(struct dataset_reader *reader, int64_t id,
                                        struct prong_error *err)
{
    if (dataset_arrays(reader->dataset))
        return dataset_open_array_image(reader, id, err);
    reader->decoder.losses = 0;
    struct image_source *source = open_image(reader, id, err);
    if (source)
        depth_loss_note(reader->dataset, id, reader->decoder.losses);
    return source;
}

void dataset_begin_reads(struct dataset_reader *reader)
{
    reader->deferred.is_enabled = true;
}

int dataset_end_reads(struct dataset_reader *reader, struct prong_error *err)
{
    reader->deferred.is_enabled = false;
    return confirm_reads(reader, err);
}

void dataset_reader_free(struct dataset_reader *reader)
{
    array_reader_free(reader->arrays);
    reader->arrays = NULL;
    decoder_free(&reader->decoder);
    tiled_source_free(&reader->tiled);
    buffer_free(&reader->bytes);
}
