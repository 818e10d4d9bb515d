/* The CPU kernels, as a table that is filled with plain C and then with what each instruction set
 * (isa) does faster. Every isa gives the same bytes.
 *
 * Inputs live in a `struct buffer`: kernels may read, and ignore, its slack. */
#ifndef PRONG_PIXEL_KERNELS_H
#define PRONG_PIXEL_KERNELS_H

#include "src/base/image.h"
#include "src/pixel/stage.h"
#include "src/pixel/tile.h"

enum {
    /* Tables are padded to whole groups of outputs, and with zero weights to whole runs of taps. */
    TAP_GROUP = 32,
    TAP_RUN = 4,
    PREPARED_BYTES_PER_OUTPUT = 24,
};

/* Output i is the sum over t of input[start[i] + t] * weights[t * stride + i]. */
struct tap_table {
    int outputs, stride, taps;
    int32_t *start;
    int32_t *weights;
    const void *prepared; /* by `prepare_taps`, or NULL */
};

/* A row of tiles to decode, side by side, into TILE_SIDE rows of pixels. */
struct tile_run {
    const struct tile *tiles;
    int count;
    const uint32_t *words;  /* word w of lane l is words[w * TILE_LANES + l] */
    const uint16_t *quant;  /* the quantisation table, in the order of tile_coefficient */
    int first_row, end_row; /* other rows may be left unwritten */
    /* Bytes that are needed next, and may be fetched into cache meanwhile. */
    const uint8_t *upcoming;
    int upcoming_bytes;
};

struct kernels;

/* The arguments of the kernel of any stage but a pass or a permutation. Rows have no gaps, `out`
 * has room for three planes, and `in` has all the channels that the stage needs. A stage of
 * CLASS_MIX is never given a grey image. */
struct stage_work {
    const struct kernels *kernels;
    const struct stage *stage;
    struct planes in, out;
    /* Aligned, and of `stage_scratch_bytes`. A branch gets it as the branch before left it. */
    uint8_t *scratch;
};

size_t stage_scratch_bytes(const struct stage *stage, struct extent in);

struct kernels {
    const char *isa; /* the instruction set, as PRONG_SIMD names it */

    /* Replaces each scaled position in `table->start` by the start of its window, and fills the
     * weights and `taps`. The weights have room for 2 * support + 1 taps, in whole runs. */
    void (*fill_taps)(struct tap_table *table, const struct pass_axis *axis, enum filter filter);
    /* Puts a finished table in the form that this isa's resize is fastest with. May be NULL. `room`
     * is aligned, and has PREPARED_BYTES_PER_OUTPUT for each of `table->stride`. */
    void (*prepare_taps)(struct tap_table *table, void *room);
    /* Resizes each row. May write up to a whole TAP_GROUP in each. */
    void (*resize_across)(const struct planes *out, const struct planes *in,
                          const struct tap_table *table);
    /* Resizes each column. Reads, and ignores, up to `taps` rows below `in`. */
    void (*resize_down)(const struct planes *out, const struct planes *in,
                        const struct tap_table *table);

    void (*decode_tiles)(uint8_t *out, ptrdiff_t stride, const struct tile_run *run);
    /* The same for tiles that are already unpacked. Ignores `run->tiles` and `run->words`. */
    void (*transform_tiles)(uint8_t *out, ptrdiff_t stride, const struct unpacked_tile *tiles,
                            const struct tile_run *run);
    /* Makes 2 * count pixels from samples -1 to count. May write up to a multiple of 64. */
    void (*upsample_row)(uint8_t *out, const uint8_t *near, const uint8_t *far, int count,
                         bool vertical);
    /* In place. May convert each row up to the next multiple of 64 pixels. */
    void (*ycc_to_rgb)(const struct planes *image);

    void (*split_rgb)(uint8_t *red, uint8_t *green, uint8_t *blue, const uint8_t *in, size_t count);
    void (*merge_rgb)(uint8_t *out, const uint8_t *red, const uint8_t *green, const uint8_t *blue,
                      size_t count);
    /* out[i] = table[i % tables * 256 + in[i]], as 2 or 4 bytes, where `tables` is 1 or 3. */
    void (*look_up)(void *out, size_t value_bytes, const uint8_t *in, size_t count,
                    const uint32_t *table, int tables);

    void (*stage[STAGE_KIND_COUNT])(const struct stage_work *work);
    /* out[i] = table[in[i]]. */
    void (*map_values)(uint8_t *out, const uint8_t *in, size_t count, const uint8_t *table);
    /* memset, for memory that is probably in no cache. */
    void (*fill)(uint8_t *out, uint8_t value, size_t count);
    void (*reverse)(uint8_t *out, const uint8_t *in, size_t count);
    /* `patch_value` for `count` pixels of a row, from (x, y). */
    void (*patch_row)(float *out, const struct patch *patch, int channel, int x, int y, int count);

    /* To the bits of float16, or of bfloat16. */
    void (*cast_floats_to_16)(uint16_t *out, const float *in, size_t count, bool to_bfloat);

    /* XXH3, 64 bits. */
    uint64_t (*hash)(const void *bytes, size_t size);
};

/* How many isas this processor runs. They are numbered from 0, which is plain C. */
int kernels_isa_count(void);

void kernels_select(struct kernels *kernels, int isa);

/* Selects the isa that the environment variable PRONG_SIMD names, or else the best. */
int kernels_from_environment(struct kernels *kernels, struct prong_error *err);

#endif
