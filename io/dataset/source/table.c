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
    table->text = (struct buffer){0};
    table->line = table->count = 0;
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

/* A name may start with an apostrophe, so that is a quote only if another ends the cell. */
static bool opens_quote(const struct table *table, const char *at)
{
    const char *closing = *at == '\'' ? strchr(at + 1, '\'') : NULL;
    return *at == '"' || (closing && only_blanks_remain(table, closing + 1));
}

static int copy_quoted(struct table *table, struct copy *copy, struct prong_error *err)
{
    char quote = *copy->from++;
    const char *cell = copy->to;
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
        *copy->to++ = '\n';
    }
    copy->from++;
    /* A stray quote would swallow the rows up to the next one. */
    if (table->file.line != first_line && !only_blanks_remain(table, copy->from))
        return fail_at_row(table, err,
                           "a quote opens here and closes in the middle of a cell on line %lld; "
                           "write a quote within a cell twice, and quote the cell",
                           (long long)table->file.line);
    *copy->to = '\0';
    const char separators[] = {table->separator, table->separator == ' ' ? '\t' : '\0', '\0'};
    if (table->file.line != first_line && strpbrk(cell, separators) && text_mentions_image(cell))
        return fail_at_row(
            table, err,
            "a quote opens here and closes on line %lld, around what look like rows; "
            "write a quote within a cell twice, and quote the cell",
            (long long)table->file.line);
    return 0;
}

/* Returns 1 if another cell follows, 0 if not, or -1. */
static int copy_cell(struct table *table, struct copy *copy, struct prong_error *err)
{
    if (table->count == TABLE_MAX_COLUMNS)
        return fail_at_row(table, err, "a list may have %d columns", TABLE_MAX_COLUMNS);
    while (is_blank(table, *copy->from))
        *copy->to++ = *copy->from++;
    struct cell *cell = &table->cell[table->count++];
    *cell = (struct cell){.text = copy->to, .is_quoted = opens_quote(table, copy->from)};
    if (cell->is_quoted && copy_quoted(table, copy, err) < 0)
        return -1;
    const char stops[] = {table->separator, table->separator == ' ' ? '\t' : '\0', '\0'};
    const char *kept = copy->to;
    size_t length = strcspn(copy->from, stops);
    copy->to = mempcpy(copy->to, copy->from, length);
    copy->from += length;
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
        while (more > 0)
            more = copy_cell(table, &copy, err);
        if (more < 0)
            return -1;
        while (table->count && !*table->cell[table->count - 1].text)
            table->count--;
    }
    return 1;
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
}

void table_add_location(const struct table *table, struct prong_error *err)
{
    error_add_context(err, "%s:%lld", table->file.bytes.path, (long long)table->line);
}

void table_close(struct table *table)
{
    text_file_close(&table->file);
    buffer_free(&table->text);
}
