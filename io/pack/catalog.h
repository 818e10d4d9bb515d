/* The names, labels, classes and fields of a dataset, as one block of bytes that can be sent to
 * other ranks and stored in a pack as it is. docs/pack-format.md gives the layout. */
#ifndef PRONG_IO_PACK_CATALOG_H
#define PRONG_IO_PACK_CATALOG_H

#include "io/pack/field_builder.h"

enum { NO_LABEL = -1 };

/* A view of a block, which must outlive it. */
struct catalog {
    int64_t count, class_count;
    const uint8_t *bytes;
    size_t size;
    const int64_t *labels;
    const uint64_t *offsets;
    const char *text;
    struct field_table fields;
};

/* Checks every offset, so the block may come from a file. It must be aligned to 8 bytes. */
int catalog_open(struct catalog *catalog, const uint8_t *bytes, size_t size,
                 struct prong_error *err);

/* Relative to the dataset's folder, unless it is absolute. */
bool catalog_has_labels(const struct catalog *catalog);

static inline const char *catalog_name(const struct catalog *catalog, int64_t id)
{
    return catalog->text + catalog->offsets[id];
}

static inline const char *catalog_class(const struct catalog *catalog, int64_t label)
{
    return catalog->text + catalog->offsets[catalog->count + label];
}

/* Zero-initialise it. */
struct catalog_builder {
    struct buffer labels, name_offsets, class_offsets, text;
    struct field_builder fields;
};

int catalog_add_class(struct catalog_builder *builder, const char *name, struct prong_error *err);
int catalog_add_sample(struct catalog_builder *builder, const char *name, int64_t label,
                       struct prong_error *err);

size_t catalog_builder_bytes(const struct catalog_builder *builder);

/* Moves the block to the end of `out`. */
int catalog_finish(struct catalog_builder *builder, struct buffer *out, struct prong_error *err);
void catalog_builder_free(struct catalog_builder *builder);

/* Replaces the class names of the valid catalog that fills `block` from byte `start` to its end.
 * Its labels stay. `names` is `size` bytes of names, each ending in NUL. */
int catalog_replace_classes(struct buffer *block, size_t start, const char *names, size_t size,
                            struct prong_error *err);

#endif
