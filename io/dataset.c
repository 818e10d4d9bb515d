#include "io/dataset.h"

#include "io/class_folders.h"
#include "src/base/files.h"
#include "src/base/hash.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

/* A description is a pack's index, or else a bare catalog, whose first word is never this large. */
static bool describes_pack(const struct buffer *description)
{
    return memcmp(description->data, PACK_MAGIC, strlen(PACK_MAGIC)) == 0;
}

int dataset_describe_pack(const char *folder, struct buffer *description, struct prong_error *err)
{
    char path[PATH_MAX];
    struct pack_index index;
    if (!folder_holds(folder, PACK_INDEX) && folder_holds(folder, PACK_UNFINISHED))
        return fail_with(err, "the pack %s is unfinished; run the same prong pack command again",
                         folder);
    if (path_format(path, err, "%s/" PACK_INDEX, folder) < 0 ||
        pack_index_load(&index, path, description, err) < 0)
        return -1;
    if (!index.entries)
        return fail_with(err, "%s lists no records; make a new pack with prong pack", path);
    return pack_check_parts(folder, &index, err);
}

int dataset_describe(const struct dataset_settings *settings, struct buffer *description,
                     struct prong_error *err)
{
    const char *path = settings->path;
    struct stat status;
    if (stat(path, &status) < 0)
        return fail_errno(err, "open the dataset", path);
    if (!S_ISDIR(status.st_mode))
        return fail_with(err, "the dataset %s is a file; name a folder of class folders, or a pack",
                         path);
    if (folder_holds(path, PACK_INDEX) || folder_holds(path, PACK_UNFINISHED) ||
        folder_holds(path, "part-00000.prong"))
        return dataset_describe_pack(path, description, err);
    struct catalog_builder builder = {0};
    int result = class_folders_scan(path, &builder, err);
    if (result == 0)
        result = catalog_finish(&builder, description, err);
    catalog_builder_free(&builder);
    return result;
}

int dataset_open(struct dataset *dataset, const struct dataset_settings *settings,
                 struct buffer *description, struct prong_error *err)
{
    const char *path = settings->path;
    *dataset = (struct dataset){*settings, strdup(path), .description = *description};
    dataset->settings.path = dataset->path;
    *description = (struct buffer){0};
    const struct buffer *own = &dataset->description;
    if (!dataset->path)
        return fail_memory(err);
    for (size_t end = strlen(path); end > 1 && path[end - 1] == '/'; end--)
        dataset->path[end - 1] = '\0';
    dataset->source = dataset->path;
    if (!describes_pack(own))
        return catalog_open(&dataset->catalog, own->data, own->size, err);
    if (pack_index_view(&dataset->index, own->data, own->size, err) < 0)
        return -1;
    dataset->source = dataset->index.source;
    dataset->catalog = dataset->index.catalog;
    dataset->pack = pack_open(dataset->path, &dataset->index, err);
    return dataset->pack ? 0 : -1;
}

void dataset_close(struct dataset *dataset)
{
    pack_close(dataset->pack);
    buffer_free(&dataset->description);
    free(dataset->path);
    *dataset = (struct dataset){0};
}

uint64_t dataset_fingerprint(const struct dataset *dataset)
{
    return hash_bytes(dataset->catalog.bytes, dataset->catalog.size);
}

int dataset_stamp(const struct dataset *dataset, uint64_t *stamp, struct prong_error *err)
{
    *stamp = dataset->pack ? dataset->index.source_stamp : dataset_fingerprint(dataset);
    for (int64_t id = 0; !dataset->pack && id < dataset->catalog.count; id++) {
        char path[PATH_MAX];
        struct stat status;
        if (dataset_file_path(dataset, id, path, err) < 0)
            return -1;
        if (stat(path, &status) < 0)
            return fail_errno(err, "open", path);
        int64_t facts[] = {status.st_size, status.st_mtim.tv_sec, status.st_mtim.tv_nsec};
        *stamp = hash_extend(*stamp, facts, sizeof facts);
    }
    return 0;
}

int dataset_file_path(const struct dataset *dataset, int64_t id, char *path,
                      struct prong_error *err)
{
    return path_format(path, err, "%s/%s", dataset->source, catalog_name(&dataset->catalog, id));
}

int dataset_read_file(struct dataset_reader *reader, int64_t id, struct prong_error *err)
{
    char path[PATH_MAX];
    if (dataset_file_path(reader->dataset, id, path, err) < 0)
        return -1;
    return file_read(path, IMAGE_MOST_BYTES, &reader->bytes, err);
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
        return decoder_open(&reader->decoder, bytes, entry->size, err);
    if (entry->kind == RECORD_BAD) {
        error_set(err, true, "%.*s", (int)MIN(entry->size, sizeof err->text), (const char *)bytes);
        return NULL;
    }
    struct planes image = {{NULL},
                           entry->width,
                           (int)entry->width,
                           (int)entry->height,
                           entry->kind == RECORD_RAW_GREY ? 1 : RGB_CHANNELS};
    for (int c = 0; c < image.channels; c++)
        image.plane[c] = bytes + c * image.stride * image.height;
    return memory_source_open(&reader->raw, image);
}

struct image_source *dataset_open_image(struct dataset_reader *reader, int64_t id,
                                        struct prong_error *err)
{
    struct record record;
    if (reader->dataset->pack)
        return pack_record(reader->dataset->pack, id, &record, err) < 0
                   ? NULL
                   : dataset_open_record(reader, &record, err);
    if (dataset_read_file(reader, id, err) < 0)
        return NULL;
    return decoder_open(&reader->decoder, reader->bytes.data, reader->bytes.size, err);
}

void dataset_reader_free(struct dataset_reader *reader)
{
    decoder_free(&reader->decoder);
    tiled_source_free(&reader->tiled);
    buffer_free(&reader->bytes);
}
