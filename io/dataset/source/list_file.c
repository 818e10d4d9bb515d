#include "io/dataset/source/list_file.h"

#include "io/dataset/source/labeler.h"
#include "io/dataset/source/list_layout.h"
#include "src/base/files.h"
#include "src/base/numbers.h"
#include "src/base/stop.h"
#include "src/base/text.h"

#include <string.h>

/* Checking that every file exists would take hours on a large list. These few checks find a wrong
 * root, a wrong encoding or a partial download before the job starts. */
enum { CHECK_EVERY_ROWS = 1 << 14, MAX_NON_UTF8_CHECKS = 16 };

struct reader {
    const struct dataset_settings *settings;
    struct scan_builder *builder;
    struct list_layout layout;
    struct table table;
    struct labeler labeler;
    enum list_match backslashes; /* how the first path that has any is found */
    int non_utf8_names;
};

static bool is_utf8(const char *text)
{
    for (int length; *text; text += length)
        if (!(length = *text & 0x80 ? text_utf8_length(text) : 1))
            return false;
    return true;
}

static int check_path(struct reader *reader, const char *path, struct prong_error *err)
{
    const struct list_paths *paths = &reader->layout.paths;
    size_t id = scan_sample_count(reader->builder);
    bool is_non_utf8 = !is_utf8(path),
         is_first_backslash = !reader->backslashes && strchr(path, '\\');
    if (!*path)
        return fail_with(err, "the path in column %d is missing", paths->column + 1);
    if (id >= LIST_SAMPLE_ROWS && id % CHECK_EVERY_ROWS && !is_first_backslash &&
        (!is_non_utf8 || reader->non_utf8_names++ >= MAX_NON_UTF8_CHECKS) &&
        (!reader->layout.has_extensions || name_is_image(path)))
        return 0;
    enum list_match match = list_paths_match(paths, path);
    if (is_first_backslash)
        reader->backslashes = match;
    if (match)
        return 0;
    return fail_with(err, "there is no file '%.500s%s'%s%.1000s; %s", path, paths->suffix,
                     *path == '/' ? "" : " in ", *path == '/' ? "" : paths->folder,
                     is_non_utf8 ? "the name is not UTF-8, so save the list as UTF-8"
                                 : "fix the row or remove it");
}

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

static int read_label(struct reader *reader, const char *name, int64_t *label,
                      struct prong_error *err)
{
    const struct table *table = &reader->table;
    int column = reader->layout.label_column;
    char folder[PATH_MAX];
    *label = NO_LABEL;
    if (reader->settings->labels == LABELS_NONE)
        return 0;
    if (column == LIST_LABEL_IS_FOLDER)
        return label_of_folder(folder, name)
                   ? labeler_read(&reader->labeler, folder, label, err)
                   : fail_with(err, "'%.500s' is in no folder to take its label from", name);
    if (column == LIST_LABEL_IS_REST)
        return join_rest(reader, err) < 0
                   ? -1
                   : labeler_read(&reader->labeler, table_text(table, 1), label, err);
    if (table->count > reader->layout.columns || (column == LIST_NO_LABELS && table->count > 1))
        return fail_with(err,
                         "this row has %d columns, which is more than the first rows have; put a "
                         "cell that holds the separator in double quotes",
                         table->count);
    return column < 0 ? 0 : labeler_read(&reader->labeler, table_text(table, column), label, err);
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
    if (check_path(reader, path, err) < 0)
        return -1;
    char name[PATH_MAX];
    if (strlen(path) + strlen(layout->paths.suffix) >= sizeof name)
        return fail_with(err, "the path is longer than %d bytes", PATH_MAX - 1);
    stpcpy(stpcpy(name, path), layout->paths.suffix);
    for (char *at = name; reader->backslashes == LIST_FILE_WITH_SLASHES && (at = strchr(at, '\\'));)
        *at = '/';
    int64_t label;
    if (read_label(reader, name, &label, err) < 0)
        return -1;
    return catalog_add_sample(&reader->builder->catalog, name, label, err);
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
    return more < 0 ? -1 : labeler_finish(&reader->labeler, reader->builder, err);
}

int list_file_scan(const struct dataset_settings *settings, struct scan_builder *builder,
                   struct prong_error *err)
{
    struct reader reader = {
        .settings = settings, .builder = builder, .labeler.requested = settings->labels};
    if (list_layout_find(&reader.layout, settings, err) < 0)
        return -1;
    char separator = reader.layout.paths.separator;
    reader.labeler.has_decimal_comma = separator == ';' || separator == '\t';
    builder->header.folders_up = reader.layout.paths.folders_up;
    int result = table_open(&reader.table, settings->path, reader.layout.paths.separator, err);
    if (result == 0)
        result = read_rows(&reader, err);
    if (result == 0 && reader.layout.label_column == LIST_NO_LABELS &&
        settings->labels != LABELS_NONE)
        result = scan_warn(
            builder, err,
            "%s has no labels, so all are -1; if that is right, set dataset.labels to none",
            settings->path);
    if (result == 0 && *reader.layout.guessed_heading)
        result = scan_warn(builder, err,
                           "the labels of %s come from its column '%s'; set dataset.label_field to "
                           "that if it is right, or else dataset.labels to none",
                           settings->path, reader.layout.guessed_heading);
    table_close(&reader.table);
    labeler_free(&reader.labeler);
    return result;
}
