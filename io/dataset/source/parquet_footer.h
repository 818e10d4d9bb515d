/* An open Parquet file, and what its footer says. The caller adds the file's name to an error, here
 * and in the calls that take such a file. */
#ifndef PRONG_IO_DATASET_SOURCE_PARQUET_FOOTER_H
#define PRONG_IO_DATASET_SOURCE_PARQUET_FOOTER_H

#include "io/dataset/source/archive_file.h"
#include "io/dataset/source/parquet_schema.h"

/* One column of one row group. It lies within the file. */
struct parquet_chunk {
    uint64_t offset, size, values;
    uint32_t codec; /* as the format numbers them */
    bool has_nulls; /* false if that is not known */
};

/* Starts as zeros. */
struct parquet_file {
    struct archive_file archive;
    struct buffer footer;
    struct buffer columns, group_rows, chunks; /* of parquet_column, uint64_t and parquet_chunk */
    size_t column_count, group_count;
    struct bytes huggingface; /* that key's value in the metadata */
};

/* Close it after a failure too. */
int parquet_file_open(struct parquet_file *file, const char *path, struct prong_error *err);
void parquet_file_close(struct parquet_file *file);

static inline const struct parquet_column *parquet_column_at(const struct parquet_file *file,
                                                             size_t index)
{
    return (const struct parquet_column *)file->columns.data + index;
}

/* NULL if none is called `name` followed by `ending`. */
const struct parquet_column *parquet_find_column(const struct parquet_file *file, const char *name,
                                                 const char *ending);

static inline uint64_t parquet_group_rows(const struct parquet_file *file, size_t group)
{
    return ((const uint64_t *)file->group_rows.data)[group];
}

static inline const struct parquet_chunk *
parquet_chunk_of(const struct parquet_file *file, const struct parquet_column *column, size_t group)
{
    return (const struct parquet_chunk *)file->chunks.data + group * file->column_count +
           (column - parquet_column_at(file, 0));
}

#endif
