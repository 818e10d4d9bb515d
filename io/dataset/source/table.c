#include "io/dataset/source/table.h"

#include "io/dataset/source/names.h"

#include <string.h>

/* A row is copied from the file's lines to the table's text, and never grows on the way. */
struct copy {
    char *from, *to;
};

int table_open(struct table *table, const char *path, char separator, struct prong_error *err)
{
    table->separator = separator;
    table->text = table->exact = (struct buffer){0};
    table->keeps_exact = false;
    table->names_file = NULL;
    table->line = table->count = table->written = 0;
    if (text_file_open(&table->file, path, err) < 0)
        return -1;
    const struct text_file *file = &table->file;
    size_t max_row_bytes = file->has_ended ? file->text.size : 2 * (size_t)TEXT_MAX_LINE_BYTES;
    return buffer_reserve(&table->text, max_row_bytes + 2, err);
}

static bool is_blank(const struct table *table, char c)
{
    return c == ' ' || (c == '\t' && table->separator != '\t');
}

static bool ends_cell(const struct table *table, char c)
{
    return !c || c == table->separator || (table->separator == ' ' && c == '\t');
}

static bool only_blanks_remain(const struct table *table, const char *at)
{
    while (!ends_cell(table, *at) && is_blank(table, *at))
        at++;
    return ends_cell(table, *at);
}

/* A name may start with an apostrophe, so that is a quote only if another ends the cell. Captions
 * often start or end with one, so where they are kept it joins cells only to make a path. */
static bool opens_quote(const struct table *table, char *at)
{
    char *closing = *at == '\'' ? strchr(at + 1, '\'') : NULL;
    if (!closing || !only_blanks_remain(table, closing + 1))
        return *at == '"';
    if (!table->keeps_exact || table->separator == ' ')
        return true;
    *closing = '\0';
    bool is_quote = !strchr(at, table->separator) || name_is_sample(at);
    *closing = '\'';
    return is_quote;
}

static int keep_exact(struct table *table, const char *start, const char *end,
                      struct prong_error *err)
{
    return table->keeps_exact ? buffer_append(&table->exact, start, (size_t)(end - start), err) : 0;
}

static bool holds_rows(const struct table *table, char *cell)
{
    const char stops[] = {'\n', table->separator, table->separator == ' ' ? '\t' : '\0', '\0'};
    if (!strpbrk(cell, stops + 1) || !text_mentions_image(cell))
        return false;
    if (!table->names_file || table->separator == ' ')
        return true;
    for (char *at = strchr(cell, '\n'); *at++;) {
        const char *start = at;
        at += strcspn(at, stops);
        char stop = *at;
        *at = '\0';
        bool names_file = table->names_file(table->context, start);
        *at = stop;
        if (names_file)
            return true;
    }
    return false;
}

static int copy_quoted(struct table *table, struct copy *copy, struct prong_error *err)
{
    char quote = *copy->from++, *cell = copy->to;
    const char *line = cell;
    int64_t first_line = table->file.line;
    while (*copy->from != quote || copy->from[1] == quote) {
        if (*copy->from) {
            copy->from += *copy->from == quote;
            *copy->to++ = *copy->from++;
            continue;
        }
        int more = copy->to - (char *)table->text.data < TEXT_MAX_LINE_BYTES
                       ? text_file_next(&table->file, &copy->from, err)
                       : 0;
        if (more <= 0)
            return more ? -1 : fail_at_row(table, err, "a quote opens here and never closes");
        const char *gap = table->file.gap;
        if (keep_exact(table, line, copy->to, err) < 0 ||
            keep_exact(table, gap, gap + strlen(gap), err) < 0)
            return -1;
        *copy->to++ = '\n';
        line = copy->to;
    }
    copy->from++;
    /* A stray quote would swallow the rows up to the next one. */
    if (table->file.line != first_line && !only_blanks_remain(table, copy->from))
        return fail_at_row(table, err,
                           "a quote opens here and closes in the middle of a cell on line %lld; "
                           "write a quote within a cell twice, and quote the cell",
                           (long long)table->file.line);
    *copy->to = '\0';
    if (table->file.line != first_line && holds_rows(table, cell))
        return fail_at_row(
            table, err,
            "a quote opens here and closes on line %lld, around what look like rows; "
            "write a quote within a cell twice, and quote the cell",
            (long long)table->file.line);
    return keep_exact(table, line, copy->to, err);
}

/* Returns 1 if another cell follows, 0 if not, or -1. */
static int copy_cell(struct table *table, struct copy *copy, struct prong_error *err)
{
    if (table->count == TABLE_MAX_COLUMNS)
        return fail_at_row(table, err, "a list may have %d columns", TABLE_MAX_COLUMNS);
    const char *start = copy->from;
    int64_t line = table->file.line;
    while (is_blank(table, *copy->from))
        *copy->to++ = *copy->from++;
    struct cell *cell = &table->cell[table->count++];
    *cell = (struct cell){.text = copy->to,
                          .exact_at = table->exact.size,
                          .is_quoted = opens_quote(table, copy->from)};
    /* Python knows only a double quote that is the cell's first byte. */
    bool is_csv_quote = *start == '"';
    if (cell->is_quoted && copy_quoted(table, copy, err) < 0)
        return -1;
    if (is_csv_quote || table->file.line != line)
        start = copy->from;
    else
        table->exact.size = cell->exact_at;
    const char stops[] = {table->separator, table->separator == ' ' ? '\t' : '\0', '\0'};
    const char *kept = copy->to;
    size_t length = strcspn(copy->from, stops);
    copy->to = mempcpy(copy->to, copy->from, length);
    copy->from += length;
    if (keep_exact(table, start, copy->from, err) < 0)
        return -1;
    cell->exact_size = table->exact.size - cell->exact_at;
    while (copy->to > kept && is_blank(table, copy->to[-1]))
        copy->to--;
    *copy->to++ = '\0';
    cell->gap = *copy->from++;
    return cell->gap != '\0';
}

int table_next(struct table *table, struct prong_error *err)
{
    for (table->count = 0; table->count == 0;) {
        struct copy copy = {.to = (char *)table->text.data};
        int more = text_file_next(&table->file, &copy.from, err);
        if (more <= 0)
            return more;
        table->line = table->file.line;
        table->exact.size = 0;
        while (more > 0)
            more = copy_cell(table, &copy, err);
        if (more < 0)
            return -1;
        table->written = table->count;
        while (table->count && !*table->cell[table->count - 1].text)
            table->count--;
    }
    return 1;
}

const char *table_exact(const struct table *table, int column, size_t *size)
{
    /* Blanks that separate cells are part of none. */
    if (table->separator == ' ') {
        *size = strlen(table_text(table, column));
        return table_text(table, column);
    }
    *size = column < table->written ? table->cell[column].exact_size : 0;
    return *size ? (const char *)table->exact.data + table->cell[column].exact_at : "";
}

void table_join(struct table *table, int first, int last)
{
    struct cell *cell = table->cell;
    if (table->separator != ' ' || last <= first)
        return;
    for (int i = first; i <= last; i++)
        if (cell[i].is_quoted)
            return;
    for (int i = first; i < last; i++)
        cell[i].text[strlen(cell[i].text)] = cell[i].gap;
    cell[first].gap = cell[last].gap;
    memmove(cell + first + 1, cell + last + 1, (size_t)(table->count - last - 1) * sizeof *cell);
    table->count -= last - first;
    table->written = table->count;
}

void table_add_location(const struct table *table, struct prong_error *err)
{
    error_add_context(err, "%s:%lld", table->file.bytes.path, (long long)table->line);
}

void table_close(struct table *table)
{
    text_file_close(&table->file);
    buffer_free(&table->text);
    buffer_free(&table->exact);
}
