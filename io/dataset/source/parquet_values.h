/* Reads a column of text, numbers, booleans or lists of numbers, a row at a time. */
#ifndef PRONG_IO_DATASET_SOURCE_PARQUET_VALUES_H
#define PRONG_IO_DATASET_SOURCE_PARQUET_VALUES_H

#include "io/dataset/source/parquet_pages.h"
#include "io/pack/field_builder.h"

/* Starts as zeros. It may be started again. */
struct parquet_values {
    struct parquet_pages pages;
    struct parquet_page page;
    struct buffer bytes;
    struct page_parts parts;
    uint32_t left;                     /* in the page, after the next entry */
    uint64_t bit;                      /* of the next plain boolean */
    bool has_next;                     /* its repetition level has been read */
    bool list_is_null;                 /* and not just empty, if the last row had no element */
    uint32_t repetition;               /* of the next entry */
    struct buffer dictionary, entries; /* a struct bytes for each entry */
    char digits[24];                   /* of a number that int64_t cannot hold */
};

/* For a column that is not `unreadable`. */
int parquet_values_start(struct parquet_values *values, struct parquet_file *file,
                         const struct parquet_column *column, size_t group,
                         struct prong_error *err);

/* Adds a struct field_value to `row` for the next row's value, or for each element of its list.
 * Text lasts until the next call. */
int parquet_values_read_row(struct parquet_values *values, struct buffer *row,
                            struct prong_error *err);

/* Fails if there are rows left. */
int parquet_values_finish(struct parquet_values *values, struct prong_error *err);

void parquet_values_free(struct parquet_values *values);

#endif
