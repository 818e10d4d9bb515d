#include "io/pack/index.h"

#include "io/decode/decoder.h"
#include "src/base/files.h"
#include "src/base/hash.h"

#include <string.h>

enum { CHECKED_FROM = offsetof(struct pack_header, version) };

static bool entry_is_sound(const struct pack_entry *entry)
{
    uint64_t pixels = (uint64_t)entry->width * entry->height;
    if (entry->kind >= RECORD_KIND_COUNT || entry->offset > INT64_MAX / 2)
        return false;
    if (entry->kind == RECORD_RAW_GREY || entry->kind == RECORD_RAW_RGB)
        if (entry->size != pixels * (entry->kind == RECORD_RAW_GREY ? 1 : RGB_CHANNELS))
            return false;
    return entry->kind == RECORD_BAD || (pixels > 0 && pixels <= IMAGE_MOST_PIXELS);
}

static int open_contents(struct pack_index *index, const struct pack_header *header, size_t size,
                         struct prong_error *err)
{
    const uint8_t *at = (const uint8_t *)(header + 1);
    size_t left = size - sizeof *header;
    if (header->source_bytes == 0 || header->source_bytes % 8 || header->source_bytes > left ||
        at[header->source_bytes - 1] != '\0' || header->part_samples == 0 ||
        header->part_samples > INT64_MAX / 2 ||
        header->entries > (left - header->source_bytes) / sizeof(struct pack_entry))
        return fail_with(err, "its header is impossible");
    const struct pack_entry *entries = (const struct pack_entry *)(at + header->source_bytes);
    const uint8_t *catalog = (const uint8_t *)(entries + header->entries);
    *index = (struct pack_index){(int64_t)header->part_samples, header->source_stamp,
                                 (const char *)at, .entries = header->entries ? entries : NULL};
    if (catalog_open(&index->catalog, catalog, left - (size_t)(catalog - at), err) < 0)
        return -1;
    if ((header->entries && header->entries != (uint64_t)index->catalog.count) ||
        pack_index_parts(index) > PACK_MOST_PARTS)
        return fail_with(err, "its counts disagree");
    for (uint64_t id = 0; id < header->entries; id++)
        if (!entry_is_sound(&entries[id]))
            return fail_with(err, "entry %llu is impossible", (unsigned long long)id);
    return 0;
}

int pack_index_open(struct pack_index *index, const char *path, const uint8_t *bytes, size_t size,
                    struct prong_error *err)
{
    const struct pack_header *header = (const struct pack_header *)bytes;
    int result;
    if (size < sizeof *header || memcmp(header->magic, PACK_MAGIC, sizeof header->magic) != 0)
        result = fail_with(err, "it does not begin as a pack's index does");
    else if (hash_bytes(bytes + CHECKED_FROM, size - CHECKED_FROM) != header->checksum)
        result = fail_with(err, "its %zu bytes do not match their checksum", size);
    else if (header->version != PACK_VERSION)
        return fail_with(err,
                         "%s has pack format %u, and this Prong reads format %d; use a newer "
                         "Prong",
                         path, header->version, PACK_VERSION);
    else
        result = open_contents(index, header, size, err);
    if (result == 0)
        return 0;
    struct prong_error cause = *err;
    return fail_with(err,
                     "%s is damaged: %.200s; copy it again, or remove the pack and make a new one "
                     "with prong pack",
                     path, cause.text);
}

int pack_index_load(struct pack_index *index, const char *path, struct buffer *bytes,
                    struct prong_error *err)
{
    if (file_read(path, SIZE_MAX / 4, bytes, err) < 0)
        return -1;
    return pack_index_open(index, path, bytes->data, bytes->size, err);
}

int pack_index_save(const struct pack_index *index, const char *path, struct prong_error *err)
{
    size_t source_length = strlen(index->source);
    struct pack_header header = {.version = PACK_VERSION,
                                 .source_bytes = (uint32_t)ROUND_UP(source_length + 1, 8),
                                 .entries = index->entries ? (uint64_t)index->catalog.count : 0,
                                 .part_samples = (uint64_t)index->part_samples,
                                 .source_stamp = index->source_stamp};
    memcpy(header.magic, PACK_MAGIC, sizeof header.magic);
    struct buffer out = {0};
    int result = -1;
    if (buffer_append(&out, &header, sizeof header, err) == 0 &&
        buffer_append(&out, index->source, source_length, err) == 0 &&
        buffer_append(&out, NULL, header.source_bytes - source_length, err) == 0 &&
        buffer_append(&out, index->entries, header.entries * sizeof *index->entries, err) == 0 &&
        buffer_append(&out, index->catalog.bytes, index->catalog.size, err) == 0) {
        ((struct pack_header *)out.data)->checksum =
            hash_bytes(out.data + CHECKED_FROM, out.size - CHECKED_FROM);
        result = file_save(path, out.data, out.size, err);
    }
    buffer_free(&out);
    return result;
}
