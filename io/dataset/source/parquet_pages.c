#include "io/dataset/source/parquet_pages.h"

#include "src/base/numbers.h"
#include "src/base/stop.h"

/* A header has no stated length, and may hold the least and the greatest value. */
enum { FIRST_HEADER_BYTES = 256, MAX_HEADER_BYTES = 16 << 20 };

/* Numbers from parquet.thrift. */
enum {
    HEADER_TYPE = 1,
    HEADER_SIZE,
    HEADER_STORED_SIZE,
    HEADER_CRC,
    HEADER_DATA,
    HEADER_DICTIONARY = 7,
    HEADER_DATA_V2,
};
enum { DETAIL_VALUES = 1, DETAIL_ENCODING, V1_DEFINITIONS, V1_REPETITIONS };
enum { V2_ENCODING = 4, V2_DEFINITION_BYTES, V2_REPETITION_BYTES, V2_IS_COMPRESSED };
enum { PLAIN, PLAIN_DICTIONARY = 2, RLE, RLE_DICTIONARY = 8 };

static const char *const encoding_names[] = {
    "PLAIN",          "GROUP_VAR_INT",       "PLAIN_DICTIONARY",        "RLE",
    "BIT_PACKED",     "DELTA_BINARY_PACKED", "DELTA_LENGTH_BYTE_ARRAY", "DELTA_BYTE_ARRAY",
    "RLE_DICTIONARY", "BYTE_STREAM_SPLIT"};

static const struct {
    const char *name;
    enum codec codec; /* CODEC_COUNT if it is not read */
} codecs[] = {{"UNCOMPRESSED", CODEC_NONE}, {"SNAPPY", CODEC_SNAPPY}, {"GZIP", CODEC_GZIP},
              {"LZO", CODEC_COUNT},         {"BROTLI", CODEC_COUNT},  {"LZ4", CODEC_COUNT},
              {"ZSTD", CODEC_ZSTD},         {"LZ4_RAW", CODEC_COUNT}};

struct page_header {
    struct parquet_page page;
    uint64_t encoding, level_encoding;
};

int parquet_pages_start(struct parquet_pages *pages, struct parquet_file *file,
                        const struct parquet_column *column, size_t group, struct prong_error *err)
{
    const struct parquet_chunk *chunk = parquet_chunk_of(file, column, group);
    *pages = (struct parquet_pages){.file = file,
                                    .column = column,
                                    .chunk = chunk,
                                    .at = chunk->offset,
                                    .values_left = chunk->values,
                                    .stored = pages->stored};
    if (chunk->codec >= COUNT_OF(codecs) || codecs[chunk->codec].codec == CODEC_COUNT)
        return fail_with(err,
                         "it is compressed with %s, which Prong does not read; write it again with "
                         "no compression, or with Snappy, zstd or gzip",
                         chunk->codec < COUNT_OF(codecs) ? codecs[chunk->codec].name
                                                         : "an unknown codec");
    if (!column->max_repetition && chunk->values != parquet_group_rows(file, group))
        return fail_damaged_file(err, "the column's length is not that of its row group");
    return 0;
}

static void read_details(struct thrift *reader, int kind, const struct parquet_column *column,
                         struct page_header *header)
{
    struct parquet_page *page = &header->page;
    bool is_v2 = kind == HEADER_DATA_V2;
    uint32_t definition_bytes = 0;
    for (struct thrift_field field = {0}; thrift_next_field(reader, &field);) {
        bool has_such_levels =
            kind == HEADER_DATA && ((field.id == V1_DEFINITIONS && column->max_definition) ||
                                    (field.id == V1_REPETITIONS && column->max_repetition));
        if (field.id == DETAIL_VALUES)
            page->coding.rows = (uint32_t)thrift_count(reader, field, INT32_MAX);
        else if (field.id == (is_v2 ? V2_ENCODING : DETAIL_ENCODING))
            header->encoding = thrift_count(reader, field, INT32_MAX);
        else if (has_such_levels && header->level_encoding == RLE)
            header->level_encoding = thrift_count(reader, field, INT32_MAX);
        else if (is_v2 && field.id == V2_DEFINITION_BYTES)
            definition_bytes = (uint32_t)thrift_count(reader, field, INT32_MAX);
        else if (is_v2 && field.id == V2_REPETITION_BYTES)
            page->repetition_bytes = (uint32_t)thrift_count(reader, field, INT32_MAX);
        else if (!is_v2 || field.id != V2_IS_COMPRESSED)
            thrift_skip(reader, field);
        else if (!thrift_boolean(reader, field))
            page->coding.codec = CODEC_NONE;
    }
    page->coding.level_bytes = page->repetition_bytes + definition_bytes;
}

static struct page_header parse_header(const struct parquet_pages *pages, struct thrift *reader)
{
    struct page_header header = {
        .page.coding = {.form = CODING_PAGE, .codec = (uint8_t)codecs[pages->chunk->codec].codec},
        .level_encoding = RLE};
    struct parquet_page *page = &header.page;
    for (struct thrift_field field = {0}; thrift_next_field(reader, &field);) {
        page->coding.has_crc |= field.id == HEADER_CRC;
        if (field.id == HEADER_TYPE)
            page->type = (enum page_type)thrift_count(reader, field, PAGE_DATA_V2);
        else if (field.id == HEADER_SIZE)
            page->coding.size = (uint32_t)thrift_count(reader, field, INT32_MAX);
        else if (field.id == HEADER_STORED_SIZE)
            page->location.size = (uint32_t)thrift_count(reader, field, INT32_MAX);
        else if (field.id == HEADER_CRC)
            page->coding.crc = (uint32_t)thrift_integer(reader, field);
        else if ((field.id == HEADER_DATA || field.id == HEADER_DICTIONARY ||
                  field.id == HEADER_DATA_V2) &&
                 thrift_struct(reader, field))
            read_details(reader, field.id, pages->column, &header);
        else
            thrift_skip(reader, field);
    }
    return header;
}

static int read_header(struct parquet_pages *pages, struct page_header *header,
                       struct prong_error *err)
{
    uint64_t left = pages->chunk->offset + pages->chunk->size - pages->at;
    for (size_t size = FIRST_HEADER_BYTES;; size *= 16) {
        if (stop_check(err) < 0 || archive_file_read(&pages->file->archive, pages->at,
                                                     MIN(size, left), &pages->stored, err) < 0)
            return -1;
        struct thrift reader = {.rest = bytes_of_buffer(&pages->stored)};
        *header = parse_header(pages, &reader);
        struct sample_location *location = &header->page.location;
        size_t used = pages->stored.size - reader.rest.size;
        if (!reader.has_failed && location->size <= left - used) {
            location->offset = pages->at + used;
            pages->at = location->offset + location->size;
            return 0;
        }
        if (!reader.has_failed || size >= MIN(left, MAX_HEADER_BYTES))
            return fail_with(err,
                             "it is damaged: the page header at byte %llu cannot be read; copy it "
                             "again",
                             (unsigned long long)pages->at);
    }
}

static int refuse_encoding(uint64_t encoding, struct prong_error *err)
{
    return fail_with(err,
                     "it has the encoding %s, which Prong does not read; write it again with "
                     "pyarrow's defaults",
                     encoding < COUNT_OF(encoding_names) ? encoding_names[encoding]
                                                         : "of an unknown number");
}

static int choose_encoding(const struct parquet_column *column, struct page_header *header,
                           struct prong_error *err)
{
    bool is_data = header->page.type != PAGE_DICTIONARY;
    if (header->level_encoding != RLE)
        return refuse_encoding(header->level_encoding, err);
    if (header->encoding == PLAIN || (!is_data && header->encoding == PLAIN_DICTIONARY))
        header->page.encoding = ENCODING_PLAIN;
    else if (is_data &&
             (header->encoding == PLAIN_DICTIONARY || header->encoding == RLE_DICTIONARY))
        header->page.encoding = ENCODING_DICTIONARY;
    else if (is_data && header->encoding == RLE && column->type == PARQUET_BOOLEAN)
        header->page.encoding = ENCODING_RLE_BOOLEANS;
    else
        return refuse_encoding(header->encoding, err);
    return 0;
}

int parquet_pages_next(struct parquet_pages *pages, struct parquet_page *page,
                       struct prong_error *err)
{
    if (!pages->values_left)
        return 0;
    struct page_header header;
    do {
        if (read_header(pages, &header, err) < 0)
            return -1;
    } while (header.page.type == PAGE_INDEX);
    if (choose_encoding(pages->column, &header, err) < 0)
        return -1;
    *page = header.page;
    struct coding *coding = &page->coding;
    bool is_data = page->type != PAGE_DICTIONARY;
    if ((is_data && coding->rows > pages->values_left) ||
        (coding->codec == CODEC_NONE && coding->size != page->location.size) ||
        coding->level_bytes > MIN(coding->size, page->location.size) ||
        (page->type != PAGE_DATA_V2 && coding->level_bytes))
        return fail_damaged_file(err, "a page's sizes are impossible");
    if (!codec_size_is_plausible(page->location.size, coding->size))
        return fail_with(err,
                         "a page of %u bytes would unpack to %u, so it is damaged or a "
                         "decompression bomb; copy it again, or write it with smaller pages",
                         page->location.size, coding->size);
    if (is_data) {
        coding->max_level = pages->column->max_definition;
        pages->values_left -= coding->rows;
    }
    return 1;
}

int parquet_pages_load(struct parquet_pages *pages, const struct parquet_page *page,
                       struct buffer *out, struct prong_error *err)
{
    struct archive_file *archive = &pages->file->archive;
    if (archive_file_spend(archive, 1, page->coding.size, err) < 0 ||
        archive_file_read(archive, page->location.offset, page->location.size, &pages->stored,
                          err) < 0)
        return -1;
    return coding_unpack_page(&page->coding, bytes_of_buffer(&pages->stored), out, err);
}

static bool take_levels(const struct parquet_page *page, struct bytes *rest, int max,
                        uint32_t v2_bytes, struct rle_reader *levels)
{
    struct bytes taken = {0};
    bool is_whole = page->type == PAGE_DATA_V2 ? take_bytes(rest, v2_bytes, &taken)
                                               : !max || take_byte_array(rest, &taken);
    *levels = rle_of_levels(taken, max);
    return is_whole;
}

int parquet_page_split(const struct parquet_column *column, const struct parquet_page *page,
                       struct bytes bytes, struct page_parts *parts, struct prong_error *err)
{
    *parts = (struct page_parts){0};
    if (!take_levels(page, &bytes, column->max_repetition, page->repetition_bytes,
                     &parts->repetitions) ||
        !take_levels(page, &bytes, column->max_definition,
                     page->coding.level_bytes - page->repetition_bytes, &parts->definitions))
        return fail_short_page(err);
    /* A page of nulls may have nothing more. */
    if (page->encoding == ENCODING_DICTIONARY && bytes.size)
        parts->runs = (struct rle_reader){.rest = bytes_after(bytes, 1), .width = *bytes.data};
    else if (page->encoding == ENCODING_RLE_BOOLEANS)
        parts->runs = rle_of_levels(bytes_after(bytes, sizeof(uint32_t)), 1);
    else
        parts->plain = bytes;
    return parts->runs.width > 32 ? fail_damaged_file(err, "a page's indices are too wide") : 0;
}
