/* Adds the rows of Parquet files to a scan, with their labels and fields. */
#ifndef PRONG_IO_DATASET_SOURCE_PARQUET_ROWS_H
#define PRONG_IO_DATASET_SOURCE_PARQUET_ROWS_H

#include "io/dataset/field_specs.h"
#include "io/dataset/source/labeler.h"
#include "io/dataset/source/parquet_layout.h"

struct parquet_shard {
    const char *name; /* within the set's folder */
    uint32_t number;
    struct parquet_file file;
    struct parquet_layout layout;
    struct buffer images; /* of struct parquet_image; empty with no column of bytes */
};

/* What lasts from file to file. */
struct parquet_rows {
    struct scan_builder *builder; /* its kind is set */
    struct field_specs specs;     /* declared in the builder */
    struct labeler labeler;
    int64_t class_count;                      /* of a ClassLabel, or else 0 */
    bool has_root;                            /* paths start from dataset.root */
    size_t widths[MAX_SAMPLE_FIELDS];         /* of each field's lists */
    uint64_t class_hashes[MAX_SAMPLE_FIELDS]; /* of the classes that its lists name, or 0 */
};

/* The caller adds the file's name to an error. */
int parquet_rows_add(struct parquet_rows *rows, struct parquet_shard *shard,
                     struct prong_error *err);

#endif
