/* Fields. An input is opened as a stored table. It is also read as rows of cells, which must give
 * the same table however they are split between two builders. */
#include "io/pack/field_builder.h"
#include "src/base/numbers.h"
#include "tests/fuzz/fuzz.h"

enum { CHOICE_BYTES = 2, MAX_CELLS = 8 };

static void read_table(const uint8_t *data, size_t size)
{
    struct prong_error err = {0};
    struct field_table table;
    uint8_t *aligned = malloc(size + 1);
    require(aligned);
    memcpy(aligned, data, size);
    FILE *stream = fopen("/dev/null", "w");
    require(stream);
    if (field_table_open(&table, aligned, size, &err) < 0)
        require_message(&err);
    else
        for (int64_t id = 0; id < table.rows; id++)
            field_table_write_json(stream, &table, id);
    fclose(stream);
    free(aligned);
}

/* A row with a semicolon is a list, and an empty one is missing. */
static int add_row(struct field_builder *builder, const uint8_t *row, size_t size,
                   struct prong_error *err)
{
    struct field_value cells[MAX_CELLS] = {
        {.kind = size ? VALUE_CELL : VALUE_MISSING, .text = row}};
    size_t count = 1;
    for (size_t i = 0; i < size; i++)
        if (row[i] == ';' && count < MAX_CELLS)
            cells[count++] = (struct field_value){.kind = VALUE_CELL, .text = row + i + 1};
        else
            cells[count - 1].size++;
    return count > 1 ? field_builder_add_list(builder, 0, cells, count, err)
                     : field_builder_add(builder, 0, cells[0], err);
}

static int build(const uint8_t *data, size_t size, int64_t split, struct buffer *out)
{
    struct prong_error err = {0};
    struct field_builder builders[2] = {{0}};
    for (int i = 0; i < 2; i++) {
        builders[i].has_decimal_comma = data[0] & 4;
        require(field_builder_declare(&builders[i], "a", "b", (enum value_type)(data[0] & 3),
                                      &err) == 0);
    }
    int64_t rows = 0;
    int result = 0;
    for (size_t at = CHOICE_BYTES, start = at; result == 0 && at < size; at++)
        if (data[at] == '\n') {
            result = add_row(&builders[rows++ >= split], data + start, at - start, &err);
            start = at + 1;
        }
    if (result == 0)
        result = field_builder_append(&builders[0], &builders[1], &err);
    if (result == 0)
        result = field_builder_finish(&builders[0], rows, out, &err);
    if (result < 0)
        require_message(&err);
    field_builder_free(&builders[0]);
    field_builder_free(&builders[1]);
    return result;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size < CHOICE_BYTES)
        return 0;
    read_table(data, size);
    struct buffer whole = {0}, joined = {0};
    int result = build(data, size, INT64_MAX, &whole);
    require(build(data, size, data[1] % 8, &joined) == result);
    if (result == 0) {
        struct prong_error err;
        struct field_table table;
        require(whole.size > 0 && whole.size == joined.size &&
                memcmp(whole.data, joined.data, whole.size) == 0);
        require(field_table_open(&table, whole.data, whole.size, &err) == 0 && table.count == 1);
        /* A valid table with one byte changed gets further than random bytes do. */
        whole.data[(size_t)data[1] % whole.size] ^= data[size - 1];
        read_table(whole.data, whole.size);
    }
    buffer_free(&whole);
    buffer_free(&joined);
    return 0;
}
