#include "io/pack/field_builder.h"

#include "io/pack/cell_number.h"
#include "src/base/bulk.h"
#include "src/base/numbers.h"
#include "src/base/text.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { WORD = sizeof(uint64_t), SHOWN_BYTES = 60, COLUMNS_UNKNOWN = -1 };

#define MAX_EXACT_INTEGER (INT64_C(1) << 53)

/* A field is kept as text and as numbers for as long as it may become either. */
struct pending_field {
    char *name, *source;
    enum value_type requested;
    int64_t rows;
    int columns;

    bool keeps_text;
    struct buffer ends, text; /* where each row's text ends, as uint64_t */

    /* While `columns` is unknown, all rows are missing and have no numbers yet. */
    bool keeps_numbers;
    bool are_real; /* the numbers are double, and not int64_t */
    bool has_number, has_large_integer;
    struct buffer numbers;
};

int field_builder_declare(struct field_builder *builder, const char *name, const char *source,
                          enum value_type type, struct prong_error *err)
{
    if (builder->count == MAX_SAMPLE_FIELDS)
        return fail_with(err, "there are more than %d fields; remove some from dataset.fields",
                         MAX_SAMPLE_FIELDS);
    if (!builder->field && !(builder->field = calloc(MAX_SAMPLE_FIELDS, sizeof *builder->field)))
        return fail_memory(err);
    bool is_text = type == VALUES_TEXT || type == VALUES_BYTES;
    struct pending_field *field = &builder->field[builder->count++];
    *field = (struct pending_field){.name = strdup(name),
                                    .source = strdup(source),
                                    .requested = type,
                                    .columns = COLUMNS_UNKNOWN,
                                    .keeps_text = is_text || type == VALUES_AUTO,
                                    .keeps_numbers = !is_text,
                                    .are_real = type == VALUES_FLOAT64};
    return field->name && field->source ? builder->count - 1 : fail_memory(err);
}

static void drop_numbers(struct pending_field *field)
{
    field->keeps_numbers = false;
    buffer_free(&field->numbers);
}

static void drop_text(struct pending_field *field)
{
    field->keeps_text = false;
    buffer_free(&field->ends);
    buffer_free(&field->text);
}

static void make_real(struct pending_field *field)
{
    for (size_t at = 0; !field->are_real && at < field->numbers.size; at += WORD) {
        int64_t integer;
        memcpy(&integer, field->numbers.data + at, WORD);
        memcpy(field->numbers.data + at, &(double){(double)integer}, WORD);
    }
    field->are_real = true;
}

static int add_number(struct pending_field *field, struct field_value value,
                      struct prong_error *err)
{
    bool is_whole = value.kind == VALUE_REAL && fabs(value.real) <= (double)MAX_EXACT_INTEGER &&
                    value.real == (double)(int64_t)value.real;
    if (field->requested == VALUES_INT64 && is_whole)
        value = (struct field_value){.kind = VALUE_INTEGER, .integer = (int64_t)value.real};
    if (field->requested == VALUES_INT64 && value.kind != VALUE_INTEGER)
        return fail_with(err, "the field '%s' is %s; set its type to float or text", field->name,
                         value.kind == VALUE_MISSING ? "missing" : "not a whole number");
    field->has_number |= value.kind != VALUE_MISSING;
    if (value.kind == VALUE_INTEGER)
        field->has_large_integer |=
            value.integer > MAX_EXACT_INTEGER || value.integer < -MAX_EXACT_INTEGER;
    else
        make_real(field);
    double real = value.kind == VALUE_INTEGER ? (double)value.integer : value.real;
    /* One NaN for all, so that the fingerprint does not depend on how it was spelt. */
    if (value.kind == VALUE_MISSING || isnan(real))
        real = NAN;
    return bulk_append(&field->numbers, field->are_real ? (void *)&real : (void *)&value.integer,
                       WORD, err);
}

static int add_missing(struct pending_field *field, int64_t rows, struct prong_error *err)
{
    for (int64_t i = 0; field->keeps_numbers && i < rows * MAX(field->columns, 1); i++)
        if (add_number(field, (struct field_value){.kind = VALUE_MISSING}, err) < 0)
            return -1;
    return 0;
}

static int set_columns(struct pending_field *field, int columns, struct prong_error *err)
{
    if (field->columns == COLUMNS_UNKNOWN) {
        field->columns = columns;
        return add_missing(field, field->rows, err);
    }
    if (field->columns == columns)
        return 0;
    if (!field->columns || !columns)
        return fail_with(err,
                         "the field '%s' is a list in some samples and one value in others; make "
                         "them alike",
                         field->name);
    return fail_with(err,
                     "the field '%s' has %d values here and %d before; make all its lists of one "
                     "length, such as a 0 or a 1 for each class",
                     field->name, columns, field->columns);
}

static int add_text(struct pending_field *field, struct field_value value, struct prong_error *err)
{
    char number[TEXT_OF_REAL_BYTES] = "";
    if (value.kind == VALUE_INTEGER)
        snprintf(number, sizeof number, "%lld", (long long)value.integer);
    else if (value.kind == VALUE_REAL && !isnan(value.real))
        text_of_real(number, value.real);
    if (value.kind != VALUE_CELL && value.kind != VALUE_TEXT)
        value = (struct field_value){.text = number, .size = strlen(number)};
    uint64_t end = field->text.size + value.size;
    if (bulk_append(&field->text, value.text, value.size, err) < 0)
        return -1;
    return bulk_append(&field->ends, &end, WORD, err);
}

static int add_as_number(const struct field_builder *builder, struct pending_field *field,
                         struct field_value value, struct prong_error *err)
{
    bool is_lossy = value.kind == VALUE_TEXT;
    struct field_value number =
        value.kind == VALUE_CELL || value.kind == VALUE_TEXT
            ? cell_to_number(value.text, value.size, builder->has_decimal_comma, &is_lossy)
            : value;
    if (field->keeps_text && (is_lossy || number.kind == VALUE_TEXT)) {
        drop_numbers(field);
        return 0;
    }
    if (number.kind == VALUE_TEXT)
        return fail_with(err, "the field '%s' must hold numbers, and not '%.*s'; fix the value, %s",
                         field->name, (int)MIN(value.size, SHOWN_BYTES), (const char *)value.text,
                         field->columns ? "or give each text a field of its own"
                                        : "or set the field's type to text");
    return add_number(field, number, err);
}

int field_builder_add(struct field_builder *builder, int index, struct field_value value,
                      struct prong_error *err)
{
    struct pending_field *field = &builder->field[index];
    int result = field->keeps_text ? add_text(field, value, err) : 0;
    if (result == 0 && value.kind == VALUE_MISSING) {
        bool can_wait = field->columns == COLUMNS_UNKNOWN && field->requested != VALUES_INT64;
        result = can_wait ? 0 : add_missing(field, 1, err);
    } else if (result == 0) {
        result = set_columns(field, 0, err);
        if (result == 0 && field->keeps_numbers)
            result = add_as_number(builder, field, value, err);
    }
    field->rows += result == 0;
    return result;
}

int field_builder_add_list(struct field_builder *builder, int index,
                           const struct field_value *values, size_t count, struct prong_error *err)
{
    struct pending_field *field = &builder->field[index];
    if (count == 0)
        return field_builder_add(builder, index, (struct field_value){.kind = VALUE_MISSING}, err);
    if (count > MAX_FIELD_COLUMNS)
        return fail_with(err, "the field '%s' has %zu values; keep it within %d", field->name,
                         count, MAX_FIELD_COLUMNS);
    if (set_columns(field, (int)count, err) < 0)
        return -1;
    if (!field->keeps_numbers)
        return fail_with(err, "the field '%s' is a list, which cannot be text; remove its type",
                         field->name);
    drop_text(field);
    for (size_t i = 0; i < count; i++)
        if (add_as_number(builder, field, values[i], err) < 0)
            return -1;
    field->rows++;
    return 0;
}

static struct field_value number_at(const void *numbers, bool are_real, size_t index)
{
    struct field_value value = {.kind = are_real ? VALUE_REAL : VALUE_INTEGER};
    memcpy(are_real ? (void *)&value.real : (void *)&value.integer,
           (const uint8_t *)numbers + index * WORD, WORD);
    return value;
}

int field_builder_add_row(struct field_builder *builder, int index, const struct sample_field *from,
                          int64_t id, struct prong_error *err)
{
    struct pending_field *field = &builder->field[index];
    struct field_value value = {.kind = VALUE_TEXT};
    value.text = field_row(from, id, &value.size);
    bool are_real = from->type == VALUES_FLOAT64;
    if (!from->columns)
        return field_builder_add(builder, index,
                                 from->offsets ? value : number_at(value.text, are_real, 0), err);
    if (set_columns(field, from->columns, err) < 0)
        return -1;
    drop_text(field);
    field->keeps_numbers = true;
    for (int c = 0; c < from->columns; c++)
        if (add_number(field, number_at(value.text, are_real, (size_t)c), err) < 0)
            return -1;
    field->rows++;
    return 0;
}

static int append_field(struct pending_field *field, struct pending_field *from,
                        struct prong_error *err)
{
    if (from->columns != COLUMNS_UNKNOWN && set_columns(field, from->columns, err) < 0)
        return -1;
    if (field->columns != COLUMNS_UNKNOWN && set_columns(from, field->columns, err) < 0)
        return -1;
    if (!field->keeps_text || !from->keeps_text) {
        drop_text(field);
        drop_text(from);
    }
    if (!field->keeps_numbers || !from->keeps_numbers) {
        drop_numbers(field);
        drop_numbers(from);
    }
    if (field->are_real || from->are_real) {
        make_real(field);
        make_real(from);
    }
    for (size_t row = 0; row < from->ends.size / WORD; row++)
        ((uint64_t *)from->ends.data)[row] += field->text.size;
    field->rows += from->rows;
    field->has_number |= from->has_number;
    field->has_large_integer |= from->has_large_integer;
    if (bulk_move(&field->ends, &from->ends, err) < 0 ||
        bulk_move(&field->text, &from->text, err) < 0)
        return -1;
    return bulk_move(&field->numbers, &from->numbers, err);
}

int field_builder_append(struct field_builder *builder, struct field_builder *from,
                         struct prong_error *err)
{
    int result = 0;
    for (int i = 0; result == 0 && i < from->count; i++)
        result = append_field(&builder->field[i], &from->field[i], err);
    field_builder_free(from);
    return result;
}

size_t field_builder_bytes(const struct field_builder *builder)
{
    size_t bytes = builder->count ? sizeof(struct field_table_header) : 0;
    for (int i = 0; i < builder->count; i++) {
        const struct pending_field *field = &builder->field[i];
        bytes += sizeof(struct field_header) + strlen(field->name) + strlen(field->source) +
                 (size_t)4 * WORD + MAX(field->ends.size + field->text.size, field->numbers.size);
    }
    return bytes;
}

static int choose_type(struct pending_field *field, enum value_type *type, struct prong_error *err)
{
    if (field->columns == COLUMNS_UNKNOWN && set_columns(field, 0, err) < 0)
        return -1;
    bool loses_digits = field->are_real && field->has_large_integer;
    if (field->keeps_text && (!field->keeps_numbers || !field->has_number || loses_digits))
        *type = field->requested == VALUES_BYTES ? VALUES_BYTES : VALUES_TEXT;
    else if (loses_digits && field->requested == VALUES_AUTO)
        return fail_with(err,
                         "the field '%s' has fractions or missing values, and whole numbers that a "
                         "float cannot hold; set its type to float to round them",
                         field->name);
    else
        *type = field->are_real ? VALUES_FLOAT64 : VALUES_INT64;
    return 0;
}

static int pad(struct buffer *out, struct prong_error *err)
{
    return bulk_append(out, NULL, -out->size % WORD, err);
}

static int finish_field(struct pending_field *field, int64_t rows, struct buffer *out,
                        struct prong_error *err)
{
    enum value_type type;
    if (field->rows != rows)
        return fail_with(err, "the field '%s' has %lld rows for %lld samples", field->name,
                         (long long)field->rows, (long long)rows);
    if (choose_type(field, &type, err) < 0)
        return -1;
    bool is_text = type == VALUES_TEXT || type == VALUES_BYTES;
    size_t name = strlen(field->name) + 1, source = strlen(field->source) + 1;
    struct field_header header = {.type = type,
                                  .columns = (uint32_t)field->columns,
                                  .text_bytes = ROUND_UP(name + source, WORD),
                                  .value_bytes = is_text ? WORD + field->ends.size +
                                                               ROUND_UP(field->text.size, WORD)
                                                         : field->numbers.size};
    if (bulk_append(out, &header, sizeof header, err) < 0 ||
        bulk_append(out, field->name, name, err) < 0 ||
        bulk_append(out, field->source, source, err) < 0 || pad(out, err) < 0)
        return -1;
    if (!is_text) {
        drop_text(field);
        return bulk_move(out, &field->numbers, err);
    }
    drop_numbers(field);
    if (bulk_append(out, NULL, WORD, err) < 0 || bulk_move(out, &field->ends, err) < 0 ||
        bulk_move(out, &field->text, err) < 0)
        return -1;
    return pad(out, err);
}

int field_builder_finish(struct field_builder *builder, int64_t rows, struct buffer *out,
                         struct prong_error *err)
{
    if (!builder->count)
        return 0;
    size_t start = out->size;
    struct field_table_header header = {.rows = (uint64_t)rows,
                                        .field_count = (uint64_t)builder->count};
    memcpy(header.magic, FIELD_TABLE_MAGIC, sizeof header.magic);
    if (bulk_reserve(out, field_builder_bytes(builder), err) < 0 ||
        bulk_append(out, &header, sizeof header, err) < 0)
        return -1;
    for (int i = 0; i < builder->count; i++)
        if (finish_field(&builder->field[i], rows, out, err) < 0)
            return -1;
    header.bytes = out->size - start;
    memcpy(out->data + start, &header, sizeof header);
    return 0;
}

void field_builder_free(struct field_builder *builder)
{
    for (int i = 0; i < builder->count; i++) {
        drop_text(&builder->field[i]);
        drop_numbers(&builder->field[i]);
        free(builder->field[i].name);
        free(builder->field[i].source);
    }
    free(builder->field);
    *builder = (struct field_builder){0};
}
