/* Collects the fields of samples as a source spells them, and decides each field's type at the end.
 *
 * Unless a type is asked for, a field is int64 if all its values are whole numbers, float64 if they
 * are numbers or missing, and otherwise text. It is text too if a number would not give a value
 * back, as with "007" or an id of 20 digits. */
#ifndef PRONG_IO_PACK_FIELD_BUILDER_H
#define PRONG_IO_PACK_FIELD_BUILDER_H

#include "io/pack/field_table.h"
#include "src/base/buffer.h"

enum value_kind {
    VALUE_MISSING,
    /* Text with no type, as in a CSV file. Among numbers, "", "NA", "nan", "null" and the like are
     * missing, "true" and "false" are 1 and 0, and blanks around it do not count. */
    VALUE_CELL,
    VALUE_TEXT, /* a number only in a list, or if the field asks for numbers; also raw bytes */
    VALUE_INTEGER,
    VALUE_REAL,
};

struct field_value {
    enum value_kind kind;
    const void *text; /* need not end in NUL */
    size_t size;
    int64_t integer;
    double real;
};

/* Starts as zeros. */
struct field_builder {
    int count;
    bool has_decimal_comma; /* in cells; set it before the first value */
    struct pending_field *field;
};

/* Returns the new field's index, or -1. The strings are copied. */
int field_builder_declare(struct field_builder *builder, const char *name, const char *source,
                          enum value_type type, struct prong_error *err);

/* Each of the three below adds the field's next row. Every field needs one row for each sample. An
 * error names the field, and the caller adds the location. */

/* One value. VALUE_MISSING also stands for a whole list. */
int field_builder_add(struct field_builder *builder, int index, struct field_value value,
                      struct prong_error *err);

/* A list of numbers, as long as the field's other lists. An empty one is missing. */
int field_builder_add_list(struct field_builder *builder, int index,
                           const struct field_value *values, size_t count, struct prong_error *err);

/* A row of a finished table. */
int field_builder_add_row(struct field_builder *builder, int index, const struct sample_field *from,
                          int64_t id, struct prong_error *err);

/* Moves the rows of `from` after those of `builder`, which must have the same fields. */
int field_builder_append(struct field_builder *builder, struct field_builder *from,
                         struct prong_error *err);

/* About the size of the table. */
size_t field_builder_bytes(const struct field_builder *builder);

/* Moves the table to the end of `out`. Adds nothing if there are no fields. */
int field_builder_finish(struct field_builder *builder, int64_t rows, struct buffer *out,
                         struct prong_error *err);
void field_builder_free(struct field_builder *builder);

#endif
