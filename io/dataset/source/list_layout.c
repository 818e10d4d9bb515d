#include "io/dataset/source/list_layout.h"

#include "io/dataset/source/field_rows.h"
#include "io/dataset/source/labeler.h"
#include "src/base/numbers.h"
#include "src/base/text.h"

#include <string.h>

/* Headings are compared without case, spaces or punctuation. */
static const char *const counter_headings[] = {"", "unnamed0", "index", "idx", "id", NULL};
static const char *const text_headings[] = {"caption", "text",   "description", "prompt",
                                            "split",   "subset", "url",         NULL};

struct layout_search {
    const struct dataset_settings *settings;
    const struct field_specs *specs;
    struct list_layout *layout;
    struct table table;
    struct names header;
    int64_t header_line, last_title_line;
    bool header_is_known;
    int width;                           /* of the samples' rows */
    int written_width, written_headings; /* with the empty cells at the end */
    int rows, long_rows; /* of the samples; a long one has more cells than the header */
    bool is_field[TABLE_MAX_COLUMNS];
};

bool list_is_comment(const struct list_paths *paths, const struct table *table, const char *path)
{
    const struct cell *first = &table->cell[0];
    return first->text[0] == '#' && !first->is_quoted && !list_paths_match(paths, path);
}

/* Of the rows above the samples, the header is the last with a known heading, or else the last. */
static int read_title_row(struct layout_search *search, bool is_comment, struct prong_error *err)
{
    const struct dataset_settings *settings = search->settings;
    const struct table *table = &search->table;
    bool is_known = false;
    for (int c = 0; c < table->count; c++) {
        const char *text = table->cell[c].text;
        if (!is_comment && !settings->has_header && text_mentions_image(text))
            return fail_at_row(
                table, err,
                "'%.200s' names an image, but the row is not laid out as those below; "
                "fix it, or set dataset.header to true if it is a title",
                text);
        is_known |= label_is_heading(text) || list_is_path_heading(text, false) ||
                    (fields_use_source(search->specs, text) && list_column_number(text) < 0) ||
                    (settings->label_field && strcasecmp(text, settings->label_field) == 0) ||
                    (settings->image_field && strcasecmp(text, settings->image_field) == 0);
    }
    if (!is_comment)
        search->last_title_line = table->line;
    if (!is_known && (search->header_is_known || is_comment))
        return 0;
    names_free(&search->header);
    search->header_line = table->line;
    search->header_is_known = is_known;
    search->written_headings = table->written;
    bool has_bare_hash = table->separator == ' ' && strcmp(table->cell[0].text, "#") == 0;
    for (int c = has_bare_hash; c < table->count; c++)
        if (names_add(&search->header, table->cell[c].text, err) < 0)
            return -1;
    return 0;
}

static int read_first_rows(struct layout_search *search, struct prong_error *err)
{
    struct list_layout *layout = search->layout;
    struct table *table = &search->table;
    int more = 1;
    for (int row = 0; row < LIST_SAMPLE_ROWS && (more = table_next(table, err)) > 0; row++) {
        const char *path = list_paths_cell(&layout->paths, table);
        bool is_comment = list_is_comment(&layout->paths, table, path);
        bool is_sample = !is_comment && (!search->settings->has_header || row > 0) &&
                         (name_is_sample(path) || list_paths_match(&layout->paths, path));
        if (is_sample && !layout->first_line) {
            layout->first_line = table->line;
            layout->has_extensions = name_is_sample(path);
        }
        if (is_sample) {
            search->width = MAX(search->width, table->count);
            int written = table->separator == ' ' ? table->count : table->written;
            search->written_width = MAX(search->written_width, written);
            search->rows++;
            search->long_rows += written > (int)names_count(&search->header);
        }
        if (!layout->first_line && read_title_row(search, is_comment, err) < 0)
            return -1;
    }
    if (more >= 0 && !layout->first_line)
        return fail_with(err, "%s has no samples below its header", search->settings->path);
    return MIN(more, 0);
}

static const char *heading(const struct layout_search *search, int column)
{
    return search->header.offsets.data && (size_t)column < names_count(&search->header)
               ? names_at(&search->header, (size_t)column)
               : "";
}

static const char *list_columns(char *text, size_t size, const struct layout_search *search)
{
    *text = '\0';
    for (int c = 0; c < search->layout->columns; c++)
        if (c != search->layout->paths.column)
            text_append(text, size, *heading(search, c) ? "%s%d '%.60s'" : "%s%d",
                        *text ? ", " : "", c + 1, heading(search, c));
    return *text ? text : "there is only that of the paths";
}

static int fail_listing_columns(const struct layout_search *search, const char *reason,
                                struct prong_error *err)
{
    char columns[600];
    return fail_with(
        err,
        "%s:%lld: %s; set dataset.label_field to the number or the heading of the "
        "labels' column (%s), or dataset.labels to none%s",
        search->settings->path,
        (long long)(search->header_line ? search->header_line : search->layout->first_line), reason,
        list_columns(columns, sizeof columns, search),
        search->specs->count ? "" : ", or name the columns in dataset.fields");
}

/* A heading comes before a number, since pandas heads columns with numbers. */
static int find_field_column(const struct layout_search *search, const struct node *source,
                             struct prong_error *err)
{
    char columns[600];
    int column = -1;
    for (int pass = 0; pass < 2 && column < 0; pass++)
        for (int c = 0; c < (int)names_count(&search->header); c++) {
            if ((pass == 0 ? strcmp : strcasecmp)(heading(search, c), source->text) != 0)
                continue;
            if (column >= 0)
                return fail_at(
                    source, err,
                    "columns %d and %d of %s are both headed '%s'; give the number of one",
                    column + 1, c + 1, search->settings->path, source->text);
            column = c;
        }
    if (column < 0)
        column = list_column_number(source->text);
    if (column >= 0 && column < search->layout->columns)
        return column;
    return fail_at(source, err, "%s has no column '%.100s'; give a heading or a number (%s)",
                   search->settings->path, source->text,
                   list_columns(columns, sizeof columns, search));
}

static int find_fields(struct layout_search *search, struct prong_error *err)
{
    const struct field_specs *specs = search->specs;
    for (const struct field_spec *spec = specs->spec; spec < specs->spec + specs->count; spec++) {
        const struct node *source = spec->first;
        for (int i = 0; i < spec->source_count; i++, source = source->next) {
            int column = find_field_column(search, source, err);
            if (column < 0 ||
                buffer_append(&search->layout->field_columns, &column, sizeof column, err) < 0)
                return -1;
            search->is_field[column] = true;
        }
    }
    return 0;
}

static int find_named_label(const struct layout_search *search, struct prong_error *err)
{
    const char *field = search->settings->label_field;
    int *column = &search->layout->label_column;
    *column = list_column_number(field);
    for (int c = 0; *column < 0 && c < search->width; c++)
        if (strcasecmp(heading(search, c), field) == 0)
            *column = c;
    if (*column < 0 && strcmp(field, LABEL_FIELD_FOLDER) == 0) {
        *column = LIST_LABEL_IS_FOLDER;
        return 0;
    }
    if (*column >= 0 && *column < search->width && *column != search->layout->paths.column)
        return 0;
    char reason[200];
    snprintf(reason, sizeof reason, "there is no column of labels '%.100s'", field);
    return fail_listing_columns(search, reason, err);
}

static int find_label(const struct layout_search *search, struct prong_error *err)
{
    struct list_layout *layout = search->layout;
    int headings = (int)names_count(&search->header);
    bool has_headings = search->header_is_known && headings >= search->width;
    bool has_fields = search->specs->count > 0;
    if (layout->paths.separator == ' ' && layout->paths.column == 0 && search->width > 1 &&
        !(has_headings && search->width > 2) && !has_fields) {
        layout->label_column = LIST_LABEL_IS_REST;
        return 0;
    }
    int others = 0, other = LIST_NO_LABELS, likely = 0, likeliest = 0;
    for (int c = 0; c < search->width; c++) {
        const char *name = heading(search, c);
        if (c == layout->paths.column || (has_headings && heading_is_among(name, counter_headings)))
            continue;
        if (strcasecmp(name, "label") == 0) {
            layout->label_column = c;
            return 0;
        }
        /* A list with fields often has no labels, so only a heading makes a column theirs. */
        if (search->is_field[c] || (has_fields && has_headings && !label_is_heading(name)))
            continue;
        others++;
        other = c;
        if (label_is_heading(name)) {
            likely++;
            likeliest = c;
        }
    }
    layout->label_column = likely == 1 ? likeliest : other;
    if (likely != 1 && others > 1)
        return fail_listing_columns(search, "more than one column could hold the labels", err);
    if (likely == 0 && search->width > 1 && !has_fields &&
        (others == 0 || heading_is_among(heading(search, other), text_headings)))
        return fail_listing_columns(search, "no heading is that of labels", err);
    return 0;
}

static bool heads_paths(const struct layout_search *search, int column, bool must_be_sure)
{
    const char *field = search->settings->image_field;
    return column >= 0 && (list_is_path_heading(heading(search, column), must_be_sure) ||
                           (field && strcasecmp(heading(search, column), field) == 0));
}

/* R writes no heading for its row names, and CelebA none for its paths. So a header that is one
 * cell short is matched from the right, unless the heading of the paths shows otherwise. */
static int align_header(struct layout_search *search, struct prong_error *err)
{
    const struct dataset_settings *settings = search->settings;
    int path = search->layout->paths.column, headings = (int)names_count(&search->header);
    bool ends_in_empty_heading =
        search->layout->paths.separator != ' ' && search->written_headings == search->written_width;
    if (!headings || headings != search->width - 1 || ends_in_empty_heading)
        return 0;
    /* A few long rows have a separator within a cell, and say nothing of the header. */
    if (10 * search->long_rows < 9 * search->rows)
        return 0;
    bool fits_right = heads_paths(search, path - 1, false);
    if (!fits_right && heads_paths(search, path, path == 0))
        return 0;
    if (heads_paths(search, path, false)) {
        if (settings->labels != LABELS_NONE && list_column_number(settings->label_field) < 0) {
            names_free(&search->header);
            return fail_listing_columns(search,
                                        "the header has one cell fewer than the rows, so its "
                                        "headings may belong to other columns",
                                        err);
        }
        /* Fields too must then go by number. */
        if (settings->fields)
            names_free(&search->header);
        return 0;
    }
    struct names shifted = {0};
    int result = names_add(&shifted, "", err);
    for (int c = 0; result == 0 && c < headings; c++)
        result = names_add(&shifted, heading(search, c), err);
    names_free(&search->header);
    search->header = shifted;
    return result;
}

/* A cell past the header that no key names is usually the rest of a text that lacks its quotes. */
static void limit_columns(struct layout_search *search)
{
    struct list_layout *layout = search->layout;
    int used = MAX(list_column_number(search->settings->label_field), layout->paths.column) + 1;
    for (int c = used; c < layout->columns; c++)
        used = search->is_field[c] ? c + 1 : used;
    if (names_count(&search->header)) {
        layout->columns = MIN(layout->columns, MAX(used, (int)names_count(&search->header)));
        search->width = MIN(search->width, layout->columns);
    }
}

static int choose_columns(struct layout_search *search, struct prong_error *err)
{
    const struct dataset_settings *settings = search->settings;
    struct list_layout *layout = search->layout;
    /* With no extensions to go by, a sample whose file is missing looks just like a header. */
    bool is_header = search->header_line >= search->last_title_line &&
                     (search->header_is_known || settings->has_header);
    if (!layout->has_extensions && search->last_title_line && !is_header)
        return fail_with(
            err,
            "%s:%lld: this row names no file in %s, so it is a header or a sample whose "
            "file is missing; set dataset.header to true, or fix it",
            settings->path, (long long)search->last_title_line, layout->paths.folder);
    layout->columns = MAX(search->width, (int)names_count(&search->header));
    if (settings->fields)
        layout->columns = MAX(layout->columns, search->written_width);
    snprintf(layout->path_heading, sizeof layout->path_heading, "%s",
             heading(search, layout->paths.column));
    if (align_header(search, err) < 0 || find_fields(search, err) < 0)
        return -1;
    if (settings->fields && search->header_is_known)
        limit_columns(search);
    if (settings->labels == LABELS_NONE)
        return 0;
    if ((settings->label_field ? find_named_label(search, err) : find_label(search, err)) < 0)
        return -1;
    int column = layout->label_column == LIST_LABEL_IS_REST ? 1 : layout->label_column;
    const char *name = column >= 0 && search->header_is_known ? heading(search, column) : "";
    snprintf(layout->label_heading, sizeof layout->label_heading, "%s", name);
    layout->label_is_guessed = !settings->label_field && *name && !label_is_heading(name);
    return 0;
}

int list_layout_find(struct list_layout *layout, const struct dataset_settings *settings,
                     const struct field_specs *specs, struct prong_error *err)
{
    *layout = (struct list_layout){.label_column = LIST_NO_LABELS};
    if (list_paths_find(&layout->paths, settings, err) < 0)
        return -1;
    struct layout_search search = {.settings = settings, .specs = specs, .layout = layout};
    int result = list_paths_open_table(&layout->paths, settings, &search.table, err) < 0 ||
                         read_first_rows(&search, err) < 0
                     ? -1
                     : choose_columns(&search, err);
    table_close(&search.table);
    names_free(&search.header);
    return result;
}
