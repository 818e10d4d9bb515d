/* The index of a pack: where each image's record is, and the dataset's catalog. */
#ifndef PRONG_IO_PACK_INDEX_H
#define PRONG_IO_PACK_INDEX_H

#include "io/pack/catalog.h"
#include "io/pack/format.h"

#include <limits.h>

/* A view of an index file's bytes, which must outlive it. */
struct pack_index {
    int64_t part_samples;
    uint64_t source_stamp;  /* a hash of the names, sizes and times of the source's files */
    uint64_t content_stamp; /* 0 if it is not known */
    const char *source;     /* the folder that was packed */
    const char *notes;      /* KEY=VALUE strings on how it was made, each ending in NUL */
    size_t notes_bytes;
    int64_t generation;               /* how often it has been updated */
    const struct pack_entry *entries; /* NULL in an unfinished pack */
    struct catalog catalog;
};

/* Checks the checksum and every field. `path` is for messages. */
int pack_index_open(struct pack_index *index, const char *path, const uint8_t *bytes, size_t size,
                    struct prong_error *err);

/* Opens bytes that `pack_index_open` has accepted before, with no second pass for the checksum. */
int pack_index_view(struct pack_index *index, const uint8_t *bytes, size_t size,
                    struct prong_error *err);

/* NULL if the pack has no such note. docs/pack-format.md lists them. */
const char *pack_index_note(const struct pack_index *index, const char *key);

/* For an entry with a record of its own. */
bool pack_entry_is_valid(const struct pack_entry *entry);

/* What a pack was made from. */
struct pack_origin {
    struct pack_header header; /* the content stamp is 0 if it is not known */
    char source[PATH_MAX];
    int64_t generation;
    uint64_t identity; /* the note of that name, or 0 */
};

/* Checks a whole index file against its checksum, and keeps only that. */
int pack_index_read_origin(struct pack_origin *origin, const char *path, struct prong_error *err);

/* Reads a file into `bytes`, and opens it. */
int pack_index_load(struct pack_index *index, const char *path, struct buffer *bytes,
                    struct prong_error *err);

/* In the lowest format that can hold it. */
int pack_index_save(const struct pack_index *index, const char *path, struct prong_error *err);

/* The id whose record is that of `id`: itself, unless it repeats an earlier row. */
static inline int64_t pack_index_holder(const struct pack_index *index, int64_t id)
{
    return index->entries[id].kind == PACK_KIND_SHARED ? (int64_t)index->entries[id].offset : id;
}

static inline const struct pack_entry *pack_index_entry(const struct pack_index *index, int64_t id)
{
    return &index->entries[pack_index_holder(index, id)];
}

static inline int64_t pack_index_parts(const struct pack_index *index)
{
    return DIVIDE_UP(index->catalog.count, index->part_samples);
}

static inline int64_t pack_index_part_count(const struct pack_index *index, int64_t part)
{
    return MIN(index->part_samples, index->catalog.count - part * index->part_samples);
}

#endif
