#include "io/dataset/source/parquet_values.h"

#include <math.h>

int parquet_values_start(struct parquet_values *values, struct parquet_file *file,
                         const struct parquet_column *column, size_t group, struct prong_error *err)
{
    values->left = 0;
    values->has_next = false;
    values->entries.size = 0;
    return parquet_pages_start(&values->pages, file, column, group, err);
}

static bool take_plain(const struct parquet_column *column, struct bytes *rest, struct bytes *value)
{
    return column->value_bytes ? take_bytes(rest, column->value_bytes, value)
                               : take_byte_array(rest, value);
}

static int load_dictionary(struct parquet_values *values, struct prong_error *err)
{
    struct parquet_pages *pages = &values->pages;
    uint32_t count = values->page.coding.rows;
    if (pages->column->type == PARQUET_BOOLEAN)
        return fail_damaged_file(err, "a column of booleans has a dictionary");
    if (archive_file_spend(&pages->file->archive, count, sizeof(struct bytes), err) < 0 ||
        parquet_pages_load(pages, &values->page, &values->dictionary, err) < 0)
        return -1;
    struct bytes rest = bytes_of_buffer(&values->dictionary), entry;
    for (values->entries.size = 0; count; count--) {
        if (!take_plain(pages->column, &rest, &entry))
            return fail_short_page(err);
        if (buffer_append(&values->entries, &entry, sizeof entry, err) < 0)
            return -1;
    }
    return 0;
}

static int load_data(struct parquet_values *values, struct prong_error *err)
{
    values->left = values->page.coding.rows;
    values->bit = 0;
    if (parquet_pages_load(&values->pages, &values->page, &values->bytes, err) < 0)
        return -1;
    return parquet_page_split(values->pages.column, &values->page, bytes_of_buffer(&values->bytes),
                              &values->parts, err);
}

/* Returns 1 if there is another entry, 0 if not, or -1. */
static int look_ahead(struct parquet_values *values, struct prong_error *err)
{
    if (values->has_next)
        return 1;
    while (!values->left) {
        int found = parquet_pages_next(&values->pages, &values->page, err);
        if (found <= 0)
            return found;
        if ((values->page.type == PAGE_DICTIONARY ? load_dictionary : load_data)(values, err) < 0)
            return -1;
    }
    values->left--;
    values->has_next = true;
    return rle_next(&values->parts.repetitions, &values->repetition) ? 1 : fail_short_page(err);
}

static double real_of_half(uint32_t bits)
{
    int exponent = (int)(bits >> 10 & 31), fraction = (int)(bits & 1023);
    double size = exponent == 31 ? (fraction ? NAN : INFINITY)
                  : exponent     ? ldexp(1024 + fraction, exponent - 25)
                                 : ldexp(fraction, -24);
    return bits >> 15 ? -size : size;
}

static int convert(struct parquet_values *values, struct bytes bytes, struct field_value *value,
                   struct prong_error *err)
{
    const struct parquet_column *column = values->pages.column;
    if (column->type == PARQUET_BYTE_ARRAY) {
        *value = (struct field_value){.kind = VALUE_TEXT, .text = bytes.data, .size = bytes.size};
        return 0;
    }
    union {
        uint64_t bits;
        float single;
        double real;
    } number = {number_at(bytes.data, (int)bytes.size, false)};
    *value = (struct field_value){.kind = VALUE_INTEGER, .integer = (int64_t)number.bits};
    if (column->type == PARQUET_INT32 && !column->is_unsigned) {
        value->integer = (int32_t)number.bits;
    } else if (column->type != PARQUET_INT32 && column->type != PARQUET_INT64) {
        value->kind = VALUE_REAL;
        value->real = column->is_half                 ? real_of_half((uint32_t)number.bits)
                      : column->type == PARQUET_FLOAT ? number.single
                                                      : number.real;
    } else if (column->is_unsigned && value->integer < 0) {
        if (column->max_repetition)
            return fail_with(err, "a list holds a number of over 63 bits; write it as floats");
        int size = snprintf(values->digits, sizeof values->digits, "%llu",
                            (unsigned long long)number.bits);
        *value =
            (struct field_value){.kind = VALUE_TEXT, .text = values->digits, .size = (size_t)size};
    }
    return 0;
}

static int read_value(struct parquet_values *values, struct field_value *value,
                      struct prong_error *err)
{
    const struct parquet_column *column = values->pages.column;
    struct page_parts *parts = &values->parts;
    enum page_encoding encoding = values->page.encoding;
    struct bytes bytes;
    uint32_t number;
    if (encoding != ENCODING_PLAIN) {
        if (!rle_next(&parts->runs, &number))
            return fail_short_page(err);
    } else if (column->type != PARQUET_BOOLEAN) {
        return take_plain(column, &parts->plain, &bytes) ? convert(values, bytes, value, err)
                                                         : fail_short_page(err);
    } else if (values->bit / 8 < parts->plain.size) {
        number = parts->plain.data[values->bit / 8] >> values->bit % 8;
        values->bit++;
    } else {
        return fail_short_page(err);
    }
    if (encoding != ENCODING_DICTIONARY) {
        *value = (struct field_value){.kind = VALUE_INTEGER, .integer = number & 1};
        return 0;
    }
    if (number >= values->entries.size / sizeof bytes)
        return fail_damaged_file(err, "an index lies past its dictionary");
    return convert(values, ((const struct bytes *)values->entries.data)[number], value, err);
}

static int read_entry(struct parquet_values *values, struct buffer *row, struct prong_error *err)
{
    const struct parquet_column *column = values->pages.column;
    struct field_value value = {.kind = VALUE_MISSING};
    uint32_t level;
    values->has_next = false;
    if (!rle_next(&values->parts.definitions, &level))
        return fail_short_page(err);
    if (level > column->max_definition || (level < column->element_level && values->repetition))
        return fail_damaged_file(err, "a page has an impossible level");
    values->list_is_null = level + 1 < column->element_level;
    if (level < column->element_level)
        return 0;
    if (level == column->max_definition && read_value(values, &value, err) < 0)
        return -1;
    if (row->size / sizeof value >= MAX_FIELD_COLUMNS)
        return fail_with(err, "a list has over %d values; write shorter ones", MAX_FIELD_COLUMNS);
    if (archive_file_spend(&values->pages.file->archive, 1, sizeof(int64_t) + value.size, err) < 0)
        return -1;
    return buffer_append(row, &value, sizeof value, err);
}

int parquet_values_read_row(struct parquet_values *values, struct buffer *row,
                            struct prong_error *err)
{
    int found = look_ahead(values, err);
    if (found == 0 || (found > 0 && values->repetition))
        return fail_damaged_file(err, "the column's rows are not those of its row group");
    while (found > 0) {
        if (read_entry(values, row, err) < 0)
            return -1;
        /* Looking ahead may replace the page, which text points into. Only numbers are in lists. */
        found = values->pages.column->max_repetition ? look_ahead(values, err) : 0;
        if (found > 0 && !values->repetition)
            return 0;
    }
    return found;
}

int parquet_values_finish(struct parquet_values *values, struct prong_error *err)
{
    int found = look_ahead(values, err);
    return found > 0 ? fail_damaged_file(err, "the column has more rows than its row group")
                     : found;
}

void parquet_values_free(struct parquet_values *values)
{
    buffer_free(&values->pages.stored);
    buffer_free(&values->bytes);
    buffer_free(&values->dictionary);
    buffer_free(&values->entries);
}
