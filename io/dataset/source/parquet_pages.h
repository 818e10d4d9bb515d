/* The pages of one column in one row group of a Parquet file. */
#ifndef PRONG_IO_DATASET_SOURCE_PARQUET_PAGES_H
#define PRONG_IO_DATASET_SOURCE_PARQUET_PAGES_H

#include "io/dataset/parquet_encodings.h"
#include "io/dataset/source/parquet_footer.h"

/* As the format numbers them. */
enum page_type { PAGE_DATA, PAGE_INDEX, PAGE_DICTIONARY, PAGE_DATA_V2 };

enum page_encoding { ENCODING_PLAIN, ENCODING_DICTIONARY, ENCODING_RLE_BOOLEANS };

struct parquet_page {
    enum page_type type;
    enum page_encoding encoding;
    struct sample_location location; /* of what follows its header */
    struct coding coding;            /* `rows` counts its values, with the nulls */
    uint32_t repetition_bytes;       /* the first of the coding's `level_bytes` */
};

/* Starts as zeros. It may be started again. */
struct parquet_pages {
    struct parquet_file *file;
    const struct parquet_column *column;
    const struct parquet_chunk *chunk;
    uint64_t at, values_left;
    struct buffer stored;
};

int parquet_pages_start(struct parquet_pages *pages, struct parquet_file *file,
                        const struct parquet_column *column, size_t group, struct prong_error *err);

/* Returns 1 with a page of data or a dictionary, 0 at the end, or -1. It reads only the header. */
int parquet_pages_next(struct parquet_pages *pages, struct parquet_page *page,
                       struct prong_error *err);

/* Reads and unpacks a page. */
int parquet_pages_load(struct parquet_pages *pages, const struct parquet_page *page,
                       struct buffer *out, struct prong_error *err);

/* An unpacked page of data. */
struct page_parts {
    struct rle_reader repetitions, definitions;
    struct bytes plain;     /* the values, under ENCODING_PLAIN */
    struct rle_reader runs; /* and otherwise */
};

int parquet_page_split(const struct parquet_column *column, const struct parquet_page *page,
                       struct bytes bytes, struct page_parts *parts, struct prong_error *err);

#endif
