#include "io/dataset/source/list_layout.h"

#include "io/dataset/source/names.h"
#include "src/base/numbers.h"
#include "src/base/text.h"

#include <ctype.h>
#include <string.h>

/* Headings are compared without case, spaces or punctuation. */
static const char *const label_headings[] = {"label",      "labels",    "class",      "target",
                                             "category",   "y",         "cls",        "classid",
                                             "classindex", "classidx",  "classname",  "labelid",
                                             "labelindex", "labelname", "categoryid", NULL};
static const char *const path_headings[] = {"path",      "filepath", "file",    "filename",
                                            "image",     "img",      "imageid", "imagepath",
                                            "imagename", "name",     "id",      NULL};
static const char *const counter_headings[] = {"", "unnamed0", "index", "idx", "id", NULL};
static const char *const text_headings[] = {"caption", "text",   "description", "prompt",
                                            "split",   "subset", "url",         NULL};

struct layout_search {
    const struct dataset_settings *settings;
    struct list_layout *layout;
    struct table table;
    struct names header;
    int64_t header_line, last_title_line;
    bool header_is_known;
    int width; /* of the samples' rows */
};

static bool heading_is_among(const char *heading, const char *const *words)
{
    char normalized[32] = "";
    for (size_t used = 0; *heading && used < sizeof normalized - 1; heading++)
        if (isalnum((unsigned char)*heading) || *heading & 0x80)
            normalized[used++] = *heading;
    return name_is_among(normalized, words);
}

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
        is_known |= heading_is_among(text, label_headings) ||
                    heading_is_among(text, path_headings) ||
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
                         (name_is_image(path) || list_paths_match(&layout->paths, path));
        if (is_sample && !layout->first_line) {
            layout->first_line = table->line;
            layout->has_extensions = name_is_image(path);
        }
        if (is_sample)
            search->width = MAX(search->width, table->count);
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

static int fail_listing_columns(const struct layout_search *search, const char *reason,
                                struct prong_error *err)
{
    char columns[600] = "";
    for (int c = 0; c < search->width; c++)
        if (c != search->layout->paths.column)
            text_append(columns, sizeof columns, *heading(search, c) ? "%s%d '%.60s'" : "%s%d",
                        *columns ? ", " : "", c + 1, heading(search, c));
    return fail_with(
        err,
        "%s:%lld: %s; set dataset.label_field to the number or the heading of the "
        "labels' column (%s), or dataset.labels to none",
        search->settings->path,
        (long long)(search->header_line ? search->header_line : search->layout->first_line), reason,
        *columns ? columns : "there is only that of the paths");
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

static void note_guessed_heading(const struct layout_search *search, int column)
{
    const char *name = column < 0 ? "" : heading(search, column);
    if (search->header_is_known && !heading_is_among(name, label_headings))
        snprintf(search->layout->guessed_heading, sizeof search->layout->guessed_heading, "%s",
                 name);
}

static int find_label(const struct layout_search *search, struct prong_error *err)
{
    struct list_layout *layout = search->layout;
    int headings = (int)names_count(&search->header);
    bool has_headings = search->header_is_known && headings >= search->width;
    if (layout->paths.separator == ' ' && layout->paths.column == 0 && search->width > 1 &&
        !(has_headings && search->width > 2)) {
        layout->label_column = LIST_LABEL_IS_REST;
        note_guessed_heading(search, 1);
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
        others++;
        other = c;
        if (heading_is_among(name, label_headings)) {
            likely++;
            likeliest = c;
        }
    }
    layout->label_column = likely == 1 ? likeliest : other;
    note_guessed_heading(search, layout->label_column);
    if (likely != 1 && others > 1)
        return fail_listing_columns(search, "more than one column could hold the labels", err);
    if (likely == 0 && search->width > 1 &&
        (others == 0 || heading_is_among(heading(search, other), text_headings)))
        return fail_listing_columns(search, "no heading is that of labels", err);
    return 0;
}

/* R writes no heading for its column of row names, so each heading belongs one column further on.
 */
static int align_header(struct layout_search *search, struct prong_error *err)
{
    int path = search->layout->paths.column;
    if (!search->header_is_known || path == 0 ||
        (int)names_count(&search->header) != search->width - 1)
        return 0;
    bool fits = heading_is_among(heading(search, path), path_headings);
    if (fits != heading_is_among(heading(search, path - 1), path_headings)) {
        struct names shifted = {0};
        int result = fits ? 0 : names_add(&shifted, "", err);
        for (int c = 0; result == 0 && c < search->width - 1; c++)
            result = names_add(&shifted, heading(search, c), err);
        names_free(&search->header);
        search->header = shifted;
        return result;
    }
    if (search->settings->labels == LABELS_NONE ||
        list_column_number(search->settings->label_field) >= 0)
        return 0;
    names_free(&search->header);
    return fail_listing_columns(
        search,
        "the header has one cell fewer than the rows, so its headings may belong to other columns",
        err);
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
    if (align_header(search, err) < 0)
        return -1;
    layout->columns = MAX(search->width, (int)names_count(&search->header));
    snprintf(layout->path_heading, sizeof layout->path_heading, "%s",
             heading(search, layout->paths.column));
    if (settings->labels == LABELS_NONE)
        return 0;
    return settings->label_field ? find_named_label(search, err) : find_label(search, err);
}

int list_layout_find(struct list_layout *layout, const struct dataset_settings *settings,
                     struct prong_error *err)
{
    *layout = (struct list_layout){.label_column = LIST_NO_LABELS};
    if (list_paths_find(&layout->paths, settings, err) < 0)
        return -1;
    struct layout_search search = {.settings = settings, .layout = layout};
    int result = table_open(&search.table, settings->path, layout->paths.separator, err) < 0 ||
                         read_first_rows(&search, err) < 0
                     ? -1
                     : choose_columns(&search, err);
    table_close(&search.table);
    names_free(&search.header);
    return result;
}
