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

struct survey {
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
    char plain[32] = "";
    for (size_t used = 0; *heading && used < sizeof plain - 1; heading++)
        if (isalnum((unsigned char)*heading) || *heading & 0x80)
            plain[used++] = *heading;
    return name_is_among(plain, words);
}

bool list_is_comment(const struct list_paths *paths, const struct table *table, const char *path)
{
    const struct cell *first = &table->cell[0];
    return first->text[0] == '#' && !first->is_quoted && !list_paths_match(paths, path);
}

/* Of the rows above the samples, the header is the last with a known heading, or else the last. */
static int take_title(struct survey *survey, bool is_comment, struct prong_error *err)
{
    const struct dataset_settings *settings = survey->settings;
    const struct table *table = &survey->table;
    bool is_known = false;
    for (int c = 0; c < table->count; c++) {
        const char *text = table->cell[c].text;
        if (!is_comment && !settings->has_header && text_mentions_image(text))
            return fail_at_row(
                table, err,
                "'%.200s' names an image, but the row is not laid out as those below; "
                "mend it, or set dataset.header to true if it is a title",
                text);
        is_known |= heading_is_among(text, label_headings) ||
                    heading_is_among(text, path_headings) ||
                    (settings->label_field && strcasecmp(text, settings->label_field) == 0) ||
                    (settings->image_field && strcasecmp(text, settings->image_field) == 0);
    }
    if (!is_comment)
        survey->last_title_line = table->line;
    if (!is_known && (survey->header_is_known || is_comment))
        return 0;
    names_free(&survey->header);
    survey->header_line = table->line;
    survey->header_is_known = is_known;
    bool has_bare_mark = table->separator == ' ' && strcmp(table->cell[0].text, "#") == 0;
    for (int c = has_bare_mark; c < table->count; c++)
        if (names_add(&survey->header, table->cell[c].text, err) < 0)
            return -1;
    return 0;
}

static int read_first_rows(struct survey *survey, struct prong_error *err)
{
    struct list_layout *layout = survey->layout;
    struct table *table = &survey->table;
    int more = 1;
    for (int row = 0; row < LIST_SAMPLE_ROWS && (more = table_next(table, err)) > 0; row++) {
        const char *path = list_paths_cell(&layout->paths, table);
        bool is_comment = list_is_comment(&layout->paths, table, path);
        bool is_sample = !is_comment && (!survey->settings->has_header || row > 0) &&
                         (name_is_image(path) || list_paths_match(&layout->paths, path));
        if (is_sample && !layout->first_line) {
            layout->first_line = table->line;
            layout->has_extensions = name_is_image(path);
        }
        if (is_sample)
            survey->width = MAX(survey->width, table->count);
        if (!layout->first_line && take_title(survey, is_comment, err) < 0)
            return -1;
    }
    if (more >= 0 && !layout->first_line)
        return fail_with(err, "%s has no samples below its header", survey->settings->path);
    return MIN(more, 0);
}

static const char *heading(const struct survey *survey, int column)
{
    return survey->header.offsets.data && (size_t)column < names_count(&survey->header)
               ? names_at(&survey->header, (size_t)column)
               : "";
}

static int refuse_columns(const struct survey *survey, const char *reason, struct prong_error *err)
{
    char columns[600] = "";
    for (int c = 0; c < survey->width; c++)
        if (c != survey->layout->paths.column)
            text_append(columns, sizeof columns, *heading(survey, c) ? "%s%d '%.60s'" : "%s%d",
                        *columns ? ", " : "", c + 1, heading(survey, c));
    return fail_with(
        err,
        "%s:%lld: %s; set dataset.label_field to the number or the heading of the "
        "labels' column (%s), or dataset.labels to none",
        survey->settings->path,
        (long long)(survey->header_line ? survey->header_line : survey->layout->first_line), reason,
        *columns ? columns : "there is only that of the paths");
}

static int find_named_label(const struct survey *survey, struct prong_error *err)
{
    const char *field = survey->settings->label_field;
    int *column = &survey->layout->label_column;
    *column = list_column_number(field);
    for (int c = 0; *column < 0 && c < survey->width; c++)
        if (strcasecmp(heading(survey, c), field) == 0)
            *column = c;
    if (*column < 0 && strcmp(field, LABEL_FIELD_FOLDER) == 0) {
        *column = LIST_LABEL_IS_FOLDER;
        return 0;
    }
    if (*column >= 0 && *column < survey->width && *column != survey->layout->paths.column)
        return 0;
    char reason[200];
    snprintf(reason, sizeof reason, "there is no column of labels '%.100s'", field);
    return refuse_columns(survey, reason, err);
}

static void doubt_heading(const struct survey *survey, int column)
{
    const char *name = column < 0 ? "" : heading(survey, column);
    if (survey->header_is_known && !heading_is_among(name, label_headings))
        snprintf(survey->layout->doubtful_heading, sizeof survey->layout->doubtful_heading, "%s",
                 name);
}

static int find_label(const struct survey *survey, struct prong_error *err)
{
    struct list_layout *layout = survey->layout;
    int headings = (int)names_count(&survey->header);
    bool has_headings = survey->header_is_known && headings >= survey->width;
    if (layout->paths.separator == ' ' && layout->paths.column == 0 && survey->width > 1 &&
        !(has_headings && survey->width > 2)) {
        layout->label_column = LIST_LABEL_IS_REST;
        doubt_heading(survey, 1);
        return 0;
    }
    int others = 0, other = LIST_NO_LABELS, likely = 0, likeliest = 0;
    for (int c = 0; c < survey->width; c++) {
        const char *name = heading(survey, c);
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
    doubt_heading(survey, layout->label_column);
    if (likely != 1 && others > 1)
        return refuse_columns(survey, "more than one column could hold the labels", err);
    if (likely == 0 && survey->width > 1 &&
        (others == 0 || heading_is_among(heading(survey, other), text_headings)))
        return refuse_columns(survey, "no heading is that of labels", err);
    return 0;
}

/* R writes no heading for its column of row names, so each heading belongs one column further on.
 */
static int align_header(struct survey *survey, struct prong_error *err)
{
    int path = survey->layout->paths.column;
    if (!survey->header_is_known || path == 0 ||
        (int)names_count(&survey->header) != survey->width - 1)
        return 0;
    bool fits = heading_is_among(heading(survey, path), path_headings);
    if (fits != heading_is_among(heading(survey, path - 1), path_headings)) {
        struct names shifted = {0};
        int result = fits ? 0 : names_add(&shifted, "", err);
        for (int c = 0; result == 0 && c < survey->width - 1; c++)
            result = names_add(&shifted, heading(survey, c), err);
        names_free(&survey->header);
        survey->header = shifted;
        return result;
    }
    if (survey->settings->labels == LABELS_NONE ||
        list_column_number(survey->settings->label_field) >= 0)
        return 0;
    names_free(&survey->header);
    return refuse_columns(
        survey,
        "the header has one cell fewer than the rows, so its headings may belong to other columns",
        err);
}

static int settle(struct survey *survey, struct prong_error *err)
{
    const struct dataset_settings *settings = survey->settings;
    struct list_layout *layout = survey->layout;
    /* With no extensions to go by, a sample whose file is missing looks just like a header. */
    bool is_header = survey->header_line >= survey->last_title_line &&
                     (survey->header_is_known || settings->has_header);
    if (!layout->has_extensions && survey->last_title_line && !is_header)
        return fail_with(
            err,
            "%s:%lld: this row names no file in %s, so it is a header or a sample whose "
            "file is missing; set dataset.header to true, or mend it",
            settings->path, (long long)survey->last_title_line, layout->paths.folder);
    if (align_header(survey, err) < 0)
        return -1;
    layout->columns = MAX(survey->width, (int)names_count(&survey->header));
    snprintf(layout->path_heading, sizeof layout->path_heading, "%s",
             heading(survey, layout->paths.column));
    if (settings->labels == LABELS_NONE)
        return 0;
    return settings->label_field ? find_named_label(survey, err) : find_label(survey, err);
}

int list_layout_find(struct list_layout *layout, const struct dataset_settings *settings,
                     struct prong_error *err)
{
    *layout = (struct list_layout){.label_column = LIST_NO_LABELS};
    if (list_paths_find(&layout->paths, settings, err) < 0)
        return -1;
    struct survey survey = {.settings = settings, .layout = layout};
    int result = table_open(&survey.table, settings->path, layout->paths.separator, err) < 0 ||
                         read_first_rows(&survey, err) < 0
                     ? -1
                     : settle(&survey, err);
    table_close(&survey.table);
    names_free(&survey.header);
    return result;
}
