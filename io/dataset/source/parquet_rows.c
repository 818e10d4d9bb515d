#include "io/dataset/source/parquet_rows.h"

#include "io/dataset/source/parquet_images.h"
#include "io/dataset/source/parquet_values.h"
#include "src/base/files.h"
#include "src/base/hash.h"

#include <math.h>
#include <stdlib.h>

enum { PATH_READER, LABEL_READER, FIRST_FIELD_READER };

struct column_reader {
    const struct parquet_column *column; /* NULL for one that is not used */
    struct parquet_values values;
    size_t class_count; /* if it holds lists of a ClassLabel */
};

struct row_reader {
    struct parquet_rows *rows;
    struct parquet_shard *shard;
    size_t row; /* within the file */
    size_t column_count;
    struct column_reader *columns;
    struct buffer values, flags; /* of struct field_value */
};

static const struct parquet_image *image_at(const struct parquet_shard *shard, size_t row)
{
    static const struct parquet_image none = {0};
    return shard->layout.bytes ? (const struct parquet_image *)shard->images.data + row : &none;
}

static bool lacks_any_image(const struct parquet_shard *shard)
{
    for (size_t row = 0; row < shard->images.size / sizeof(struct parquet_image); row++)
        if (!image_at(shard, row)->location.size)
            return true;
    return !shard->layout.bytes;
}

static int count_classes(struct row_reader *reader, int field, struct column_reader *column,
                         struct prong_error *err)
{
    struct json_view names = parquet_layout_list_classes(&reader->shard->layout, column->column);
    uint64_t hash = 0, *first = &reader->rows->class_hashes[field];
    for (struct json_view name = {0}; json_view_next(names, NULL, &name); column->class_count++) {
        if (json_view_text(name, &reader->values, err) < 0)
            return -1;
        hash = hash_extend(hash, reader->values.data, reader->values.size + 1);
    }
    if (column->class_count > MAX_FIELD_COLUMNS)
        return fail_with(err, "the column '%s' has over %d classes; remove it from dataset.fields",
                         column->column->name, MAX_FIELD_COLUMNS);
    if (reader->shard->number == 0)
        *first = hash;
    return hash == *first ? 0
                          : fail_with(err,
                                      "the classes of its column '%s' are not those of the first "
                                      "file; name the files of one dataset",
                                      column->column->name);
}

static int choose_columns(struct row_reader *reader, struct prong_error *err)
{
    const struct field_specs *specs = &reader->rows->specs;
    const struct parquet_shard *shard = reader->shard;
    size_t count = FIRST_FIELD_READER;
    for (int i = 0; i < specs->count; i++)
        count += (size_t)specs->spec[i].source_count;
    if (!(reader->columns = calloc(count, sizeof *reader->columns)))
        return fail_memory(err);
    reader->column_count = count;
    reader->columns[PATH_READER].column = lacks_any_image(shard) ? shard->layout.path : NULL;
    reader->columns[LABEL_READER].column = shard->layout.label;
    struct column_reader *next = reader->columns + FIRST_FIELD_READER;
    for (const struct field_spec *spec = specs->spec; spec < specs->spec + specs->count; spec++) {
        const struct node *source = spec->first;
        for (int i = 0; i < spec->source_count; i++, source = source->next, next++) {
            next->column = parquet_layout_column(&shard->file, source->text, "fields", err);
            if (!next->column || count_classes(reader, (int)(spec - specs->spec), next, err) < 0)
                return -1;
            if (next->column->max_repetition && spec->source_count > 1)
                return fail_with(err,
                                 "the column '%s' holds lists; give it a field of its own in "
                                 "dataset.fields",
                                 source->text);
        }
    }
    return 0;
}

static int read_column(struct row_reader *reader, size_t index, struct prong_error *err)
{
    struct column_reader *column = &reader->columns[index];
    return parquet_values_read_row(&column->values, &reader->values, err) < 0
               ? fail_in(err, "column '%s'", column->column->name)
               : 0;
}

/* For a column with no lists. A null, or a column that is not used, gives no text. */
static int read_text(struct row_reader *reader, size_t index, char text[PATH_MAX],
                     struct prong_error *err)
{
    *text = '\0';
    reader->values.size = 0;
    if (!reader->columns[index].column)
        return 0;
    if (read_column(reader, index, err) < 0)
        return -1;
    const struct field_value *value = (const struct field_value *)reader->values.data;
    if (value->kind == VALUE_INTEGER)
        snprintf(text, PATH_MAX, "%lld", (long long)value->integer);
    else if (value->kind == VALUE_REAL && !isnan(value->real))
        snprintf(text, PATH_MAX, "%.17g", value->real);
    else if (value->size >= PATH_MAX || (value->size && memchr(value->text, '\0', value->size)))
        return fail_with(err, "the column '%s' holds no %s; check dataset.%s",
                         reader->columns[index].column->name,
                         index == PATH_READER ? "path" : "label",
                         index == PATH_READER ? "image_field" : "label_field");
    else if (value->size)
        *(char *)mempcpy(text, value->text, value->size) = '\0';
    return 0;
}

static int read_label(struct row_reader *reader, int64_t *label, struct prong_error *err)
{
    struct parquet_rows *rows = reader->rows;
    const struct parquet_layout *layout = &reader->shard->layout;
    char text[PATH_MAX], folder[PATH_MAX];
    *label = NO_LABEL;
    if (!layout->label)
        return 0;
    if (read_text(reader, LABEL_READER, text, err) < 0)
        return -1;
    if (layout->label_is_folder)
        return label_of_folder(folder, text)
                   ? labeler_read(&rows->labeler, folder, label, err)
                   : fail_with(err, "'%.300s' is in no folder; check dataset.label_field", text);
    if (!rows->class_count)
        return labeler_read(&rows->labeler, text, label, err);
    /* `datasets` gives an unlabelled row -1, or null. */
    if (*text &&
        (!label_parse_number(text, label) || *label < NO_LABEL || *label >= rows->class_count))
        return fail_with(err,
                         "the label %.100s is not among the file's %lld classes; fix it, or set "
                         "dataset.labels to numbers",
                         text, (long long)rows->class_count);
    return 0;
}

static int add_path(struct row_reader *reader, const char *path, int64_t label,
                    struct prong_error *err)
{
    const char *name = reader->shard->name, *slash = strrchr(name, '/');
    int folder_length =
        slash && *path != '/' && !reader->rows->has_root ? (int)(slash + 1 - name) : 0;
    char joined[PATH_MAX];
    if (!*path)
        return fail_with(err, "it has neither an image nor its path; remove the row");
    if (strstr(path, "://"))
        return fail_with(err, "its image is the address %.300s; download the images first", path);
    return path_format(joined, err, "%.*s%s", folder_length, name, path) < 0
               ? -1
               : catalog_add_sample(&reader->rows->builder->catalog, joined, label, err);
}

static int add_sample(struct row_reader *reader, struct prong_error *err)
{
    struct scan_builder *builder = reader->rows->builder;
    const struct parquet_shard *shard = reader->shard;
    struct parquet_image image = *image_at(shard, reader->row);
    char path[PATH_MAX], number[24];
    int64_t label;
    if (read_text(reader, PATH_READER, path, err) < 0 || read_label(reader, &label, err) < 0)
        return -1;
    bool are_files = builder->header.kind == SCAN_FILES;
    if (are_files ? image.location.size : !image.location.size && *path)
        return fail_with(err, "some rows hold an image's bytes and others only its path; write "
                              "the bytes of all, as push_to_hub does");
    if (are_files)
        return add_path(reader, path, label, err);
    image.location.file = shard->number;
    snprintf(number, sizeof number, "%zu", reader->row);
    return scan_add_part(builder, shard->name, number, image.location, label, err) < 0
               ? -1
               : scan_set_coding(builder, &image.coding, err);
}

/* A missing list takes as much room as the others, which only the first list tells. */
static int pay_for_missing_lists(struct row_reader *reader, int field, size_t count,
                                 struct prong_error *err)
{
    size_t *width = &reader->rows->widths[field];
    size_t missing = !count ? 1 : !*width ? reader->row : 0;
    *width = count ? count : *width;
    return archive_file_spend(&reader->shard->file.archive, missing, *width * sizeof(double), err);
}

/* Replaces the list of classes that was just read by a 0 or a 1 for each class, or by nothing if it
 * is unknown. `datasets` writes -1 for an unknown class. */
static int flag_classes(struct row_reader *reader, const struct column_reader *column,
                        struct prong_error *err)
{
    size_t count = column->class_count, bytes = count * sizeof(struct field_value);
    if (archive_file_spend(&reader->shard->file.archive, count, sizeof(int64_t), err) < 0 ||
        buffer_reserve(&reader->flags, bytes, err) < 0)
        return -1;
    struct field_value *flags = (struct field_value *)reader->flags.data;
    const struct field_value *classes = (const struct field_value *)reader->values.data;
    bool is_known = !column->values.list_is_null;
    for (size_t i = 0; i < count; i++)
        flags[i] = (struct field_value){.kind = VALUE_INTEGER};
    for (size_t i = 0; i < reader->values.size / sizeof *classes; i++) {
        if (classes[i].kind != VALUE_INTEGER || classes[i].integer == NO_LABEL)
            is_known = false;
        else if ((uint64_t)classes[i].integer < count)
            flags[classes[i].integer].integer = 1;
        else
            return fail_with(err, "the column '%s' holds %lld, and has only %zu classes; fix it",
                             column->column->name, (long long)classes[i].integer, count);
    }
    reader->values.size = 0;
    return is_known ? buffer_append(&reader->values, flags, bytes, err) : 0;
}

static int add_fields(struct row_reader *reader, struct prong_error *err)
{
    const struct field_specs *specs = &reader->rows->specs;
    struct field_builder *fields = &reader->rows->builder->catalog.fields;
    size_t next = FIRST_FIELD_READER;
    for (int field = 0; field < specs->count; field++) {
        bool is_list = specs->spec[field].is_list || reader->columns[next].column->max_repetition;
        reader->values.size = 0;
        for (int i = 0; i < specs->spec[field].source_count; i++)
            if (read_column(reader, next++, err) < 0)
                return -1;
        const struct column_reader *last = &reader->columns[next - 1];
        if (last->class_count && flag_classes(reader, last, err) < 0)
            return -1;
        const struct field_value *values = (const struct field_value *)reader->values.data;
        size_t count = reader->values.size / sizeof *values;
        if (is_list ? pay_for_missing_lists(reader, field, count, err) < 0 ||
                          field_builder_add_list(fields, field, values, count, err) < 0
                    : field_builder_add(fields, field, *values, err) < 0)
            return -1;
    }
    return 0;
}

static int add_group(struct row_reader *reader, size_t group, struct prong_error *err)
{
    struct parquet_file *file = &reader->shard->file;
    struct column_reader *end = reader->columns + reader->column_count;
    for (struct column_reader *at = reader->columns; at < end; at++)
        if (at->column && parquet_values_start(&at->values, file, at->column, group, err) < 0)
            return fail_in(err, "column '%s'", at->column->name);
    for (uint64_t left = parquet_group_rows(file, group); left; left--, reader->row++)
        if (add_sample(reader, err) < 0 || add_fields(reader, err) < 0)
            return fail_in(err, "row %zu", reader->row);
    for (struct column_reader *at = reader->columns; at < end; at++)
        if (at->column && parquet_values_finish(&at->values, err) < 0)
            return fail_in(err, "column '%s'", at->column->name);
    return 0;
}

int parquet_rows_add(struct parquet_rows *rows, struct parquet_shard *shard,
                     struct prong_error *err)
{
    struct row_reader reader = {.rows = rows, .shard = shard};
    int result = choose_columns(&reader, err);
    for (size_t group = 0; result == 0 && group < shard->file.group_count; group++)
        result = add_group(&reader, group, err);
    for (size_t i = 0; i < reader.column_count; i++)
        parquet_values_free(&reader.columns[i].values);
    free(reader.columns);
    buffer_free(&reader.values);
    buffer_free(&reader.flags);
    return result;
}
