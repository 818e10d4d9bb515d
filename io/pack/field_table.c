#include "io/pack/field_table.h"

#include "src/base/numbers.h"
#include "src/base/text.h"

#include <math.h>
#include <string.h>

enum { WORD = sizeof(uint64_t) };

static bool open_names(struct sample_field *field, const char *text, size_t size)
{
    size_t length = strnlen(text, size);
    field->name = text;
    field->source = text + MIN(length + 1, size);
    return length > 0 && length <= MAX_FIELD_NAME && length + 1 < size && text[size - 1] == '\0';
}

static bool open_values(struct sample_field *field, const uint8_t *values, uint64_t size,
                        uint64_t rows)
{
    field->values = values;
    if (field->type == VALUES_INT64 || field->type == VALUES_FLOAT64)
        return size % field_row_bytes(field) == 0 && size / field_row_bytes(field) == rows;
    if (field->columns || rows >= size / WORD)
        return false;
    field->offsets = (const uint64_t *)values;
    field->values = field->offsets + rows + 1;
    bool is_ordered = field->offsets[0] == 0;
    for (uint64_t row = 0; row < rows; row++)
        is_ordered &= field->offsets[row] <= field->offsets[row + 1];
    return is_ordered && field->offsets[rows] <= size - (rows + 1) * WORD;
}

/* Returns the bytes that the field takes, or 0 if it is not valid. */
static size_t open_field(struct sample_field *field, const uint8_t *bytes, size_t size,
                         uint64_t rows)
{
    const struct field_header *header = (const struct field_header *)bytes;
    if (size < sizeof *header || header->type < VALUES_TEXT || header->type > VALUES_BYTES ||
        header->columns > MAX_FIELD_COLUMNS || (header->text_bytes | header->value_bytes) % WORD ||
        header->text_bytes > size - sizeof *header ||
        header->value_bytes > size - sizeof *header - header->text_bytes)
        return 0;
    *field = (struct sample_field){.type = (enum value_type)header->type,
                                   .columns = (int)header->columns};
    const uint8_t *text = bytes + sizeof *header;
    bool is_valid = open_names(field, (const char *)text, header->text_bytes) &&
                    open_values(field, text + header->text_bytes, header->value_bytes, rows) &&
                    (field->type != VALUES_BYTES || field_is_internal(field));
    return is_valid ? sizeof *header + header->text_bytes + header->value_bytes : 0;
}

size_t field_table_bytes(const uint8_t *catalog)
{
    const struct field_table_header *header = (const struct field_table_header *)catalog;
    return memcmp(catalog, FIELD_TABLE_MAGIC, sizeof header->magic) == 0 ? header->bytes : 0;
}

int field_table_open(struct field_table *table, const uint8_t *bytes, size_t size,
                     struct prong_error *err)
{
    const struct field_table_header *header = (const struct field_table_header *)bytes;
    *table = (struct field_table){0};
    if (size < sizeof *header || memcmp(bytes, FIELD_TABLE_MAGIC, sizeof header->magic) != 0)
        return 0;
    if (header->bytes > size || header->bytes < sizeof *header || header->bytes % WORD ||
        header->field_count > MAX_SAMPLE_FIELDS || header->rows > size)
        return fail_with(err, "the table of fields has an impossible size");
    table->bytes = header->bytes;
    table->rows = (int64_t)header->rows;
    for (size_t at = sizeof *header; table->count < (int)header->field_count; table->count++) {
        struct sample_field field;
        size_t used = open_field(&field, bytes + at, table->bytes - at, header->rows);
        if (!used || field_table_find(table, field.name))
            return fail_with(err, "field %d in the table of fields is not valid", table->count);
        table->field[table->count] = field;
        at += used;
    }
    return 0;
}

const struct sample_field *field_table_find(const struct field_table *table, const char *name)
{
    for (int i = 0; i < table->count; i++)
        if (strcmp(table->field[i].name, name) == 0)
            return &table->field[i];
    return NULL;
}

bool field_table_has_user_fields(const struct field_table *table)
{
    for (int i = 0; i < table->count; i++)
        if (!field_is_internal(&table->field[i]))
            return true;
    return false;
}

/* JSON has no infinity, but its readers take a number that overflows for one. */
static void write_real(FILE *stream, double value)
{
    char text[TEXT_OF_REAL_BYTES];
    if (isnan(value))
        fputs("null", stream);
    else if (isinf(value))
        fputs(value < 0 ? "-1e999" : "1e999", stream);
    else
        fputs(text_of_real(text, value), stream);
}

static void write_numbers(FILE *stream, const struct sample_field *field, const void *row)
{
    fputs(field->columns ? "[" : "", stream);
    for (int c = 0; c < MAX(field->columns, 1); c++) {
        fputs(c ? ", " : "", stream);
        if (field->type == VALUES_INT64)
            fprintf(stream, "%lld", (long long)((const int64_t *)row)[c]);
        else
            write_real(stream, ((const double *)row)[c]);
    }
    fputs(field->columns ? "]" : "", stream);
}

void field_table_write_json(FILE *stream, const struct field_table *table, int64_t id)
{
    const char *separator = "";
    putc('{', stream);
    for (const struct sample_field *field = table->field; field < table->field + table->count;
         field++) {
        if (field_is_internal(field))
            continue;
        size_t size;
        const void *row = field_row(field, id, &size);
        fputs(separator, stream);
        text_write_json(stream, field->name);
        fputs(": ", stream);
        if (field->type == VALUES_TEXT)
            text_write_json_bytes(stream, row, size);
        else
            write_numbers(stream, field, row);
        separator = ", ";
    }
    putc('}', stream);
}
