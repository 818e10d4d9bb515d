#include "io/dataset/source/parquet_schema.h"

#include "src/base/numbers.h"
#include "src/base/text.h"

enum { MAX_DEPTH = 64, MAX_COLUMNS = 100000, HALF_BYTES = 2 };

/* Numbers from parquet.thrift. */
enum { ELEMENT_TYPE = 1, TYPE_LENGTH, REPETITION, NAME, CHILDREN, CONVERTED, LOGICAL = 10 };
enum { REQUIRED, OPTIONAL, REPEATED };
enum {
    CONVERTED_UTF8,
    CONVERTED_LIST = 3,
    CONVERTED_ENUM,
    CONVERTED_DECIMAL,
    CONVERTED_DATE,
    CONVERTED_TIMESTAMP_MICROS = 10,
    CONVERTED_UINT_8,
    CONVERTED_UINT_64 = 14,
    CONVERTED_JSON = 19,
};
/* Writers give the other logical types as a converted type too. */
enum { LOGICAL_STRING = 1, LOGICAL_TIME = 7, LOGICAL_TIMESTAMP, LOGICAL_FLOAT16 = 15 };

struct element {
    struct bytes name;
    uint64_t type, type_length, repetition, children;
    int64_t converted;
    int logical;
    bool has_type;
};

struct schema_walk {
    struct thrift *reader;
    size_t elements_left;
    struct buffer *columns;
};

static struct element read_element(struct schema_walk *walk)
{
    struct thrift *reader = walk->reader;
    struct element element = {.name = BYTES_OF(""), .converted = -1};
    reader->has_failed |= walk->elements_left-- == 0;
    for (struct thrift_field field = {0}; thrift_next_field(reader, &field);) {
        element.has_type |= field.id == ELEMENT_TYPE;
        if (field.id == ELEMENT_TYPE)
            element.type = thrift_count(reader, field, PARQUET_FIXED_BYTES);
        else if (field.id == TYPE_LENGTH)
            element.type_length = thrift_count(reader, field, INT32_MAX);
        else if (field.id == REPETITION)
            element.repetition = thrift_count(reader, field, REPEATED);
        else if (field.id == NAME)
            element.name = thrift_binary(reader, field);
        else if (field.id == CHILDREN)
            element.children = thrift_count(reader, field, walk->elements_left);
        else if (field.id == CONVERTED)
            element.converted = thrift_integer(reader, field);
        else if (field.id != LOGICAL || !thrift_struct(reader, field))
            thrift_skip(reader, field);
        else
            for (struct thrift_field kind = {0}; thrift_next_field(reader, &kind);) {
                element.logical = kind.id;
                thrift_skip(reader, kind);
            }
    }
    return element;
}

static const char *unreadable_values(const struct element *element,
                                     const struct parquet_column *column)
{
    if (element->converted == CONVERTED_DECIMAL)
        return "decimals";
    if (element->type == PARQUET_INT96 || element->logical == LOGICAL_TIME ||
        element->logical == LOGICAL_TIMESTAMP ||
        (element->converted >= CONVERTED_DATE && element->converted <= CONVERTED_TIMESTAMP_MICROS))
        return "dates or times";
    if (element->type == PARQUET_FIXED_BYTES && !column->is_half)
        return "bytes of a fixed length";
    if (column->max_repetition > 1)
        return "lists of lists";
    return column->max_repetition && element->type == PARQUET_BYTE_ARRAY ? "lists of text or bytes"
                                                                         : NULL;
}

static int add_column(struct schema_walk *walk, const struct element *element,
                      struct parquet_column *column, struct prong_error *err)
{
    static const uint32_t value_bytes[PARQUET_FIXED_BYTES + 1] = {
        [PARQUET_INT32] = 4, [PARQUET_INT64] = 8, [PARQUET_FLOAT] = 4, [PARQUET_DOUBLE] = 8};
    int64_t converted = element->converted;
    column->type = (enum parquet_type)element->type;
    column->is_half = element->logical == LOGICAL_FLOAT16 && element->type == PARQUET_FIXED_BYTES &&
                      element->type_length == HALF_BYTES;
    column->value_bytes = column->is_half ? HALF_BYTES : value_bytes[element->type];
    column->is_text = converted == CONVERTED_UTF8 || converted == CONVERTED_ENUM ||
                      converted == CONVERTED_JSON || element->logical == LOGICAL_STRING;
    column->is_unsigned = converted >= CONVERTED_UINT_8 && converted <= CONVERTED_UINT_64;
    column->unreadable = unreadable_values(element, column);
    if (walk->columns->size / sizeof *column == MAX_COLUMNS)
        return fail_with(err, "it has more than %d columns; write it again with fewer",
                         MAX_COLUMNS);
    return buffer_append(walk->columns, column, sizeof *column, err);
}

/* A list is NAME.list.element, where the last two names vary and the last may be absent. */
enum place { PLACE_NAMED, PLACE_IN_LIST, PLACE_LIST_ELEMENT };

static int walk_element(struct schema_walk *walk, struct parquet_column column, enum place place,
                        int depth, struct prong_error *err)
{
    struct element element = read_element(walk);
    walk->reader->has_failed |= depth > MAX_DEPTH;
    if (depth > 0) {
        column.max_definition += element.repetition != REQUIRED;
        column.max_repetition += element.repetition == REPEATED;
        if (element.repetition == REPEATED)
            column.element_level = column.max_definition;
        if (place == PLACE_NAMED)
            text_append(column.name, sizeof column.name, "%s%.*s", depth > 1 ? "." : "",
                        (int)MIN(element.name.size, sizeof column.name), element.name.data);
    }
    if (depth > 0 && !element.children && element.has_type)
        return add_column(walk, &element, &column, err);
    place = element.converted == CONVERTED_LIST               ? PLACE_IN_LIST
            : place == PLACE_IN_LIST && element.children == 1 ? PLACE_LIST_ELEMENT
                                                              : PLACE_NAMED;
    for (uint64_t child = 0; child < element.children && !walk->reader->has_failed; child++)
        if (walk_element(walk, column, place, depth + 1, err) < 0)
            return -1;
    return 0;
}

int parquet_schema_read(struct thrift *reader, struct thrift_field list, struct buffer *columns,
                        struct prong_error *err)
{
    struct schema_walk walk = {.reader = reader,
                               .elements_left = thrift_list_of_structs(reader, list),
                               .columns = columns};
    int result = walk_element(&walk, (struct parquet_column){0}, PLACE_NAMED, 0, err);
    reader->has_failed |= walk.elements_left != 0;
    return result;
}
