/* Each sample's fields, by id, as one block of bytes at the start of a catalog.
 * docs/pack-format.md gives the layout. */
#ifndef PRONG_IO_PACK_FIELD_TABLE_H
#define PRONG_IO_PACK_FIELD_TABLE_H

#include "src/base/error.h"

#include <stdint.h>
#include <stdio.h>

#define FIELD_TABLE_MAGIC "PRONGFLD"

enum { MAX_SAMPLE_FIELDS = 64, MAX_FIELD_COLUMNS = 1 << 16, MAX_FIELD_NAME = 64 };

/* Stored in packs. VALUES_AUTO is only asked of a builder. */
enum value_type { VALUES_AUTO, VALUES_TEXT, VALUES_INT64, VALUES_FLOAT64, VALUES_BYTES };

struct field_table_header {
    char magic[8];
    uint64_t bytes; /* of the whole table */
    uint64_t rows, field_count;
};

/* The name and the source follow it, each ending in NUL, and then the values. Both parts are padded
 * to 8 bytes. */
struct field_header {
    uint32_t type, columns;
    uint64_t text_bytes, value_bytes;
};

/* A missing value is NaN, or empty. */
struct sample_field {
    const char *name;   /* one that starts with a dot is Prong's own, and is not shown to users */
    const char *source; /* its columns, members or keys, as `struct field_spec` has them */
    enum value_type type;
    int columns;             /* of numbers: 0 for [rows], or else [rows, columns] */
    const void *values;      /* numbers, or the bytes that `offsets` count in */
    const uint64_t *offsets; /* rows + 1 of them, or NULL for numbers */
};

/* A view of a block, which must outlive it. */
struct field_table {
    int count;
    size_t bytes; /* 0 if there is no table */
    int64_t rows;
    struct sample_field field[MAX_SAMPLE_FIELDS];
};

/* Opens the table at the start of a block, which may have none. Checks every offset, so the block
 * may come from a file. It must be aligned to 8 bytes. */
int field_table_open(struct field_table *table, const uint8_t *bytes, size_t size,
                     struct prong_error *err);

/* The length of the table, if any, at the start of a valid catalog. */
size_t field_table_bytes(const uint8_t *catalog);

/* NULL if there is none of that name. */
const struct sample_field *field_table_find(const struct field_table *table, const char *name);

static inline bool field_is_internal(const struct sample_field *field)
{
    return *field->name == '.';
}

/* Of one row of numbers. */
static inline size_t field_row_bytes(const struct sample_field *field)
{
    return (size_t)(field->columns ? field->columns : 1) * sizeof(int64_t);
}

/* One sample's value, of any type. Text does not end in NUL, and may hold any bytes. */
static inline const void *field_row(const struct sample_field *field, int64_t id, size_t *size)
{
    const uint64_t *offsets = field->offsets;
    *size = offsets ? offsets[id + 1] - offsets[id] : field_row_bytes(field);
    return (const uint8_t *)field->values + (offsets ? offsets[id] : (size_t)id * *size);
}

/* Whether any field is the user's. */
bool field_table_has_user_fields(const struct field_table *table);

/* Writes one sample's fields as a JSON object. A missing number is null. */
void field_table_write_json(FILE *stream, const struct field_table *table, int64_t id);

#endif
