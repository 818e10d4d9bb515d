#include "io/dataset/source/parquet_footer.h"

enum { MAGIC_BYTES = 4, TAIL_BYTES = 8, MAX_FOOTER_BYTES = 256 << 20 };

/* What a scan keeps of a row, before its fields. */
enum { ROW_BYTES = 100 };

/* Numbers from parquet.thrift. */
enum { FILE_SCHEMA = 2, FILE_ROWS, FILE_GROUPS, FILE_KEY_VALUES, FILE_ENCRYPTION = 8 };
enum { GROUP_CHUNKS = 1, GROUP_ROWS = 3 };
enum { CHUNK_PATH = 1, CHUNK_METADATA = 3 };
enum {
    META_CODEC = 4,
    META_VALUES,
    META_STORED_BYTES = 7,
    META_DATA_OFFSET = 9,
    META_DICTIONARY_OFFSET = 11,
    META_STATISTICS,
};
enum { STATISTICS_NULLS = 3 };
enum { PAIR_KEY = 1, PAIR_VALUE };

static int refuse_encrypted(struct prong_error *err)
{
    return fail_with(err, "it is encrypted; write it again without encryption");
}

static bool read_has_nulls(struct thrift *reader)
{
    bool has_nulls = false;
    for (struct thrift_field field = {0}; thrift_next_field(reader, &field);)
        if (field.id == STATISTICS_NULLS)
            has_nulls = thrift_integer(reader, field) > 0;
        else
            thrift_skip(reader, field);
    return has_nulls;
}

static struct parquet_chunk read_chunk_metadata(struct thrift *reader)
{
    struct parquet_chunk chunk = {0};
    int64_t dictionary = 0;
    for (struct thrift_field field = {0}; thrift_next_field(reader, &field);)
        if (field.id == META_CODEC)
            chunk.codec = (uint32_t)thrift_count(reader, field, INT32_MAX);
        else if (field.id == META_VALUES)
            chunk.values = thrift_count(reader, field, INT64_MAX);
        else if (field.id == META_STORED_BYTES)
            chunk.size = thrift_count(reader, field, INT64_MAX);
        else if (field.id == META_DATA_OFFSET)
            chunk.offset = thrift_count(reader, field, INT64_MAX);
        else if (field.id == META_DICTIONARY_OFFSET)
            dictionary = thrift_integer(reader, field);
        else if (field.id == META_STATISTICS && thrift_struct(reader, field))
            chunk.has_nulls = read_has_nulls(reader);
        else
            thrift_skip(reader, field);
    /* Writers put 0 for a page that is absent. */
    if (dictionary > 0 && (!chunk.offset || (uint64_t)dictionary < chunk.offset))
        chunk.offset = (uint64_t)dictionary;
    return chunk;
}

static int read_chunk(struct parquet_file *file, struct thrift *reader, struct prong_error *err)
{
    struct parquet_chunk chunk = {.size = INT64_MAX};
    for (struct thrift_field field = {0}; thrift_next_field(reader, &field);)
        if (field.id == CHUNK_METADATA && thrift_struct(reader, field))
            chunk = read_chunk_metadata(reader);
        else if (field.id != CHUNK_PATH)
            thrift_skip(reader, field);
        else if (thrift_binary(reader, field).size)
            return fail_with(err, "it only describes other Parquet files; name those");
    reader->has_failed |= chunk.offset + chunk.size > file->archive.input.size;
    return buffer_append(&file->chunks, &chunk, sizeof chunk, err);
}

static int read_group(struct parquet_file *file, struct thrift *reader, struct prong_error *err)
{
    uint64_t rows = 0;
    for (struct thrift_field field = {0}; thrift_next_field(reader, &field);) {
        if (field.id == GROUP_ROWS)
            rows = thrift_count(reader, field, INT64_MAX);
        else if (field.id != GROUP_CHUNKS)
            thrift_skip(reader, field);
        else
            for (size_t left = thrift_list_of_structs(reader, field); left && !reader->has_failed;
                 left--)
                if (read_chunk(file, reader, err) < 0)
                    return -1;
    }
    file->group_count++;
    reader->has_failed |= !file->column_count || file->chunks.size / sizeof(struct parquet_chunk) !=
                                                     file->group_count * file->column_count;
    if (!reader->has_failed && archive_file_spend(&file->archive, rows, ROW_BYTES, err) < 0)
        return -1;
    return buffer_append(&file->group_rows, &rows, sizeof rows, err);
}

static void read_pair(struct parquet_file *file, struct thrift *reader)
{
    struct bytes key = {0}, value = {0};
    for (struct thrift_field field = {0}; thrift_next_field(reader, &field);)
        if (field.id == PAIR_KEY || field.id == PAIR_VALUE)
            *(field.id == PAIR_KEY ? &key : &value) = thrift_binary(reader, field);
        else
            thrift_skip(reader, field);
    if (key.size == strlen("huggingface") && bytes_start_with(key, "huggingface"))
        file->huggingface = value;
}

static int read_metadata(struct parquet_file *file, struct prong_error *err)
{
    struct thrift reader = {.rest = bytes_of_buffer(&file->footer)};
    uint64_t rows = 0;
    int result = 0;
    for (struct thrift_field field = {0}; result == 0 && thrift_next_field(&reader, &field);) {
        if (field.id == FILE_SCHEMA && !file->column_count) {
            result = parquet_schema_read(&reader, field, &file->columns, err);
            file->column_count = file->columns.size / sizeof(struct parquet_column);
        } else if (field.id == FILE_ROWS) {
            rows = thrift_count(&reader, field, INT64_MAX);
        } else if (field.id == FILE_GROUPS || field.id == FILE_KEY_VALUES) {
            for (size_t left = thrift_list_of_structs(&reader, field);
                 left && result == 0 && !reader.has_failed; left--)
                if (field.id == FILE_GROUPS)
                    result = read_group(file, &reader, err);
                else
                    read_pair(file, &reader);
        } else if (field.id == FILE_ENCRYPTION) {
            result = refuse_encrypted(err);
        } else {
            thrift_skip(&reader, field);
        }
    }
    if (result < 0)
        return -1;
    for (size_t group = 0; group < file->group_count; group++)
        rows -= parquet_group_rows(file, group);
    return reader.has_failed || rows || !file->column_count
               ? fail_damaged_file(err, "its footer cannot be read")
               : 0;
}

int parquet_file_open(struct parquet_file *file, const char *path, struct prong_error *err)
{
    struct archive_file *archive = &file->archive;
    if (archive_file_open(archive, path, err) < 0)
        return -1;
    uint64_t size = archive->input.size;
    bool has_tail = size >= MAGIC_BYTES + TAIL_BYTES;
    if (has_tail &&
        archive_file_read(archive, size - TAIL_BYTES, TAIL_BYTES, &file->footer, err) < 0)
        return -1;
    struct bytes tail = bytes_of_buffer(&file->footer);
    if (bytes_match_at(tail, TAIL_BYTES - MAGIC_BYTES, BYTES_OF("PARE")))
        return refuse_encrypted(err);
    if (!bytes_match_at(tail, TAIL_BYTES - MAGIC_BYTES, BYTES_OF("PAR1")))
        return fail_with(err, "it does not end as a Parquet file does, so it is cut short or is "
                              "none, such as a Git LFS pointer; download it again");
    uint64_t footer_bytes = little_endian_at(tail.data, sizeof(uint32_t));
    if (footer_bytes > size - MAGIC_BYTES - TAIL_BYTES)
        return fail_damaged_file(err, "its footer is longer than the file");
    if (footer_bytes > MAX_FOOTER_BYTES)
        return fail_with(err,
                         "its footer is over the limit of %d MiB; copy it again, or write it with "
                         "larger row groups",
                         MAX_FOOTER_BYTES >> 20);
    if (archive_file_read(archive, size - TAIL_BYTES - footer_bytes, footer_bytes, &file->footer,
                          err) < 0)
        return -1;
    return read_metadata(file, err);
}

void parquet_file_close(struct parquet_file *file)
{
    archive_file_close(&file->archive);
    buffer_free(&file->footer);
    buffer_free(&file->columns);
    buffer_free(&file->group_rows);
    buffer_free(&file->chunks);
    *file = (struct parquet_file){0};
}

const struct parquet_column *parquet_find_column(const struct parquet_file *file, const char *name,
                                                 const char *ending)
{
    size_t length = strlen(name);
    for (size_t i = 0; i < file->column_count; i++) {
        const struct parquet_column *column = parquet_column_at(file, i);
        if (strncmp(column->name, name, length) == 0 && strcmp(column->name + length, ending) == 0)
            return column;
    }
    return NULL;
}
