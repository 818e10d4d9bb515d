/* The rows of a text file, split into cells. Quotes are as in CSV. Empty rows, empty cells at the
 * end of a row, and blanks around a cell are dropped. */
#ifndef PRONG_IO_DATASET_SOURCE_TABLE_H
#define PRONG_IO_DATASET_SOURCE_TABLE_H

#include "io/dataset/source/text_file.h"

enum { TABLE_MAX_COLUMNS = 1024 };

struct table {
    struct text_file file;
    char separator; /* a space stands for any run of spaces and tabs */
    struct buffer text, exact;

    /* Optional, and set after opening. With `names_file`, a quoted cell of several lines is taken
     * for rows that a stray quote has swallowed only if it names a file. */
    bool keeps_exact;
    bool (*names_file)(const void *context, const char *cell);
    const void *context;

    /* The last row read. */
    int64_t line;
    int count;
    int written; /* with the empty cells at its end */
    struct cell {
        char *text;
        size_t exact_at, exact_size;
        bool is_quoted;
        char gap; /* the blank that its NUL has replaced */
    } cell[TABLE_MAX_COLUMNS];
};

/* `path` must outlive the table. Close it after a failure too. */
int table_open(struct table *table, const char *path, char separator, struct prong_error *err);

/* Returns 1 with a row, 0 at the end, or -1. */
int table_next(struct table *table, struct prong_error *err);

/* Empty past the row's end. */
static inline const char *table_text(const struct table *table, int column)
{
    return column < table->count ? table->cell[column].text : "";
}

/* A cell as Python's csv module reads it, with its blanks, apostrophes and line ends. It needs
 * `keeps_exact`, and does not end in NUL. */
const char *table_exact(const struct table *table, int column, size_t *size);

/* Makes one cell of those from `first` to `last`, with the blanks between them. It does nothing
 * unless blanks are the separator and none of the cells is quoted. */
void table_join(struct table *table, int first, int last);

/* Puts "FILE:LINE: " before the message. */
void table_add_location(const struct table *table, struct prong_error *err);

#define fail_at_row(table, err, ...) \
    (error_set(err, PRONG_ERROR_OTHER, __VA_ARGS__), table_add_location(table, err), error_result())

void table_close(struct table *table);

#endif
