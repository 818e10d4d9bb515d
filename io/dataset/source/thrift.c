#include "io/dataset/source/thrift.h"

#include "io/dataset/parquet_encodings.h"

enum thrift_type {
    THRIFT_STOP,
    THRIFT_TRUE,
    THRIFT_FALSE,
    THRIFT_BYTE,
    THRIFT_I16,
    THRIFT_I32,
    THRIFT_I64,
    THRIFT_DOUBLE,
    THRIFT_BINARY,
    THRIFT_LIST,
    THRIFT_SET,
    THRIFT_MAP,
    THRIFT_STRUCT,
    THRIFT_UUID,
};

enum { MAX_DEPTH = 32, LONG_LIST = 15, UUID_BYTES = 16 };

static bool expect(struct thrift *reader, bool condition)
{
    reader->has_failed |= !condition;
    return !reader->has_failed;
}

static struct bytes read_bytes(struct thrift *reader, uint64_t size)
{
    struct bytes taken;
    return expect(reader, take_bytes(&reader->rest, size, &taken)) ? taken : BYTES_OF("");
}

static int read_byte(struct thrift *reader)
{
    return *read_bytes(reader, 1).data;
}

static uint64_t read_varint(struct thrift *reader)
{
    uint64_t number;
    return expect(reader, take_varint(&reader->rest, &number)) ? number : 0;
}

static int64_t read_zigzag(struct thrift *reader)
{
    uint64_t number = read_varint(reader);
    return (int64_t)(number >> 1) ^ -(int64_t)(number & 1);
}

bool thrift_next_field(struct thrift *reader, struct thrift_field *field)
{
    int byte = read_byte(reader);
    if (byte == THRIFT_STOP)
        return false;
    field->id = (uint16_t)(byte >> 4 ? field->id + (byte >> 4) : read_zigzag(reader));
    field->type = byte & 0xF;
    return !reader->has_failed;
}

int64_t thrift_integer(struct thrift *reader, struct thrift_field field)
{
    expect(reader, field.type >= THRIFT_I16 && field.type <= THRIFT_I64);
    return read_zigzag(reader);
}

uint64_t thrift_count(struct thrift *reader, struct thrift_field field, uint64_t max)
{
    int64_t number = thrift_integer(reader, field);
    return expect(reader, number >= 0 && (uint64_t)number <= max) ? (uint64_t)number : 0;
}

bool thrift_boolean(struct thrift *reader, struct thrift_field field)
{
    return expect(reader, field.type == THRIFT_TRUE || field.type == THRIFT_FALSE) &&
           field.type == THRIFT_TRUE;
}

struct bytes thrift_binary(struct thrift *reader, struct thrift_field field)
{
    expect(reader, field.type == THRIFT_BINARY);
    return read_bytes(reader, read_varint(reader));
}

bool thrift_struct(struct thrift *reader, struct thrift_field field)
{
    return expect(reader, field.type == THRIFT_STRUCT);
}

static size_t read_list_header(struct thrift *reader, int *type)
{
    int byte = read_byte(reader);
    uint64_t count = byte >> 4 == LONG_LIST ? read_varint(reader) : (uint64_t)byte >> 4;
    *type = byte & 0xF;
    return expect(reader, count <= reader->rest.size) ? count : 0;
}

size_t thrift_list_of_structs(struct thrift *reader, struct thrift_field field)
{
    int type;
    size_t count = read_list_header(reader, &type);
    return expect(reader, field.type == THRIFT_LIST && (!count || type == THRIFT_STRUCT)) ? count
                                                                                          : 0;
}

/* A boolean takes a byte in a list or a map, and none as a field. */
static int as_element(int type)
{
    return type == THRIFT_TRUE || type == THRIFT_FALSE ? THRIFT_BYTE : type;
}

static void skip_value(struct thrift *reader, int type, int depth)
{
    if (!expect(reader, depth < MAX_DEPTH && type > THRIFT_STOP && type <= THRIFT_UUID))
        return;
    if (type == THRIFT_BYTE || type == THRIFT_DOUBLE || type == THRIFT_UUID) {
        read_bytes(reader, type == THRIFT_BYTE   ? 1
                           : type == THRIFT_UUID ? UUID_BYTES
                                                 : sizeof(double));
    } else if (type >= THRIFT_I16 && type <= THRIFT_I64) {
        read_varint(reader);
    } else if (type == THRIFT_BINARY) {
        read_bytes(reader, read_varint(reader));
    } else if (type == THRIFT_LIST || type == THRIFT_SET) {
        for (size_t left = read_list_header(reader, &type); left && !reader->has_failed; left--)
            skip_value(reader, as_element(type), depth + 1);
    } else if (type == THRIFT_MAP) {
        uint64_t left = read_varint(reader);
        for (int types = left ? read_byte(reader) : 0; left && !reader->has_failed; left--) {
            skip_value(reader, as_element(types >> 4), depth + 1);
            skip_value(reader, as_element(types & 0xF), depth + 1);
        }
    } else if (type == THRIFT_STRUCT) {
        for (struct thrift_field field = {0}; thrift_next_field(reader, &field);)
            skip_value(reader, field.type, depth + 1);
    }
}

void thrift_skip(struct thrift *reader, struct thrift_field field)
{
    skip_value(reader, field.type, 0);
}
