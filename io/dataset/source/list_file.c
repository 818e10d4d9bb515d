#include "io/dataset/source/list_file.h"

#include "io/dataset/source/json_lines.h"
#include "io/dataset/source/list_layout.h"
#include "io/dataset/source/list_samples.h"
#include "src/base/numbers.h"
#include "src/base/stop.h"

#include <string.h>

struct reader {
    const struct dataset_settings *settings;
    struct field_specs specs;
    struct list_layout layout;
    struct list_samples samples;
    struct table table;
    struct labeler labeler;
    struct buffer values; /* of struct field_value */
};

/* The words after the path are one name, unless a number among them suggests further columns. */
static int join_rest(struct reader *reader, struct prong_error *err)
{
    struct table *table = &reader->table;
    int64_t number;
    for (int c = 1; table->count > 2 && c < table->count; c++)
        if (table->cell[c].is_quoted || (reader->settings->labels != LABELS_NAMES &&
                                         label_parse_number(table->cell[c].text, &number)))
            return fail_with(err,
                             "%d words follow the path, which are columns or one name; set "
                             "dataset.label_field to the number of the labels' column, or "
                             "dataset.labels to names",
                             table->count - 1);
    table_join(table, 1, table->count - 1);
    return 0;
}

static int check_width(const struct reader *reader, struct prong_error *err)
{
    const struct list_layout *layout = &reader->layout;
    int count = reader->table.count, column = layout->label_column;
    bool has_fields = reader->specs.count > 0;
    if (has_fields && reader->table.separator == ' ' && count != layout->columns)
        return fail_with(err,
                         "this row has %d words and others have %d, so its fields are in doubt; "
                         "put each text in double quotes, or separate the columns by tabs",
                         count, layout->columns);
    int max = INT_MAX;
    if (has_fields || column >= 0)
        max = layout->columns;
    else if (column == LIST_NO_LABELS && reader->settings->labels != LABELS_NONE)
        max = 1;
    if (count <= max)
        return 0;
    return fail_with(err,
                     "this row has %d columns, which is more than the first rows have; put a "
                     "cell that holds the separator in double quotes",
                     count);
}

static int read_label(struct reader *reader, const char *name, int64_t *label,
                      struct prong_error *err)
{
    int column = reader->layout.label_column;
    *label = NO_LABEL;
    if (column == LIST_NO_LABELS)
        return 0;
    if (column == LIST_LABEL_IS_FOLDER)
        return list_label_by_folder(&reader->labeler, name, label, err);
    if (column == LIST_LABEL_IS_REST && join_rest(reader, err) < 0)
        return -1;
    return labeler_read(&reader->labeler,
                        table_text(&reader->table, column == LIST_LABEL_IS_REST ? 1 : column),
                        label, err);
}

static int read_fields(struct reader *reader, struct prong_error *err)
{
    struct field_builder *fields = &reader->samples.builder->catalog.fields;
    const int *column = (const int *)reader->layout.field_columns.data;
    for (int f = 0; f < reader->specs.count; f++) {
        const struct field_spec *spec = &reader->specs.spec[f];
        size_t count = (size_t)spec->source_count;
        if (buffer_reserve(&reader->values, count * sizeof(struct field_value), err) < 0)
            return -1;
        struct field_value *values = (struct field_value *)reader->values.data;
        for (size_t i = 0; i < count; i++) {
            values[i] = (struct field_value){.kind = VALUE_CELL};
            values[i].text = table_exact(&reader->table, *column++, &values[i].size);
        }
        if ((spec->is_list ? field_builder_add_list(fields, f, values, count, err)
                           : field_builder_add(fields, f, *values, err)) < 0)
            return -1;
    }
    return 0;
}

static int read_row(struct reader *reader, struct prong_error *err)
{
    const struct list_layout *layout = &reader->layout;
    const char *path = list_paths_cell(&layout->paths, &reader->table);
    /* Lists that were joined have their header more than once. */
    if (reader->table.line < layout->first_line ||
        (*layout->path_heading && strcmp(path, layout->path_heading) == 0 &&
         !list_paths_match(&layout->paths, path)) ||
        list_is_comment(&layout->paths, &reader->table, path))
        return 0;
    if (!*path)
        return fail_with(err, "the path in column %d is missing", layout->paths.column + 1);
    char name[PATH_MAX];
    int64_t label;
    if (list_samples_name(&reader->samples, path, name, err) < 0 || check_width(reader, err) < 0 ||
        read_label(reader, name, &label, err) < 0 || read_fields(reader, err) < 0)
        return -1;
    return catalog_add_sample(&reader->samples.builder->catalog, name, label, err);
}

static int read_rows(struct reader *reader, struct prong_error *err)
{
    int more;
    while ((more = table_next(&reader->table, err)) > 0) {
        if (stop_check(err) < 0)
            return -1;
        if (read_row(reader, err) < 0) {
            table_add_location(&reader->table, err);
            return -1;
        }
    }
    return more < 0 ? -1 : labeler_finish(&reader->labeler, reader->samples.builder, err);
}

static int note_origin(const struct reader *reader, struct prong_error *err)
{
    const struct list_layout *layout = &reader->layout;
    struct label_origin *origin = &reader->samples.builder->header.labels;
    const char *heading = layout->label_heading;
    char number[16];
    if (layout->label_column == LIST_NO_LABELS)
        return 0;
    if (layout->label_column == LIST_LABEL_IS_FOLDER) {
        label_origin_set(origin, LABEL_FIELD_FOLDER, "the images' folders");
        return 0;
    }
    origin->column = layout->label_column < 0 ? 2 : (uint32_t)layout->label_column + 1;
    snprintf(number, sizeof number, "%u", origin->column);
    label_origin_set(origin, *heading ? heading : number, *heading ? "column '%s'" : "column %s",
                     *heading ? heading : number);
    if (!layout->label_is_guessed)
        return 0;
    return scan_warn(reader->samples.builder, err,
                     "the labels of %s come from its column '%s'; set dataset.label_field to "
                     "that if it is right, or else dataset.labels to none",
                     reader->settings->path, heading);
}

static int read_table(struct reader *reader, struct prong_error *err)
{
    const struct list_layout *layout = &reader->layout;
    struct scan_builder *builder = reader->samples.builder;
    char separator = layout->paths.separator;
    reader->labeler.has_decimal_comma = separator == ';' || separator == '\t';
    /* Between tabs, "1,000" is as likely to be a thousand. */
    builder->catalog.fields.has_decimal_comma = separator == ';';
    builder->header.folders_up = layout->paths.folders_up;
    reader->samples.has_extensions = layout->has_extensions;
    int result = list_paths_open_table(&layout->paths, reader->settings, &reader->table, err) < 0 ||
                         read_rows(reader, err) < 0
                     ? -1
                     : note_origin(reader, err);
    table_close(&reader->table);
    if (result == 0 && layout->paths.passed_over)
        return scan_warn(builder, err,
                         "the samples of %s are the images in its column %d, and not the arrays "
                         "in column %d; set dataset.image_field to the one that you mean",
                         reader->settings->path, layout->paths.column + 1,
                         layout->paths.passed_over);
    return result;
}

int list_file_scan(const struct dataset_settings *settings, struct scan_builder *builder,
                   struct prong_error *err)
{
    struct reader reader = {.settings = settings,
                            .samples = {.paths = &reader.layout.paths, .builder = builder},
                            .labeler = labeler_of(settings)};
    if (field_specs_read(&reader.specs, settings->fields, err) < 0 ||
        field_specs_declare(&reader.specs, &builder->catalog.fields, err) < 0)
        return -1;
    int is_json = json_lines_detect(settings->path, err);
    if (is_json)
        return is_json < 0 ? -1 : json_lines_scan(settings, &reader.specs, builder, err);
    int result = list_layout_find(&reader.layout, settings, &reader.specs, err) < 0
                     ? -1
                     : read_table(&reader, err);
    buffer_free(&reader.layout.field_columns);
    buffer_free(&reader.values);
    labeler_free(&reader.labeler);
    return result;
}
