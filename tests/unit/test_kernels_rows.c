/* The kernels that go along a row, of every isa against plain C, at every length up to and past
 * three of the widest vectors. */
#include "src/base/hash.h"
#include "tests/unit/support/compare_isas.h"
#include "tests/unit/support/harness.h"
#include "tests/unit/support/images.h"

enum { MAX_COUNT = 200, WIDEST_VECTOR = 64 };

/* An emulator takes every 17th luma, which still includes 0 and 255. */
#ifdef EMULATED
enum { LUMA_INCREMENT = 17 };
#else
enum { LUMA_INCREMENT = 1 };
#endif

struct row_case {
    struct planes in;
    int count, tables;
    bool vertical;
    size_t value_bytes;
    uint32_t table[RGB_CHANNELS * 256];
};

/* Gives the case new inputs, with room for three bytes to an item and for a sample before. */
static void check_row(struct rng *rng, struct row_case *row, struct kernel_case test)
{
    struct buffer memory = {0};
    struct region inputs = {rng_int(rng, 1, WIDEST_VECTOR), 0, RGB_CHANNELS * row->count + 1, 1};
    struct extent size = {inputs.left + inputs.width, 1};
    row->in = planes_crop(random_image(rng, &memory, size, RGB_CHANNELS), inputs);
    test.arguments = row;
    if (test.defined.width == 0)
        test.defined = (struct region){0, 0, test.size.width, test.size.height};
    snprintf(test.description, sizeof test.description, "a row of %d", row->count);
    expect_isas_agree(rng, &test);
    buffer_free(&memory);
}

static void call_upsample(const struct kernels *kernels, const struct planes *out,
                          const void *arguments)
{
    const struct row_case *row = arguments;
    kernels->upsample_row(out->plane[0], row->in.plane[0], row->in.plane[row->vertical], row->count,
                          row->vertical);
}

TEST(upsample_row_agrees)
{
    struct rng rng = {.state = 1};
    for (int count = 1; count <= MAX_COUNT; count++)
        for (int vertical = 0; vertical < 2; vertical++)
            check_row(&rng, &(struct row_case){.count = count, .vertical = vertical},
                      (struct kernel_case){.call = call_upsample,
                                           .size = {ROUND_UP(2 * count, WIDEST_VECTOR), 1},
                                           .channels = 1,
                                           .defined = {0, 0, 2 * count, 1}});
}

static void call_convert(const struct kernels *kernels, const struct planes *out,
                         const void *arguments)
{
    struct planes image = *out;
    image.width = ((const struct row_case *)arguments)->count;
    kernels->ycc_to_rgb(&image);
}

TEST(ycc_to_rgb_agrees_at_every_width)
{
    struct rng rng = {.state = 2};
    for (int count = 1; count <= MAX_COUNT; count++) {
        int rows = rng_int(&rng, 1, 3);
        check_row(&rng, &(struct row_case){.count = count},
                  (struct kernel_case){.call = call_convert,
                                       .size = {ROUND_UP(count, WIDEST_VECTOR), rows},
                                       .channels = RGB_CHANNELS,
                                       .defined = {0, 0, count, rows}});
    }
}

static void convert_all_chroma(const struct kernels *kernels, const struct planes *image, int luma)
{
    uint8_t ramp[256];
    for (int i = 0; i < 256; i++)
        ramp[i] = (uint8_t)i;
    for (int y = 0; y < 256; y++) {
        memset(pixel_at(image, 0, 0, y), luma, sizeof ramp);
        memcpy(pixel_at(image, 1, 0, y), ramp, sizeof ramp);
        memset(pixel_at(image, 2, 0, y), y, sizeof ramp);
    }
    kernels->ycc_to_rgb(image);
}

TEST(ycc_to_rgb_agrees_on_every_colour)
{
    struct rng rng = {.state = 3};
    struct buffer memory[2] = {{0}};
    struct planes expected = random_image(&rng, &memory[0], (struct extent){256, 256}, 3);
    struct planes actual = random_image(&rng, &memory[1], (struct extent){256, 256}, 3);
    for (int luma = 0; luma < 256; luma += LUMA_INCREMENT) {
        char description[64];
        snprintf(description, sizeof description, "Y %d at (Cb, Cr)", luma);
        for (int isa = 0; isa < kernels_isa_count(); isa++) {
            struct kernels kernels;
            kernels_select(&kernels, isa);
            convert_all_chroma(&kernels, isa ? &actual : &expected, luma);
            if (isa)
                expect_same_image(&actual, &expected, kernels.isa, description);
        }
    }
    buffer_free(&memory[0]);
    buffer_free(&memory[1]);
}

static void call_split(const struct kernels *kernels, const struct planes *out,
                       const void *arguments)
{
    const struct row_case *row = arguments;
    kernels->split_rgb(out->plane[0], out->plane[1], out->plane[2], row->in.plane[0],
                       (size_t)row->count);
    for (int i = 0; i < RGB_CHANNELS * row->count; i++)
        assert_int_equal(out->plane[i % RGB_CHANNELS][i / RGB_CHANNELS], row->in.plane[0][i]);
}

static void call_merge(const struct kernels *kernels, const struct planes *out,
                       const void *arguments)
{
    const struct row_case *row = arguments;
    kernels->merge_rgb(out->plane[0], row->in.plane[0], row->in.plane[1], row->in.plane[2],
                       (size_t)row->count);
    for (int i = 0; i < RGB_CHANNELS * row->count; i++)
        assert_int_equal(out->plane[0][i], row->in.plane[i % RGB_CHANNELS][i / RGB_CHANNELS]);
}

/* All isas share the source of these two kernels, so the calls check the definition as well. */
TEST(split_and_merge_agree)
{
    struct rng rng = {.state = 4};
    for (int count = 1; count <= MAX_COUNT; count++) {
        struct row_case row = {.count = count};
        check_row(
            &rng, &row,
            (struct kernel_case){.call = call_split, .size = {count, 1}, .channels = RGB_CHANNELS});
        check_row(&rng, &row,
                  (struct kernel_case){
                      .call = call_merge, .size = {RGB_CHANNELS * count, 1}, .channels = 1});
    }
}

static void call_fill(const struct kernels *kernels, const struct planes *out,
                      const void *arguments)
{
    const struct row_case *row = arguments;
    kernels->fill(out->plane[0], row->in.plane[0][0], (size_t)row->count);
}

TEST(fill_agrees)
{
    struct rng rng = {.state = 7};
    struct row_case row = {0};
    for (row.count = 1; row.count <= MAX_COUNT; row.count++)
        check_row(&rng, &row,
                  (struct kernel_case){.call = call_fill, .size = {row.count, 1}, .channels = 1});
}

static void call_look_up(const struct kernels *kernels, const struct planes *out,
                         const void *arguments)
{
    const struct row_case *row = arguments;
    kernels->look_up(out->plane[0], row->value_bytes, row->in.plane[0], (size_t)row->count,
                     row->table, row->tables);
    for (size_t i = 0; i < (size_t)row->count; i++) {
        const uint32_t *value = &row->table[i % (size_t)row->tables * 256 + row->in.plane[0][i]];
        assert_true(memcmp(out->plane[0] + i * row->value_bytes, value, row->value_bytes) == 0);
    }
}

TEST(look_up_gives_the_tables_values)
{
    struct rng rng = {.state = 5};
    for (int bytes = 2; bytes <= 4; bytes += 2) {
        struct row_case row = {.value_bytes = (size_t)bytes};
        rng_bytes(&rng, row.table, sizeof row.table);
        for (size_t i = 0; i < COUNT_OF(row.table); i++)
            row.table[i] >>= 32 - 8 * bytes;
        for (row.tables = 1; row.tables <= RGB_CHANNELS; row.tables += 2)
            for (row.count = 1; row.count <= MAX_COUNT; row.count++)
                check_row(&rng, &row,
                          (struct kernel_case){.call = call_look_up,
                                               .size = {bytes * row.count, 1},
                                               .channels = 1,
                                               .alignment = bytes});
    }
}

/* XXH3 changes method at 16, 128 and 240 bytes, and scrambles after each 1,024. */
TEST(every_isa_hashes_as_xxh3)
{
    struct rng rng = {.state = 6};
    uint8_t bytes[2200 + WIDEST_VECTOR];
    rng_bytes(&rng, bytes, sizeof bytes);
    for (int isa = 0; isa < kernels_isa_count(); isa++) {
        struct kernels kernels;
        kernels_select(&kernels, isa);
        assert_true(kernels.hash(bytes, 0) == 0x2D06800538D394C2);
        for (size_t size = 1; size <= sizeof bytes - WIDEST_VECTOR; size++) {
            const uint8_t *from = bytes + size % WIDEST_VECTOR;
            expect(kernels.hash(from, size) == hash_bytes(from, size), "%s: %zu bytes", kernels.isa,
                   size);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(upsample_row_agrees),
        cmocka_unit_test(ycc_to_rgb_agrees_at_every_width),
        cmocka_unit_test(ycc_to_rgb_agrees_on_every_colour),
        cmocka_unit_test(split_and_merge_agree),
        cmocka_unit_test(fill_agrees),
        cmocka_unit_test(look_up_gives_the_tables_values),
        cmocka_unit_test(every_isa_hashes_as_xxh3),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
