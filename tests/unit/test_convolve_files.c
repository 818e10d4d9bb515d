/* Reading weights: the .npy format, the files that come with a job, and what is refused. */
#include "src/base/files.h"
#include "src/recipe/convolution_settings.h"
#include "src/recipe/npy.h"
#include "tests/unit/support/harness.h"
#include "tests/unit/support/npy_bytes.h"

#include <math.h>
#include <unistd.h>

#define HEADER(type, shape) "{'descr': '" type "', 'fortran_order': False, 'shape': " shape ", }\n"

static int parse(int version, const char *header, const void *values, size_t value_bytes,
                 struct npy_array *array, struct prong_error *err)
{
    struct buffer file = {0};
    npy_append(&file, version, header, values, value_bytes);
    int result = npy_parse(file.data, file.size, array, err);
    buffer_free(&file);
    return result;
}

TEST(every_type_is_read_in_either_byte_order)
{
    static const struct {
        const char *type, *big_endian;
        float value;
    } cases[] = {{"f2", "\xC1\x00", -2.5F},
                 {"f2", "\x00\x01", 0x1p-24F},
                 {"f4", "\x3F\xC0\x00\x00", 1.5F},
                 {"f8", "\x3F\xB9\x99\x99\x99\x99\x99\x9A", 0.1F},
                 {"i1", "\x80", -128},
                 {"i2", "\xFF\x00", -256},
                 {"i4", "\xFF\xFF\xFF\xFE", -2},
                 {"i8", "\x80\0\0\0\0\0\0\0", -0x1p63F},
                 {"u1", "\x80", 128},
                 {"u2", "\xFF\x00", 65280},
                 {"u4", "\x80\0\0\0", 0x1p31F},
                 {"u8", "\x80\0\0\0\0\0\0\0", 0x1p63F},
                 {"b1", "\x01", 1}};
    for (int i = 0; i < 2 * (int)COUNT_OF(cases); i++) {
        struct prong_error err;
        struct npy_array array;
        char header[96], bytes[8];
        int size = MIN(cases[i / 2].type[1] - '0', (int)sizeof bytes);
        for (int b = 0; b < size; b++)
            bytes[b] = cases[i / 2].big_endian[i % 2 ? b : size - 1 - b];
        snprintf(header, sizeof header, HEADER("%c%s", "(1,)"), "<>"[i % 2], cases[i / 2].type);
        expect_success(parse(1 + i % 3, header, bytes, (size_t)size, &array, &err));
        expect(array.count == 1 && array.values[0] == cases[i / 2].value, "%s gave %g", header,
               array.values[0]);
        free(array.values);
    }
}

TEST(fortran_order_is_undone)
{
    static const uint8_t stored[] = {0, 6, 2, 8, 4, 10, 1, 7, 3, 9, 5, 11};
    struct prong_error err;
    struct npy_array array;
    expect_success(parse(1, "{\"shape\":(2L,3L,2L),\"fortran_order\":True,\"descr\":\"|u1\"}",
                         stored, sizeof stored, &array, &err));
    for (int i = 0; i < 12; i++)
        assert_true(array.values[i] == (float)i);
    free(array.values);
}

TEST(bad_files_are_refused_with_the_reason)
{
    struct prong_error err;
    struct npy_array array;
    const uint8_t *zip = (const uint8_t *)"PK\3\4......";
    expect_error(npy_parse(zip, 10, &array, &err), "zip archive");
    expect_error(npy_parse(zip + 2, 8, &array, &err), "not a .npy file");
    expect_error(parse(4, HEADER("<f4", "(1,)"), NULL, 4, &array, &err), "version 4");
    expect_error(parse(1, HEADER("|O", "(1,)"), NULL, 4, &array, &err), "type '|O'");
    expect_error(parse(1, HEADER("<c8", "(1,)"), NULL, 8, &array, &err), "type '<c8'");
    expect_error(parse(1, HEADER("<f4", "(2, 0)"), NULL, 0, &array, &err), "shape is [2, 0]");
    expect_error(parse(1, HEADER("<f4", "(2,)"), NULL, 7, &array, &err), "too few");
    expect_error(parse(1, HEADER("<f4", "(2,)"), NULL, 9, &array, &err), "too many");
    expect_error(parse(1, HEADER("<f4", "(4611686018427387905,)"), NULL, 4, &array, &err),
                 "too few");
    expect_error(parse(1, HEADER("<f4", "(-1,)"), NULL, 4, &array, &err), "its header");
    expect_error(parse(1, "{'descr': [('a', '<f4')]}", NULL, 4, &array, &err), "its header");
    expect_error(parse(1, "{'descr': '<f4', 'shape': (1,)}", NULL, 4, &array, &err), "its header");
    expect_error(parse(1, HEADER("<f4", "(2,)"), (float[]){1, NAN}, 8, &array, &err), "1 is nan");
    expect_error(parse(1, HEADER("<f8", "(1,)"), &(double){1e39}, 8, &array, &err), "is 1e+39");
    expect_error(parse(1, HEADER("<f2", "(1,)"), "\x00\xFC", 2, &array, &err), "is -inf");

    struct buffer file = {0};
    npy_append(&file, 2, HEADER("<f4", "(2,)"), NULL, 8);
    for (size_t size = 0; size < file.size; size++)
        expect_error(npy_parse(file.data, size, &array, &err), size < 8               ? "not a .npy"
                                                               : size < file.size - 8 ? "cut short"
                                                                                      : "too few");
    buffer_free(&file);
}

static char home[] = "/tmp/prong-test-XXXXXX";

/* Reads "~/NAME" into `files`, and leaves no file. */
static void attach(struct attachments *files, const char *name, const char *header, float value,
                   size_t count)
{
    struct prong_error err;
    struct buffer file = {0};
    struct attachment got;
    char path[PATH_MAX];
    npy_append(&file, 1, header, NULL, 0);
    for (size_t i = 0; i < count; i++)
        expect_success(buffer_append(&file, &value, sizeof value, &err));
    expect_success(path_format(path, &err, "%s/%s", home, name + 2));
    expect_success(file_save(path, file.data, file.size, &err));
    expect_success(attachments_get(files, name, &got, &err));
    assert_true(got.size == file.size && memcmp(got.bytes, file.data, got.size) == 0);
    assert_int_equal(unlink(path), 0);
    buffer_free(&file);
}

static struct attachments some_files(void)
{
    struct attachments files = {0};
    attach(&files, "~/w", HEADER("<f4", "(2, 3, 2, 3)"), 0.5F, 36);
    attach(&files, "~/same", HEADER("<f4", "(2,3,2,3)"), 0.5F, 36);
    attach(&files, "~/large", HEADER("<f4", "(2, 3, 2, 3)"), 1e5F, 36);
    attach(&files, "~/thin", HEADER("<f4", "(2, 1, 1, 1)"), 1, 2);
    attach(&files, "~/b", HEADER("<f4", "(2,)"), -1, 2);
    return files;
}

TEST(closed_attachments_open_no_file_and_survive_truncation)
{
    struct prong_error err;
    struct attachment got;
    struct attachments files = some_files();
    expect_error(attachments_get(&files, "~/absent", &got, &err), "/absent: No such file");
    files.is_closed = true;
    expect_success(attachments_get(&files, "~/b", &got, &err));
    expect_error(attachments_get(&files, "/dev/null", &got, &err), "did not come with the job");
    while (files.bundle.size-- > 0)
        expect_error(attachments_get(&files, "~/b", &got, &err), "did not come with the job");
    attachments_free(&files);
}

/* Loads a convolution, and gives its shape, range and hash without its arrays. */
static int load(struct convolution_settings settings, double largest_input,
                struct convolution *metadata, struct prong_error *err)
{
    struct attachments files = some_files();
    settings.stride = settings.stride.count ? settings.stride : convolution_defaults.stride;
    settings.dilation = settings.dilation.count ? settings.dilation : convolution_defaults.dilation;
    settings.groups = MAX(settings.groups, 1);
    struct convolution *made = convolution_load(&settings, &files, 3, largest_input, err);
    int result = made ? 0 : -1;
    if (made)
        *metadata = (struct convolution){
            .shape = made->shape, .largest_output = made->largest_output, .hash = made->hash};
    convolution_free(made);
    attachments_free(&files);
    return result;
}

#define LOAD(largest_input, ...) \
    load((struct convolution_settings){__VA_ARGS__}, largest_input, &metadata, &err)
#define WORD(word) (&(struct node){.kind = NODE_SCALAR, .text = (char[]){word}, .origin = "job"})

TEST(sizes_are_those_of_torch)
{
    struct prong_error err;
    struct convolution metadata;
    struct extent size = {9, 7};
    expect_success(LOAD(2, .weights = "~/w", .bias = "~/b", .padding = WORD("same"),
                        .dilation = {.count = 2, .value = {3, 2}}));
    assert_true(metadata.shape.y.before == 1 && metadata.shape.y.after == 2 &&
                metadata.shape.x.before == 2);
    assert_true(metadata.largest_output >= 19 && metadata.largest_output < 19.2);
    expect_success(convolution_resize(&metadata, &size, &err));
    assert_true(size.width == 9 && size.height == 7);
    expect_success(LOAD(1, .weights = "~/w", .stride = {.count = 2, .value = {1, 4}},
                        .padding = WORD("valid")));
    expect_success(convolution_resize(&metadata, &size, &err));
    assert_true(size.width == 2 && size.height == 6);
    expect_error(convolution_resize(&metadata, &size, &err),
                 "[2, 3], and the padded image is only [6, 2]");
    expect_error(convolution_resize(&metadata, &(struct extent){16384, 16384}, &err),
                 "2^28 values");
}

TEST(the_hash_follows_the_values_and_not_the_file)
{
    struct prong_error err;
    struct convolution metadata;
    const struct convolution_settings differing[] = {
        {.weights = "~/w"},
        {.weights = "~/large"},
        {.weights = "~/w", .bias = "~/b"},
        {.weights = "~/w", .stride = {.count = 1, .value = {2}}},
        {.weights = "~/w", .precision = PRECISION_BF16},
        {.weights = "~/w", .precision = PRECISION_INT8},
        {.weights = "~/large", .precision = PRECISION_INT8},
        {.weights = "~/w", .precision = PRECISION_INT8, .input_range = 0.5}};
    uint64_t hashes[COUNT_OF(differing)];
    for (size_t i = 0; i < COUNT_OF(differing); i++) {
        expect_success(load(differing[i], 1, &metadata, &err));
        hashes[i] = metadata.hash;
        for (size_t j = 0; j < i; j++)
            assert_true(hashes[j] != hashes[i]);
    }
    expect_success(LOAD(1, .weights = "~/same"));
    assert_true(metadata.hash == hashes[0]);
}

TEST(impossible_convolutions_are_refused)
{
    struct prong_error err;
    struct convolution metadata;
    expect_error(LOAD(1, .weights = "~/b"), "~/b has the shape [2]; with 3 input channels");
    expect_error(LOAD(1, .weights = "~/thin"), "must be [output channels, 3, height, width]");
    expect_error(LOAD(1, .weights = "~/thin", .groups = 2), "divide the input's 3 channels");
    expect_error(LOAD(1, .weights = "~/thin", .groups = 3), "divide the 2 output channels");
    expect_error(LOAD(1, .weights = "~/w", .bias = "~/thin"), "it must be [2]");
    expect_error(LOAD(1, .weights = "~/w", .padding = WORD("full")), "padding must be same, valid");
    expect_error(
        LOAD(1, .weights = "~/w", .padding = WORD("same"), .stride = {.count = 1, .value = {2}}),
        "a stride of 1");
    expect_error(LOAD(1, .weights = "~/w", .input_range = 1), "is for precision int8");
    expect_error(LOAD(1, .weights = "~/large", .precision = PRECISION_FP16), "a weight is 100000");
    expect_error(LOAD(1e5, .weights = "~/w", .precision = PRECISION_FP16),
                 "an input can be 100000");
    expect_error(LOAD(1e33, .weights = "~/large"), "overflows float32");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_type_is_read_in_either_byte_order),
        cmocka_unit_test(fortran_order_is_undone),
        cmocka_unit_test(bad_files_are_refused_with_the_reason),
        cmocka_unit_test(closed_attachments_open_no_file_and_survive_truncation),
        cmocka_unit_test(sizes_are_those_of_torch),
        cmocka_unit_test(the_hash_follows_the_values_and_not_the_file),
        cmocka_unit_test(impossible_convolutions_are_refused),
    };
    if (!mkdtemp(home) || setenv("HOME", home, 1) < 0)
        return EXIT_FAILURE;
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    rmdir(home);
    return failures;
}
