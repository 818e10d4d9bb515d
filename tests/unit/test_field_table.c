/* Which type a field gets, and that its values come back. */
#include "io/pack/catalog.h"
#include "tests/unit/support/harness.h"

static struct prong_error err;
static struct buffer block;
static struct catalog catalog;

/* Makes a catalog with one field, whose rows are these cells. */
static int build(enum value_type type, const char *const *cells)
{
    struct catalog_builder builder = {0};
    int result = field_builder_declare(&builder.fields, "x", "X", type, &err);
    for (; result == 0 && *cells; cells++) {
        struct field_value value = {.kind = VALUE_CELL, .text = *cells, .size = strlen(*cells)};
        expect_success(catalog_add_sample(&builder, "name", 0, &err));
        result = field_builder_add(&builder.fields, 0, value, &err);
    }
    buffer_free(&block);
    if (result == 0)
        result = catalog_finish(&builder, &block, &err);
    catalog_builder_free(&builder);
    return result < 0 ? -1 : catalog_open(&catalog, block.data, block.size, &err);
}

#define CELLS(...) ((const char *const[]){__VA_ARGS__, NULL})

static void expect_rows(const char *expected)
{
    char text[512] = "";
    FILE *stream = fmemopen(text, sizeof text - 1, "w");
    expect(stream, "no stream");
    for (int64_t id = 0; id < catalog.count; id++)
        field_table_write_json(stream, &catalog.fields, id);
    fclose(stream);
    assert_string_equal(text, expected);
}

static void expect_pair(const char *a, const char *b, const char *first, const char *second)
{
    char expected[256];
    snprintf(expected, sizeof expected, "{\"x\": %s}{\"x\": %s}", first, second);
    expect_success(build(VALUES_AUTO, CELLS(a, b)));
    expect_rows(expected);
}

TEST(numbers_are_whole_until_one_is_not)
{
    expect_pair("-3", " 9007199254740993 ", "-3", "9007199254740993");
    expect_pair("3", "0.1", "3.0", "0.1");
    expect_pair("3", "", "3.0", "null");
    expect_pair("NA", "-inf", "null", "-1e999");
    expect_pair("True", "false", "1", "0");
}

TEST(text_that_a_number_would_change_stays_text)
{
    expect_pair("007", "8", "\"007\"", "\"8\"");
    expect_pair("1", "+44", "\"1\"", "\"+44\"");
    expect_pair("1", "12345678901234567890", "\"1\"", "\"12345678901234567890\"");
    expect_pair("9007199254740993", "", "\"9007199254740993\"", "\"\"");
    expect_pair("1.50", " a\xff", "\"1.50\"", "\" a\\udcff\"");
    expect_pair("NA", "none", "\"NA\"", "\"none\"");
    expect_pair("0x10", "1-2", "\"0x10\"", "\"1-2\"");
}

TEST(a_stated_type_is_held_to)
{
    expect_success(build(VALUES_TEXT, CELLS("1")));
    expect_rows("{\"x\": \"1\"}");
    expect_success(build(VALUES_INT64, CELLS("007", "2.0")));
    expect_rows("{\"x\": 7}{\"x\": 2}");
    expect_error(build(VALUES_INT64, CELLS("1", "")), "'x' is missing");
    expect_error(build(VALUES_INT64, CELLS("1.5")), "not a whole number");
    expect_error(build(VALUES_FLOAT64, CELLS("tall")), "must hold numbers, and not 'tall'");
}

TEST(lists_have_one_length_and_may_be_missing)
{
    const struct field_value values[] = {{.kind = VALUE_INTEGER, .integer = 1},
                                         {.kind = VALUE_TEXT, .text = "2", .size = 1},
                                         {.kind = VALUE_MISSING}};
    struct catalog_builder builder = {0};
    expect_success(field_builder_declare(&builder.fields, "x", "X", VALUES_AUTO, &err));
    for (size_t count = 0; count <= 2; count += 2) {
        expect_success(catalog_add_sample(&builder, "name", 0, &err));
        expect_success(field_builder_add_list(&builder.fields, 0, values, count, &err));
    }
    expect_error(field_builder_add_list(&builder.fields, 0, values, 3, &err),
                 "has 3 values here and 2 before");
    expect_error(field_builder_add(&builder.fields, 0, values[0], &err), "a list in some samples");
    buffer_free(&block);
    expect_success(catalog_finish(&builder, &block, &err));
    catalog_builder_free(&builder);
    expect_success(catalog_open(&catalog, block.data, block.size, &err));
    expect_rows("{\"x\": [null, null]}{\"x\": [1.0, 2.0]}");
}

TEST(fields_outlast_new_classes)
{
    expect_success(build(VALUES_AUTO, CELLS("a")));
    expect_success(catalog_replace_classes(&block, 0, "cat", 4, &err));
    expect_success(catalog_open(&catalog, block.data, block.size, &err));
    assert_string_equal(catalog_class(&catalog, 0), "cat");
    expect_rows("{\"x\": \"a\"}");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(numbers_are_whole_until_one_is_not),
        cmocka_unit_test(text_that_a_number_would_change_stays_text),
        cmocka_unit_test(a_stated_type_is_held_to),
        cmocka_unit_test(lists_have_one_length_and_may_be_missing),
        cmocka_unit_test(fields_outlast_new_classes),
    };
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    buffer_free(&block);
    return failed;
}
