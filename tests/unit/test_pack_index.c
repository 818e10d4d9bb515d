/* Reads pack indexes, valid and damaged. */
#include "tests/unit/support/harness.h"
#include "tests/unit/support/index_bytes.h"

static const struct pack_entry valid_entries[] = {
    {.offset = 64,
     .checksum = 1,
     .size = 5000,
     .kind = RECORD_TILED_420,
     .orientation = 1,
     .width = 500,
     .height = 375},
    {.offset = 64,
     .checksum = 2,
     .size = 3072,
     .kind = RECORD_RAW_RGB,
     .orientation = 1,
     .width = 32,
     .height = 32},
    {.offset = 64, .checksum = 3, .size = 17, .kind = RECORD_BAD, .orientation = 1},
};

static struct buffer bytes;
static struct pack_index opened;
static struct prong_error err;

static struct pack_header *make_index(const struct pack_entry *entries, int count)
{
    expect_success(index_bytes_make(&bytes, entries, count, &err));
    return (struct pack_header *)bytes.data;
}

static int open_index(size_t size)
{
    return pack_index_open(&opened, "the index", bytes.data, size, &err);
}

TEST(an_index_reads_back)
{
    make_index(valid_entries, COUNT_OF(valid_entries));
    expect_success(open_index(bytes.size));
    assert_true(opened.part_samples == 1 && opened.source_stamp == 77);
    assert_string_equal(opened.source, "/photos");
    assert_string_equal(catalog_name(&opened.catalog, 2), "2.jpg");
    assert_true(memcmp(opened.entries, valid_entries, sizeof valid_entries) == 0);

    opened.part_samples = 2;
    assert_int_equal(pack_index_parts(&opened), 2);
    assert_int_equal(pack_index_part_count(&opened, 0), 2);
    assert_int_equal(pack_index_part_count(&opened, 1), 1);
}

TEST(an_unfinished_index_has_no_entries)
{
    make_index(NULL, 3);
    expect_success(open_index(bytes.size));
    assert_true(opened.entries == NULL && opened.catalog.count == 3);
}

TEST(any_changed_or_missing_byte_is_found)
{
    const char *bad_magic = "the index is damaged: it does not begin as",
               *bad_checksum = "checksum";
    make_index(valid_entries, COUNT_OF(valid_entries));
    for (size_t at = 0; at < bytes.size; at++) {
        expect_error(open_index(at), at < sizeof(struct pack_header) ? bad_magic : bad_checksum);
        bytes.data[at] ^= 1 << at % 8;
        expect_error(open_index(bytes.size), at < strlen(PACK_MAGIC) ? bad_magic : bad_checksum);
        bytes.data[at] ^= 1 << at % 8;
    }
}

/* Sets a member of a valid header, and fixes the checksum. */
#define expect_refused_header(member, value, message)                         \
    do {                                                                      \
        make_index(valid_entries, COUNT_OF(valid_entries))->member = (value); \
        index_bytes_update_checksum(bytes.data, bytes.size);                  \
        expect_error(open_index(bytes.size), message);                        \
    } while (0)

TEST(a_later_version_is_named_and_not_called_damaged)
{
    expect_refused_header(version, PACK_VERSION + 1, "use a newer Prong");
    assert_true(!strstr(err.text, "damaged"));
}

TEST(impossible_headers_are_refused)
{
    const char *impossible = "its header is impossible";
    expect_refused_header(source_bytes, 0, impossible);
    expect_refused_header(source_bytes, 12, impossible);
    expect_refused_header(source_bytes, 1 << 30, impossible);
    expect_refused_header(part_samples, 0, impossible);
    expect_refused_header(part_samples, UINT64_MAX, impossible);
    expect_refused_header(entries, 100, impossible);
    expect_refused_header(entries, (UINT64_C(1) << 59) + 3, impossible);
    expect_refused_header(entries, 2, "the list of samples has an impossible size");
}

TEST(a_shared_entry_needs_format_3_and_an_earlier_record)
{
    assert_int_equal(make_index(valid_entries, 3)->version, PACK_PLAIN_VERSION);
    struct pack_entry entries[] = {valid_entries[0], {.kind = PACK_KIND_SHARED}, valid_entries[1]};
    struct pack_header *header = make_index(entries, 3);
    assert_int_equal(header->version, 3);
    expect_success(open_index(bytes.size));
    assert_true(pack_index_entry(&opened, 1) == &opened.entries[0]);
    header->version = PACK_PLAIN_VERSION;
    index_bytes_update_checksum(bytes.data, bytes.size);
    expect_error(open_index(bytes.size), "entry 1 is impossible");
    for (uint64_t holder = 1; holder <= 3; holder++) {
        entries[2] = (struct pack_entry){.kind = PACK_KIND_SHARED, .offset = holder};
        make_index(entries, 3);
        expect_error(open_index(bytes.size), "entry 2 is impossible");
    }
}

TEST(counts_must_agree)
{
    make_index(NULL, PACK_MAX_PARTS);
    expect_success(open_index(bytes.size));
    make_index(NULL, PACK_MAX_PARTS + 1);
    expect_error(open_index(bytes.size), "its counts disagree");

    /* A catalog of three samples after two entries. */
    struct pack_header *header = make_index(valid_entries, COUNT_OF(valid_entries));
    uint8_t *last = (uint8_t *)(header + 1) + header->source_bytes + 2 * sizeof *valid_entries;
    bytes.size -= sizeof *valid_entries;
    memmove(last, last + sizeof *valid_entries, (size_t)(bytes.data + bytes.size - last));
    header->entries = 2;
    index_bytes_update_checksum(bytes.data, bytes.size);
    expect_error(open_index(bytes.size), "its counts disagree");
}

TEST(impossible_entries_are_refused)
{
    static const struct pack_entry impossible[] = {
        {.size = 100, .kind = RECORD_KIND_COUNT, .width = 10, .height = 10},
        {.offset = UINT64_MAX - 50,
         .size = 100,
         .kind = RECORD_ORIGINAL,
         .width = 10,
         .height = 10},
        {.size = 99, .kind = RECORD_RAW_GREY, .width = 10, .height = 10},
        {.size = 100, .kind = RECORD_RAW_RGB, .width = 10, .height = 10},
        {.size = 0, .kind = RECORD_RAW_GREY, .width = 1 << 16, .height = 1 << 16},
        {.size = 100, .kind = RECORD_TILED_444, .width = 0, .height = 10},
        {.size = 100, .kind = RECORD_TILED_444, .width = 20000, .height = 20000},
        {.size = 100, .kind = RECORD_TILED_444, .orientation = 9, .width = 10, .height = 10},
    };
    for (size_t i = 0; i < COUNT_OF(impossible); i++) {
        make_index((struct pack_entry[]){valid_entries[0], impossible[i]}, 2);
        expect_error(open_index(bytes.size), "entry 1 is impossible");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(an_index_reads_back),
        cmocka_unit_test(an_unfinished_index_has_no_entries),
        cmocka_unit_test(any_changed_or_missing_byte_is_found),
        cmocka_unit_test(a_later_version_is_named_and_not_called_damaged),
        cmocka_unit_test(impossible_headers_are_refused),
        cmocka_unit_test(a_shared_entry_needs_format_3_and_an_earlier_record),
        cmocka_unit_test(counts_must_agree),
        cmocka_unit_test(impossible_entries_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
