#include "io/pack/catalog.h"

#include "src/base/bulk.h"

#include <string.h>

enum { WORD = sizeof(uint64_t), HEADER_WORDS = 2 };

static int open_samples(struct catalog *catalog, const uint8_t *bytes, size_t size,
                        struct prong_error *err)
{
    const uint64_t *words = (const uint64_t *)bytes;
    uint64_t max_words = size / WORD;
    if (max_words < HEADER_WORDS || words[0] == 0 || words[0] > max_words || words[1] > max_words ||
        (HEADER_WORDS + 2 * words[0] + words[1]) * WORD >= size || bytes[size - 1] != '\0')
        return fail_with(err, "the list of samples has an impossible size");
    uint64_t count = words[0], names = count + words[1];
    const uint64_t *offsets = words + HEADER_WORDS + count;
    *catalog = (struct catalog){.count = (int64_t)count,
                                .class_count = (int64_t)words[1],
                                .labels = (const int64_t *)words + HEADER_WORDS,
                                .offsets = offsets,
                                .text = (const char *)(offsets + names)};
    size_t text_size = size - (size_t)((const uint8_t *)catalog->text - bytes);
    for (uint64_t i = 0; i < names; i++)
        if (offsets[i] >= text_size)
            return fail_with(err, "name %llu lies outside the list of samples",
                             (unsigned long long)i);
    return 0;
}

int catalog_open(struct catalog *catalog, const uint8_t *bytes, size_t size,
                 struct prong_error *err)
{
    struct field_table fields;
    if (field_table_open(&fields, bytes, size, err) < 0 ||
        open_samples(catalog, bytes + fields.bytes, size - fields.bytes, err) < 0)
        return -1;
    if (fields.bytes && fields.rows != catalog->count)
        return fail_with(err, "the table of fields is not as long as the list of samples");
    catalog->bytes = bytes;
    catalog->size = size;
    catalog->fields = fields;
    return 0;
}

static int add_name(struct buffer *text, struct buffer *offsets, const char *name,
                    struct prong_error *err)
{
    uint64_t offset = text->size;
    if (bulk_append(offsets, &offset, sizeof offset, err) < 0)
        return -1;
    return bulk_append(text, name, strlen(name) + 1, err);
}

bool catalog_has_labels(const struct catalog *catalog)
{
    for (int64_t id = 0; id < catalog->count; id++)
        if (catalog->labels[id] != NO_LABEL)
            return true;
    return false;
}

int catalog_add_class(struct catalog_builder *builder, const char *name, struct prong_error *err)
{
    return add_name(&builder->text, &builder->class_offsets, name, err);
}

int catalog_add_sample(struct catalog_builder *builder, const char *name, int64_t label,
                       struct prong_error *err)
{
    if (bulk_append(&builder->labels, &label, sizeof label, err) < 0)
        return -1;
    return add_name(&builder->text, &builder->name_offsets, name, err);
}

size_t catalog_builder_bytes(const struct catalog_builder *builder)
{
    return (size_t)HEADER_WORDS * WORD + builder->labels.size + builder->name_offsets.size +
           builder->class_offsets.size + builder->text.size + field_builder_bytes(&builder->fields);
}

int catalog_finish(struct catalog_builder *builder, struct buffer *out, struct prong_error *err)
{
    uint64_t header[HEADER_WORDS] = {builder->labels.size / WORD,
                                     builder->class_offsets.size / WORD};
    struct buffer *parts[] = {&builder->labels, &builder->name_offsets, &builder->class_offsets,
                              &builder->text};
    if (field_builder_finish(&builder->fields, (int64_t)header[0], out, err) < 0)
        return -1;
    int result = bulk_append(out, header, sizeof header, err);
    for (int i = 0; i < 4 && result == 0; i++)
        result = bulk_move(out, parts[i], err);
    return result;
}

int catalog_replace_classes(struct buffer *block, size_t start, const char *names, size_t size,
                            struct prong_error *err)
{
    uint64_t count = 0;
    for (size_t at = 0; at < size; at += strlen(names + at) + 1)
        count++;
    if (bulk_reserve(block, count * WORD + size, err) < 0)
        return -1;
    uint64_t *words = (uint64_t *)(block->data + start + field_table_bytes(block->data + start));
    uint64_t *offsets = words + HEADER_WORDS + 2 * words[0];
    size_t text_size = block->size - (size_t)((uint8_t *)(offsets + words[1]) - block->data);
    uint8_t *text = memmove(offsets + count, offsets + words[1], text_size);
    memcpy(text + text_size, names, size);
    for (size_t at = 0; at < size; at += strlen(names + at) + 1)
        *offsets++ = text_size + at;
    words[1] = count;
    block->size = (size_t)(text - block->data) + text_size + size;
    return 0;
}

void catalog_builder_free(struct catalog_builder *builder)
{
    buffer_free(&builder->labels);
    buffer_free(&builder->name_offsets);
    buffer_free(&builder->class_offsets);
    buffer_free(&builder->text);
    field_builder_free(&builder->fields);
}
