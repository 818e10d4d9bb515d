#include "io/dataset/source/pack_fields.h"

#include "io/dataset/field_specs.h"
#include "io/pack/array_kinds.h"
#include "io/pack/index.h"
#include "src/base/bulk.h"
#include "src/base/hash.h"
#include "src/base/text.h"

#include <stdlib.h>
#include <string.h>

/* By what it was made from, or else by its name in the pack. */
static const struct sample_field *find_field(const struct field_table *table, const char *source)
{
    for (const struct sample_field *field = table->field; field < table->field + table->count;
         field++)
        if (!field_is_internal(field) && strcmp(field->source, source) == 0)
            return field;
    return *source == '.' ? NULL : field_table_find(table, source);
}

static int fail_missing(const struct field_table *table, const struct field_spec *spec,
                        const char *source, const char *path, struct prong_error *err)
{
    char packed[400] = "";
    for (const struct sample_field *field = table->field; field < table->field + table->count;
         field++)
        if (!field_is_internal(field))
            text_append(packed, sizeof packed, "%s%s: %.100s", *packed ? ", " : "", field->name,
                        field->source);
    return fail_at(spec->first, err,
                   "the pack %s has no field from %.200s, as it was made with %s%s%s; make a pack "
                   "of the source with this dataset.fields%s",
                   path, source, *packed ? "{" : "no fields", packed, *packed ? "}" : "",
                   *packed ? ", or choose among those" : "");
}

static int copy_field(struct field_builder *builder, const char *name,
                      const struct sample_field *from, int64_t rows, struct prong_error *err)
{
    int index = field_builder_declare(builder, name, from->source, from->type, err);
    for (int64_t id = 0; index >= 0 && id < rows; id++)
        if (field_builder_add_row(builder, index, from, id, err) < 0)
            return -1;
    return MIN(index, 0);
}

/* Fills `picked`, which has Prong's own fields after the user's. Returns whether it is `table`. */
static int pick(const struct dataset_settings *settings, const struct field_table *table,
                struct field_table *picked, struct prong_error *err)
{
    struct field_specs specs;
    if (field_specs_read(&specs, settings->fields, err) < 0)
        return -1;
    for (const struct field_spec *spec = specs.spec; spec < specs.spec + specs.count; spec++) {
        char *source = field_spec_source(spec);
        if (!source)
            return fail_memory(err);
        const struct sample_field *field = find_field(table, source);
        int result = field ? 0 : fail_missing(table, spec, source, settings->path, err);
        free(source);
        if (!field)
            return result;
        picked->field[picked->count] = *field;
        picked->field[picked->count++].name = spec->name;
    }
    /* The field "label" of arrays is their target, which dataset.label_field gave. */
    bool keeps_label = field_table_find(table, ARRAY_FIELD) && !field_table_find(picked, "label");
    for (int f = 0; f < table->count && picked->count < MAX_SAMPLE_FIELDS; f++)
        if (field_is_internal(&table->field[f]) ||
            (keeps_label && strcmp(table->field[f].name, "label") == 0))
            picked->field[picked->count++] = table->field[f];
    bool is_same = picked->count == table->count;
    for (int f = 0; is_same && f < table->count; f++)
        is_same = picked->field[f].source == table->field[f].source &&
                  strcmp(picked->field[f].name, table->field[f].name) == 0;
    return is_same;
}

static int rewrite(const struct buffer *description, const struct catalog *catalog,
                   const struct field_table *picked, struct buffer *out, struct prong_error *err)
{
    struct field_builder builder = {0};
    size_t start = (size_t)(catalog->bytes - description->data), skipped = catalog->fields.bytes;
    int result = bulk_append(out, description->data, start, err);
    for (int f = 0; result == 0 && f < picked->count; f++)
        result =
            copy_field(&builder, picked->field[f].name, &picked->field[f], catalog->count, err);
    if (result == 0)
        result = field_builder_finish(&builder, catalog->count, out, err);
    field_builder_free(&builder);
    if (result < 0 || bulk_append(out, catalog->bytes + skipped, catalog->size - skipped, err) < 0)
        return -1;
    /* A cache must not take the copy of a pack with other fields for this one. */
    struct pack_header *header = (struct pack_header *)out->data;
    header->source_stamp = hash_extend(header->source_stamp, out->data + start, out->size - start);
    return 0;
}

int pack_fields_pick(const struct dataset_settings *settings, struct buffer *description,
                     struct prong_error *err)
{
    struct pack_index index;
    struct field_table picked = {0};
    if (pack_index_view(&index, description->data, description->size, err) < 0)
        return -1;
    int is_same = pick(settings, &index.catalog.fields, &picked, err);
    if (is_same)
        return MIN(is_same, 0);
    struct buffer changed = {0};
    if (rewrite(description, &index.catalog, &picked, &changed, err) < 0) {
        buffer_free(&changed);
        return -1;
    }
    buffer_free(description);
    *description = changed;
    return 0;
}
