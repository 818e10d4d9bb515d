/* The tile decoders of every isa against plain C. Any bits are a valid stream. */
#include "tests/unit/support/compare_isas.h"
#include "tests/unit/support/harness.h"

enum { MAX_TILES = 4, WORD_ROW_BYTES = TILE_LANES * sizeof(uint32_t) };

struct tile_case {
    struct tile tiles[MAX_TILES];
    uint16_t quant[BLOCK_COEFFICIENTS];
    int count;
};

static void set_width(struct tile *tile, int index, int width)
{
    int shift = index % 2 * 4;
    tile->widths[index / 2] =
        (uint8_t)((tile->widths[index / 2] & ~(15 << shift)) | width << shift);
}

/* Whether a stored coefficient lies in the first `frequencies` rows and columns. */
static bool is_among(int index, int frequencies)
{
    int at = tile_coefficient(index);
    return at / BLOCK_SIDE < frequencies && at % BLOCK_SIDE < frequencies;
}

static void randomize_widths(struct rng *rng, struct tile *tile, int frequencies, int min, int max)
{
    for (int i = 0; i < BLOCK_COEFFICIENTS; i++)
        set_width(tile, i, is_among(i, frequencies) ? rng_int_or_edge(rng, min, max) : 0);
}

static void randomize_quant(struct rng *rng, struct tile_case *input, int max)
{
    for (int i = 0; i < BLOCK_COEFFICIENTS; i++)
        input->quant[i] = (uint16_t)rng_int_or_edge(rng, 1, max);
}

static void call_decode(const struct kernels *kernels, const struct planes *out, const void *run)
{
    kernels->decode_tiles(out->plane[0], out->stride, run);
}

/* Gives the run all rows or some, and completes the case. */
static void check_rows(struct rng *rng, struct tile_run *run, struct kernel_case test,
                       const char *name, int number)
{
    bool whole = rng_int(rng, 0, 1);
    run->first_row = whole ? 0 : rng_int(rng, 0, TILE_SIDE - 1);
    run->end_row = whole ? TILE_SIDE : rng_int(rng, run->first_row + 1, TILE_SIDE);
    test.size = (struct extent){run->count * TILE_SIDE, TILE_SIDE};
    test.channels = 1;
    test.defined =
        (struct region){0, run->first_row, test.size.width, run->end_row - run->first_row};
    snprintf(test.description, sizeof test.description, "%s %d, rows %d to %d", name, number,
             run->first_row, run->end_row);
    expect_isas_agree(rng, &test);
}

static void check_tiles(struct rng *rng, struct tile_case *input, const char *name, int number)
{
    uint32_t bit = (uint32_t)rng_int_or_edge(rng, 0, 95);
    for (int t = 0; t < input->count; t++) {
        input->tiles[t].first_bit = bit;
        for (int i = 0; i < BLOCK_COEFFICIENTS; i++)
            bit += (uint32_t)tile_width(&input->tiles[t], i);
    }
    /* No more than tile.h promises, so that the address sanitizer checks the promise. */
    size_t size = TILE_BYTES_BEFORE +
                  input->tiles[input->count - 1].first_bit / 32 * WORD_ROW_BYTES + TILE_BYTES_AFTER;
    uint8_t *stream = aligned_alloc(WORD_ROW_BYTES, size);
    expect(stream, "out of memory");
    rng_pixels(rng, stream, size);

    struct tile_run run = {.tiles = input->tiles,
                           .count = input->count,
                           .words = (uint32_t *)(stream + TILE_BYTES_BEFORE),
                           .quant = input->quant};
    check_rows(rng, &run, (struct kernel_case){.call = call_decode, .arguments = &run}, name,
               number);
    free(stream);
}

/* Alone, a coefficient is not hidden by clamping, and decides whether its tile counts as smooth. */
TEST(each_coefficient_alone_at_each_width)
{
    struct rng rng = {.state = 1};
    for (int i = 0; i < BLOCK_COEFFICIENTS; i++)
        for (int width = 0; width <= TILE_MAX_WIDTH; width++) {
            struct tile_case input = {.count = 1};
            set_width(&input.tiles[0], i, width);
            randomize_quant(&rng, &input, MAX(1024 >> width, 1));
            check_tiles(&rng, &input, "coefficient * 100 + width", i * 100 + width);
        }
}

TEST(each_pair_of_neighbouring_widths)
{
    struct rng rng = {.state = 2};
    for (int first = 0; first <= TILE_MAX_WIDTH; first++)
        for (int second = 0; second <= TILE_MAX_WIDTH; second++) {
            struct tile_case input = {.count = MAX_TILES};
            for (int t = 0; t < input.count; t++) {
                int i = rng_int(&rng, 0, BLOCK_COEFFICIENTS - 2);
                set_width(&input.tiles[t], i, first);
                set_width(&input.tiles[t], i + 1, second);
            }
            randomize_quant(&rng, &input, 1);
            check_tiles(&rng, &input, "widths", first * 100 + second);
        }
}

static void check_random_tiles(int min_width, int max_width, int max_quant)
{
    struct rng rng = {.state = 3};
    for (int trial = 0; trial < 400; trial++) {
        struct tile_case input = {.count = rng_int(&rng, 1, MAX_TILES)};
        for (int t = 0; t < input.count; t++)
            randomize_widths(&rng, &input.tiles[t], rng_int_or_edge(&rng, 1, BLOCK_SIDE), min_width,
                             max_width);
        randomize_quant(&rng, &input, max_quant);
        check_tiles(&rng, &input, "trial", trial);
    }
}

TEST(tiles_like_those_of_photographs)
{
    check_random_tiles(0, 5, 8);
}

TEST(tiles_whose_products_and_sums_wrap)
{
    check_random_tiles(0, TILE_MAX_WIDTH, UINT16_MAX);
}

TEST(the_longest_tiles)
{
    check_random_tiles(TILE_MAX_WIDTH, TILE_MAX_WIDTH, 4);
}

struct unpacked_run {
    struct unpacked_tile *tiles;
    struct tile_run run;
};

static void call_transform(const struct kernels *kernels, const struct planes *out,
                           const void *arguments)
{
    const struct unpacked_run *unpacked = arguments;
    kernels->transform_tiles(out->plane[0], out->stride, unpacked->tiles, &unpacked->run);
}

/* Odd trials take any 16 bits, and wrap. Even ones mostly stay within the range of a pixel. */
TEST(unpacked_tiles)
{
    struct rng rng = {.state = 4};
    for (int trial = 0; trial < 400; trial++) {
        struct tile_case input = {.count = rng_int(&rng, 1, MAX_TILES)};
        size_t size = (size_t)input.count * sizeof(struct unpacked_tile);
        int16_t *values = aligned_alloc(WORD_ROW_BYTES, size);
        expect(values, "out of memory");
        int limit = trial % 2 ? -INT16_MIN : 16, frequencies = rng_int_or_edge(&rng, 4, BLOCK_SIDE);
        for (size_t v = 0; v < size / sizeof *values; v++) {
            int index = (int)(v / 2 / TILE_LANES % TILE_PAIRS * 2 + v % 2);
            values[v] = is_among(index, frequencies) ? rng_int_or_edge(&rng, -limit, limit - 1) : 0;
        }
        randomize_quant(&rng, &input, trial % 4 == 3 ? UINT16_MAX : 8);
        struct unpacked_run unpacked = {.tiles = (struct unpacked_tile *)values,
                                        .run = {.count = input.count, .quant = input.quant}};
        check_rows(&rng, &unpacked.run,
                   (struct kernel_case){.call = call_transform, .arguments = &unpacked}, "trial",
                   trial);
        free(values);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_coefficient_alone_at_each_width),
        cmocka_unit_test(each_pair_of_neighbouring_widths),
        cmocka_unit_test(tiles_like_those_of_photographs),
        cmocka_unit_test(tiles_whose_products_and_sums_wrap),
        cmocka_unit_test(the_longest_tiles),
        cmocka_unit_test(unpacked_tiles),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
