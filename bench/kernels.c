/* Times each CPU kernel with each instruction set (isa) on one training sample: a 300 x 280 crop
 * resized to 224. The isas take turns in short rounds, so that a busy machine slows all alike.
 *
 * usage: bench_kernels [ROUNDS] */
#include "src/base/clock.h"
#include "src/render/taps.h"
#include "tests/unit/support/rng.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    WIDTH = 300,
    HEIGHT = 280,
    SIDE = 224,
    SAMPLE_PIXELS = SIDE * SIDE,
    TILES_ACROSS = DIVIDE_UP(WIDTH, TILE_SIDE),
    TILES_DOWN = DIVIDE_UP(HEIGHT, TILE_SIDE),
    RECORD_BYTES = 64 << 10,
    MAX_ISAS = 8,
    MAX_ROUNDS = 1001,
};

/* Each timing of a kernel lasts at least this long. */
static const double min_timing_seconds = 0.002;

struct workload {
    struct pass pass;
    struct tap_table across, down;
    struct tile tiles[RGB_CHANNELS][TILES_ACROSS];
    _Alignas(BUFFER_ALIGNMENT) struct unpacked_tile unpacked[TILES_ACROSS];
    uint16_t quant[BLOCK_COEFFICIENTS];
    /* As in the renderer, what comes before the resize passes through one strip. */
    struct planes strip, intermediate, sample, record, stored;
    uint32_t table[RGB_CHANNELS * 256];
    struct buffer across_memory, down_memory, scratch, pixels[5];
};

static struct prong_error err;
static struct rng rng;

static void require(bool success)
{
    if (success)
        return;
    fprintf(stderr, "bench_kernels: %s\n", err.text);
    exit(EXIT_FAILURE);
}

static struct planes strip_at(const struct workload *work, int top)
{
    return planes_crop(work->strip, (struct region){0, 0, WIDTH, MIN(TILE_SIDE, HEIGHT - top)});
}

static void run_hash(const struct kernels *kernels, struct workload *work)
{
    kernels->hash(work->record.plane[0], RECORD_BYTES);
    kernels->hash(work->sample.plane[0], (size_t)RGB_CHANNELS * SAMPLE_PIXELS);
}

static void run_decode_tiles(const struct kernels *kernels, struct workload *work)
{
    const uint32_t *words = (const uint32_t *)(work->record.plane[0] + TILE_BYTES_BEFORE);
    for (int row = 0; row < TILES_DOWN; row++)
        for (int c = 0; c < RGB_CHANNELS; c++) {
            struct tile_run run = {.tiles = work->tiles[c],
                                   .count = TILES_ACROSS,
                                   .words = words,
                                   .quant = work->quant,
                                   .end_row = TILE_SIDE};
            kernels->decode_tiles(work->strip.plane[c], work->strip.stride, &run);
        }
}

static void run_transform_tiles(const struct kernels *kernels, struct workload *work)
{
    struct tile_run run = {.count = TILES_ACROSS, .quant = work->quant, .end_row = TILE_SIDE};
    for (int row = 0; row < TILES_DOWN; row++)
        for (int c = 0; c < RGB_CHANNELS; c++)
            kernels->transform_tiles(work->strip.plane[c], work->strip.stride, work->unpacked,
                                     &run);
}

static void run_upsample_row(const struct kernels *kernels, struct workload *work)
{
    const struct planes *strip = &work->strip;
    for (int y = 0; y < HEIGHT; y++)
        for (int c = 1; c < RGB_CHANNELS; c++) {
            const uint8_t *near = strip->plane[0] + (1 + y / 2 % 16) * strip->stride;
            kernels->upsample_row(strip->plane[c] + y % TILE_SIDE * strip->stride, near,
                                  near + strip->stride, WIDTH / 2, true);
        }
}

static void run_ycc_to_rgb(const struct kernels *kernels, struct workload *work)
{
    for (int top = 0; top < HEIGHT; top += TILE_SIDE) {
        struct planes strip = strip_at(work, top);
        kernels->ycc_to_rgb(&strip);
    }
}

static void run_split_rgb(const struct kernels *kernels, struct workload *work)
{
    const struct planes *strip = &work->strip;
    for (int y = 0; y < HEIGHT; y++) {
        ptrdiff_t row = y % TILE_SIDE * strip->stride;
        kernels->split_rgb(strip->plane[0] + row, strip->plane[1] + row, strip->plane[2] + row,
                           work->record.plane[0] + RGB_CHANNELS * row, WIDTH);
    }
}

static void run_fill_taps(const struct kernels *kernels, struct workload *work)
{
    struct tap_table table;
    require(taps_build(&table, &work->scratch, kernels, &work->pass, &work->pass.x, &err) == 0 &&
            taps_build(&table, &work->scratch, kernels, &work->pass, &work->pass.y, &err) == 0);
}

static void run_resize_across(const struct kernels *kernels, struct workload *work)
{
    for (int top = 0; top < HEIGHT; top += TILE_SIDE) {
        struct planes in = strip_at(work, top);
        struct planes out =
            planes_crop(work->intermediate, (struct region){0, top, SIDE, in.height});
        kernels->resize_across(&out, &in, &work->across);
    }
}

static void run_resize_down(const struct kernels *kernels, struct workload *work)
{
    kernels->resize_down(&work->sample, &work->intermediate, &work->down);
}

static void run_merge_rgb(const struct kernels *kernels, struct workload *work)
{
    kernels->merge_rgb(work->stored.plane[0], work->sample.plane[0], work->sample.plane[1],
                       work->sample.plane[2], SAMPLE_PIXELS);
}

static void run_look_up(const struct kernels *kernels, struct workload *work)
{
    for (ptrdiff_t c = 0; c < RGB_CHANNELS; c++)
        kernels->look_up(work->stored.plane[c], sizeof(float), work->sample.plane[c], SAMPLE_PIXELS,
                         work->table + c * 256, 1);
}

static const struct timed_kernel {
    const char *name;
    void (*run)(const struct kernels *kernels, struct workload *work);
} timed_kernels[] = {
    {"decode_tiles (4:4:4)", run_decode_tiles},
    {"transform_tiles", run_transform_tiles},
    {"upsample_row (4:2:0)", run_upsample_row},
    {"ycc_to_rgb", run_ycc_to_rgb},
    {"split_rgb", run_split_rgb},
    {"fill_taps", run_fill_taps},
    {"resize_across", run_resize_across},
    {"resize_down", run_resize_down},
    {"merge_rgb", run_merge_rgb},
    {"look_up (float32)", run_look_up},
    {"hash (tiles, sample)", run_hash},
};

/* Widths fall with frequency. Every other tile of chroma holds only low frequencies. */
static void make_tiles(struct tile *tiles, bool chroma)
{
    uint32_t bit = 0;
    for (int t = 0; t < TILES_ACROSS; t++) {
        int top_width = !chroma ? 10 : t % 2 ? 7 : 4;
        tiles[t].first_bit = bit;
        for (int i = 0; i < BLOCK_COEFFICIENTS; i++) {
            int at = tile_coefficient(i);
            int width = MAX(top_width - at / BLOCK_SIDE - at % BLOCK_SIDE, 0);
            tiles[t].widths[i / 2] |= (uint8_t)(width << (i % 2 * 4));
            bit += (uint32_t)width;
        }
    }
}

static struct planes make_noise(struct buffer *memory, int width, int height)
{
    struct planes image;
    require(planes_allocate(&image, memory, (struct extent){width, height}, RGB_CHANNELS, &err) ==
            0);
    rng_bytes(&rng, memory->data, memory->capacity + BUFFER_SLACK);
    return image;
}

/* Each isa prepares its own. */
static void make_tables(struct workload *work, const struct kernels *kernels)
{
    const struct pass *pass = &work->pass;
    require(taps_build(&work->across, &work->across_memory, kernels, pass, &pass->x, &err) == 0 &&
            taps_build(&work->down, &work->down_memory, kernels, pass, &pass->y, &err) == 0);
}

static void make_workload(struct workload *work, const struct kernels *kernels)
{
    struct pass *pass = &work->pass;
    *pass = (struct pass){.x = {.source_length = WIDTH,
                                .scaled_length = SIDE,
                                .keep_end = SIDE,
                                .direction = 1,
                                .length = SIDE},
                          .y = {.source_length = HEIGHT,
                                .scaled_length = SIDE,
                                .keep_end = SIDE,
                                .direction = 1,
                                .length = SIDE},
                          .filter = FILTER_BILINEAR};
    make_tables(work, kernels);
    for (int c = 0; c < RGB_CHANNELS; c++)
        make_tiles(work->tiles[c], c > 0);
    for (int i = 0; i < BLOCK_COEFFICIENTS; i++)
        work->quant[i] = 2;
    rng_bytes(&rng, work->unpacked, sizeof work->unpacked);
    work->strip = make_noise(&work->pixels[0], TILES_ACROSS * TILE_SIDE, TILE_SIDE);
    work->intermediate = make_noise(&work->pixels[1], SIDE, HEIGHT + work->down.taps);
    work->intermediate.height = HEIGHT;
    work->record = make_noise(&work->pixels[2], RECORD_BYTES, 1);
    work->stored = make_noise(&work->pixels[3], SAMPLE_PIXELS * (int)sizeof(float), 1);
    /* A sample has no gaps between its rows. */
    work->sample = make_noise(&work->pixels[4], SAMPLE_PIXELS, 1);
    work->sample.stride = work->sample.width = work->sample.height = SIDE;
}

/* Seconds for one sample. The first run warms the caches and the vector units. */
static double time_kernel(const struct timed_kernel *timed, const struct kernels *kernels,
                          struct workload *work)
{
    make_tables(work, kernels);
    timed->run(kernels, work);
    double start = clock_now(), elapsed;
    int runs = 0;
    do {
        timed->run(kernels, work);
        runs++;
        elapsed = clock_now() - start;
    } while (elapsed < min_timing_seconds);
    return elapsed / runs;
}

static int compare_seconds(const void *a, const void *b)
{
    double left = *(const double *)a, right = *(const double *)b;
    return (left > right) - (left < right);
}

int main(int argc, char **argv)
{
    char *end = "";
    long rounds = argc > 1 ? strtol(argv[1], &end, 10) : 51;
    if (argc > 2 || *end || rounds < 1 || rounds > MAX_ROUNDS) {
        fprintf(stderr, "usage: bench_kernels [ROUNDS], with 1 to %d rounds\n", MAX_ROUNDS);
        return EXIT_FAILURE;
    }
    static struct workload work;
    static struct kernels kernels[MAX_ISAS];
    static double seconds[MAX_ISAS][MAX_ROUNDS];
    int isa_count = MIN(kernels_isa_count(), MAX_ISAS);
    printf("Microseconds for a %d x %d crop resized to %d, bilinear: medians of %ld rounds\n\n",
           WIDTH, HEIGHT, SIDE, rounds);
    printf("| %-20s |", "kernel");
    for (int isa = 0; isa < isa_count; isa++) {
        kernels_select(&kernels[isa], isa);
        printf(" %9s |", kernels[isa].isa);
    }
    printf("\n|----------------------|");
    for (int isa = 0; isa < isa_count; isa++)
        printf("----------:|");
    make_workload(&work, &kernels[0]);

    for (const struct timed_kernel *timed = timed_kernels;
         timed < timed_kernels + COUNT_OF(timed_kernels); timed++) {
        for (int round = 0; round < rounds; round++)
            for (int isa = 0; isa < isa_count; isa++)
                seconds[isa][round] = time_kernel(timed, &kernels[isa], &work);
        printf("\n| %-20s |", timed->name);
        for (int isa = 0; isa < isa_count; isa++) {
            qsort(seconds[isa], (size_t)rounds, sizeof(double), compare_seconds);
            printf(" %9.1f |", seconds[isa][rounds / 2] * 1e6);
        }
    }
    printf("\n");
    return EXIT_SUCCESS;
}
