/* Builds a catalog, and opens it intact and damaged. */
#include "io/pack/catalog.h"
#include "tests/unit/support/harness.h"

/* The words of the block below, up to its text. */
enum {
    COUNT,
    CLASS_COUNT,
    LABELS,
    NAME_OFFSETS = LABELS + 2,
    CLASS_OFFSET = NAME_OFFSETS + 2,
    TEXT
};

static struct buffer make_block(void)
{
    struct prong_error err;
    struct catalog_builder builder = {0};
    struct buffer block = {0};
    expect_success(catalog_add_sample(&builder, "cat/a.jpg", 0, &err));
    expect_success(catalog_add_class(&builder, "cat", &err));
    expect_success(catalog_add_sample(&builder, "b\xFF.png", -1, &err));
    expect_success(catalog_finish(&builder, &block, &err));
    catalog_builder_free(&builder);
    return block;
}

TEST(a_block_gives_back_what_was_added)
{
    struct prong_error err;
    struct catalog catalog;
    struct buffer block = make_block();
    expect_success(catalog_open(&catalog, block.data, block.size, &err));
    assert_true(catalog.count == 2 && catalog.class_count == 1);
    assert_true(catalog.labels[0] == 0 && catalog.labels[1] == -1);
    assert_string_equal(catalog_name(&catalog, 0), "cat/a.jpg");
    assert_string_equal(catalog_name(&catalog, 1), "b\xFF.png");
    assert_string_equal(catalog_class(&catalog, 0), "cat");
    buffer_free(&block);
}

static void expect_refusal(int word, uint64_t value, const char *message)
{
    struct prong_error err;
    struct catalog catalog;
    struct buffer block = make_block();
    ((uint64_t *)block.data)[word] = value;
    expect_error(catalog_open(&catalog, block.data, block.size, &err), message);
    buffer_free(&block);
}

TEST(impossible_counts_are_refused)
{
    expect_refusal(COUNT, 0, "impossible size");
    expect_refusal(COUNT, 4, "impossible size");
    expect_refusal(CLASS_COUNT, 4, "impossible size");
    /* In bytes, these wrap to the true counts. */
    expect_refusal(COUNT, (UINT64_C(1) << 60) + 2, "impossible size");
    expect_refusal(CLASS_COUNT, (UINT64_C(1) << 61) + 1, "impossible size");
}

TEST(names_outside_the_text_are_refused)
{
    uint64_t text_size = sizeof "cat/a.jpg" + sizeof "cat" + sizeof "b\xFF.png";
    expect_refusal(NAME_OFFSETS, text_size, "name 0 lies outside");
    expect_refusal(NAME_OFFSETS + 1, UINT64_MAX, "name 1 lies outside");
    expect_refusal(CLASS_OFFSET, text_size, "name 2 lies outside");
}

TEST(a_block_cut_anywhere_is_refused)
{
    struct prong_error err;
    struct catalog catalog;
    struct buffer block = make_block();
    for (size_t size = 0; size < block.size; size++) {
        bool ends_a_name = size > TEXT * sizeof(uint64_t) && block.data[size - 1] == '\0';
        expect_error(catalog_open(&catalog, block.data, size, &err),
                     ends_a_name ? "lies outside" : "impossible size");
    }
    buffer_free(&block);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_block_gives_back_what_was_added),
        cmocka_unit_test(impossible_counts_are_refused),
        cmocka_unit_test(names_outside_the_text_are_refused),
        cmocka_unit_test(a_block_cut_anywhere_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
