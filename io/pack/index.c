#include "io/pack/index.h"

#include "io/decode/decoder.h"
#include "src/base/files.h"
#include "src/base/hash.h"

#include <stdlib.h>
#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

enum { CHECKED_FROM = offsetof(struct pack_header, version), MAX_ORIENTATION = 8 };

/* The notes that `pack_origin` holds come first, and so lie within this much of the path. */
enum { ORIGIN_NOTES_BYTES = 128, MAX_GENERATION = 1 << 30 };

bool pack_entry_is_valid(const struct pack_entry *entry)
{
    uint64_t pixels = (uint64_t)entry->width * entry->height;
    if (entry->kind >= RECORD_KIND_COUNT || entry->orientation > MAX_ORIENTATION ||
        entry->offset > INT64_MAX / 2)
        return false;
    if (entry->kind == RECORD_RAW_GREY || entry->kind == RECORD_RAW_RGB)
        if (entry->size != pixels * (entry->kind == RECORD_RAW_GREY ? 1 : RGB_CHANNELS))
            return false;
    return entry->kind == RECORD_BAD || (pixels > 0 && pixels <= IMAGE_MAX_PIXELS);
}

static bool entry_is_valid_at(const struct pack_entry *entries, uint64_t id, uint32_t version)
{
    const struct pack_entry *entry = &entries[id];
    if (entry->kind != PACK_KIND_SHARED)
        return pack_entry_is_valid(entry);
    return version > PACK_PLAIN_VERSION && entry->size == 0 && entry->offset < id &&
           entries[entry->offset].kind != PACK_KIND_SHARED;
}

const char *pack_index_note(const struct pack_index *index, const char *key)
{
    size_t length = strlen(key);
    for (size_t at = 0; at < index->notes_bytes; at += strlen(index->notes + at) + 1)
        if (strncmp(index->notes + at, key, length) == 0 && index->notes[at + length] == '=')
            return index->notes + at + length + 1;
    return NULL;
}

/* `text` is the path and the notes, and ends in NUL. */
static void open_notes(struct pack_index *index, const char *text, size_t size)
{
    size_t source_bytes = strlen(text) + 1;
    index->source = text;
    index->notes = text + source_bytes;
    index->notes_bytes = size - source_bytes;
    const char *generation = pack_index_note(index, "generation");
    index->generation = generation ? CLAMP(strtoll(generation, NULL, 10), 0, MAX_GENERATION) : 0;
}

static size_t header_bytes(const struct pack_header *header)
{
    return header->version == 1 ? offsetof(struct pack_header, content_stamp) : sizeof *header;
}

int pack_index_view(struct pack_index *index, const uint8_t *bytes, size_t size,
                    struct prong_error *err)
{
    const struct pack_header *header = (const struct pack_header *)bytes;
    bool is_version_1 = header->version == 1;
    const uint8_t *at = bytes + header_bytes(header);
    size_t remaining = size - (size_t)(at - bytes);
    if (header->source_bytes == 0 || header->source_bytes % 8 || header->source_bytes > remaining ||
        at[header->source_bytes - 1] != '\0' || header->part_samples == 0 ||
        header->part_samples > INT64_MAX / 2 ||
        header->entries > (remaining - header->source_bytes) / sizeof(struct pack_entry))
        return fail_with(err, "its header is impossible");
    const struct pack_entry *entries = (const struct pack_entry *)(at + header->source_bytes);
    const uint8_t *catalog = (const uint8_t *)(entries + header->entries);
    *index = (struct pack_index){.part_samples = (int64_t)header->part_samples,
                                 .source_stamp = header->source_stamp,
                                 .content_stamp = is_version_1 ? 0 : header->content_stamp,
                                 .entries = header->entries ? entries : NULL};
    open_notes(index, (const char *)at, header->source_bytes);
    if (catalog_open(&index->catalog, catalog, remaining - (size_t)(catalog - at), err) < 0)
        return -1;
    if ((header->entries && header->entries != (uint64_t)index->catalog.count) ||
        pack_index_parts(index) > PACK_MAX_PARTS)
        return fail_with(err, "its counts disagree");
    for (uint64_t id = 0; id < header->entries; id++)
        if (!entry_is_valid_at(entries, id, header->version))
            return fail_with(err, "entry %llu is impossible", (unsigned long long)id);
    return 0;
}

static int fail_damaged_index(const char *path, struct prong_error *err)
{
    struct prong_error cause = *err;
    return fail_with(err,
                     "%s is damaged: %.200s; copy it again, or remove the pack and make a new one "
                     "with prong pack",
                     path, cause.text);
}

static int check_header(const struct pack_header *header, const char *path, size_t size,
                        uint64_t checksum, struct prong_error *err)
{
    if (size < sizeof *header || memcmp(header->magic, PACK_MAGIC, sizeof header->magic) != 0)
        error_set(err, PRONG_ERROR_OTHER, "it does not begin as a pack's index does");
    else if (checksum != header->checksum)
        error_set(err, PRONG_ERROR_OTHER, "its %zu bytes do not match their checksum", size);
    else if (header->version < PACK_OLDEST_VERSION || header->version > PACK_VERSION)
        return fail_with(err,
                         "%s has pack format %u, and this Prong reads up to format %d; use a newer "
                         "Prong",
                         path, header->version, PACK_VERSION);
    else
        return 0;
    return fail_damaged_index(path, err);
}

int pack_index_open(struct pack_index *index, const char *path, const uint8_t *bytes, size_t size,
                    struct prong_error *err)
{
    uint64_t checksum =
        size < CHECKED_FROM ? 0 : hash_bytes(bytes + CHECKED_FROM, size - CHECKED_FROM);
    if (check_header((const struct pack_header *)bytes, path, size, checksum, err) < 0)
        return -1;
    return pack_index_view(index, bytes, size, err) < 0 ? fail_damaged_index(path, err) : 0;
}

static int read_origin_text(struct pack_origin *origin, int fd, const char *path,
                            struct prong_error *err)
{
    char text[PATH_MAX + ORIGIN_NOTES_BYTES] = "";
    size_t size = MIN(origin->header.source_bytes, sizeof text - 1);
    if (file_read_at(fd, path, text, size, header_bytes(&origin->header), err) < 0)
        return -1;
    struct pack_index index;
    open_notes(&index, text, size + 1);
    const char *identity = pack_index_note(&index, "identity");
    snprintf(origin->source, sizeof origin->source, "%.*s", PATH_MAX - 1, text);
    origin->generation = index.generation;
    origin->identity = identity ? strtoull(identity, NULL, 16) : 0;
    return 0;
}

int pack_index_read_origin(struct pack_origin *origin, const char *path, struct prong_error *err)
{
    struct pack_header *header = &origin->header;
    FILE *stream = fopen(path, "rbe");
    if (!stream)
        return fail_errno(err, "open", path);
    *origin = (struct pack_origin){0};
    size_t size = fread(header, 1, sizeof *header, stream);
    XXH3_state_t hash;
    XXH3_64bits_reset(&hash);
    XXH3_64bits_update(&hash, (const char *)header + CHECKED_FROM, sizeof *header - CHECKED_FROM);
    for (char piece[1 << 16]; !feof(stream) && !ferror(stream);) {
        size_t got = fread(piece, 1, sizeof piece, stream);
        XXH3_64bits_update(&hash, piece, got);
        size += got;
    }
    int result = ferror(stream) ? fail_errno(err, "read", path)
                                : check_header(header, path, size, XXH3_64bits_digest(&hash), err);
    if (result == 0)
        result = read_origin_text(origin, fileno(stream), path, err);
    if (header->version == 1)
        header->content_stamp = 0;
    fclose(stream);
    return result;
}

int pack_index_load(struct pack_index *index, const char *path, struct buffer *bytes,
                    struct prong_error *err)
{
    if (file_read(path, SIZE_MAX / 4, bytes, err) < 0)
        return -1;
    return pack_index_open(index, path, bytes->data, bytes->size, err);
}

static uint32_t version_needed(const struct pack_index *index)
{
    bool is_plain = !index->generation && !index->catalog.fields.bytes;
    for (int64_t id = 0; is_plain && index->entries && id < index->catalog.count; id++)
        is_plain = index->entries[id].kind != PACK_KIND_SHARED;
    return is_plain ? PACK_PLAIN_VERSION : PACK_VERSION;
}

int pack_index_save(const struct pack_index *index, const char *path, struct prong_error *err)
{
    char generation[32] = "";
    size_t source_bytes = strlen(index->source) + 1, generation_bytes = 0;
    if (index->generation)
        generation_bytes = 1 + (size_t)snprintf(generation, sizeof generation, "generation=%lld",
                                                (long long)index->generation);
    size_t text_bytes = source_bytes + generation_bytes + index->notes_bytes;
    struct pack_header header = {.version = version_needed(index),
                                 .source_bytes = (uint32_t)ROUND_UP(text_bytes, 8),
                                 .entries = index->entries ? (uint64_t)index->catalog.count : 0,
                                 .part_samples = (uint64_t)index->part_samples,
                                 .source_stamp = index->source_stamp,
                                 .content_stamp = index->content_stamp};
    memcpy(header.magic, PACK_MAGIC, sizeof header.magic);
    const char padding[8] = {0};
    const struct {
        const void *bytes;
        size_t size;
    } pieces[] = {
        {(const char *)&header + CHECKED_FROM, sizeof header - CHECKED_FROM},
        {index->source, source_bytes},
        {generation, generation_bytes},
        {index->notes ? index->notes : padding, index->notes_bytes},
        {padding, header.source_bytes - text_bytes},
        {index->entries ? (const void *)index->entries : padding,
         header.entries * sizeof *index->entries},
        {index->catalog.bytes, index->catalog.size},
    };
    XXH3_state_t hash;
    XXH3_64bits_reset(&hash);
    for (size_t i = 0; i < COUNT_OF(pieces); i++)
        XXH3_64bits_update(&hash, pieces[i].bytes, pieces[i].size);
    header.checksum = XXH3_64bits_digest(&hash);
    FILE *stream = file_begin(path, err);
    if (!stream)
        return -1;
    /* file_finish reports any failed write. */
    fwrite(&header, 1, CHECKED_FROM, stream);
    for (size_t i = 0; i < COUNT_OF(pieces); i++)
        fwrite(pieces[i].bytes, 1, pieces[i].size, stream);
    return file_finish(stream, path, err);
}
