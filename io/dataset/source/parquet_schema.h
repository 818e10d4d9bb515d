/* The columns of a Parquet file: the leaves of its schema. */
#ifndef PRONG_IO_DATASET_SOURCE_PARQUET_SCHEMA_H
#define PRONG_IO_DATASET_SOURCE_PARQUET_SCHEMA_H

#include "io/dataset/source/thrift.h"
#include "src/base/buffer.h"

/* As the format numbers them. */
enum parquet_type {
    PARQUET_BOOLEAN,
    PARQUET_INT32,
    PARQUET_INT64,
    PARQUET_INT96,
    PARQUET_FLOAT,
    PARQUET_DOUBLE,
    PARQUET_BYTE_ARRAY,
    PARQUET_FIXED_BYTES,
};

struct parquet_column {
    /* Such as "image.bytes". The levels that only wrap a list's elements are left out. */
    char name[256];
    enum parquet_type type;
    uint32_t value_bytes; /* of a plain value; 0 for booleans and byte arrays */
    bool is_text, is_unsigned, is_half;
    const char *unreadable; /* NULL, or what it holds that is neither text nor a number */
    uint8_t max_definition, max_repetition;
    uint8_t element_level; /* the definition level from which a list has an element */
};

/* Adds a struct parquet_column to `columns` for each leaf of the list of schema elements. A damaged
 * list is a failure of the reader, and not of this call. */
int parquet_schema_read(struct thrift *reader, struct thrift_field list, struct buffer *columns,
                        struct prong_error *err);

#endif
