#include "io/dataset/dataset.h"

#include "src/base/clock.h"
#include "src/base/files.h"
#include "src/base/hash.h"
#include "src/base/retry.h"

#include <fcntl.h>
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
        return 0;
    dataset->containers = containers_open(dataset->folder, scan, err);
    return dataset->containers ? 0 : -1;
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
    return dataset->pack ? 0 : -1;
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
    containers_close(dataset->containers);
    if (dataset->is_mapped)
        munmap(dataset->description.data, dataset->description.size);
    else
        buffer_free(&dataset->description);
    free(dataset->folder);
    free(dataset->path);
    *dataset = (struct dataset){0};
}

uint64_t dataset_fingerprint(const struct dataset *dataset)
{
    return hash_bytes(dataset->catalog.bytes, dataset->catalog.size);
}

int dataset_file_path(const struct dataset *dataset, int64_t id, char *path,
                      struct prong_error *err)
{
    const char *name = catalog_name(&dataset->catalog, id);
    return *name == '/' ? path_format(path, err, "%s", name)
                        : path_format(path, err, "%s/%s", dataset->source, name);
}

bool dataset_holds_pixels(const struct dataset *dataset, struct pack_entry *entry)
{
    const struct scan_header *header = dataset->scan.header;
    if (header->kind < SCAN_GREY_PIXELS)
        return false;
    *entry = (struct pack_entry){.size = dataset->scan.locations->size,
                                 .kind = header->kind == SCAN_GREY_PIXELS ? RECORD_RAW_GREY
                                                                          : RECORD_RAW_RGB,
                                 .orientation = ORIENTATION_UPRIGHT,
                                 .width = header->width,
                                 .height = header->height};
    return true;
}

/* A short read is an I/O error, so that it is not mistaken for a truncated image. */
static int read_open_file(int fd, const char *path, struct buffer *out, struct prong_error *err)
{
    struct stat status;
    if (fstat(fd, &status) < 0)
        return fail_errno(err, "read", path);
    if (!S_ISREG(status.st_mode))
        return fail_with(err, "cannot read %s: it is not an ordinary file", path);
    if ((size_t)status.st_size > IMAGE_MAX_BYTES)
        return fail_bad_image(err, "it is larger than the limit of %zu bytes", IMAGE_MAX_BYTES);
    if (buffer_reserve(out, (size_t)status.st_size, err) < 0)
        return -1;
    out->size = (size_t)status.st_size;
    return file_read_at(fd, path, out->data, out->size, 0, err);
}

static int read_once(struct dataset_reader *reader, int64_t id, struct prong_error *err)
{
    const struct dataset *dataset = reader->dataset;
    char path[PATH_MAX];
    if (dataset->containers)
        return containers_read(dataset->containers, id, &reader->bytes, err);
    if (dataset_file_path(dataset, id, path, err) < 0)
        return -1;
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return fail_errno(err, "open", path);
    int result = read_open_file(fd, path, &reader->bytes, err);
    close(fd);
    return result;
}

int dataset_read_file(struct dataset_reader *reader, int64_t id, struct prong_error *err)
{
    for (int failures = 0; read_once(reader, id, err) < 0;)
        if (!retry_after_pause(&failures, err))
            return -1;
    return 0;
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
    if (dataset_holds_pixels(reader->dataset, &record.entry))
        return open_pixels(reader, &record.entry);
    return open_file(reader, reader->bytes.size, err);
}

void dataset_reader_free(struct dataset_reader *reader)
{
    decoder_free(&reader->decoder);
    tiled_source_free(&reader->tiled);
    buffer_free(&reader->bytes);
}
