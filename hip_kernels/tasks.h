/* The records that the host writes for the kernels. A task is one kernel's work on one image, and a
 * launch runs many tasks of different sizes. A quad is four adjacent pixels.
 *
 * Apart from the address of a pack's bytes, every reference is a uint32_t byte offset into the
 * stream's device memory or, where its comment says so, into the constants that all streams share
 * or into the batch's finished samples. So a batch is uploaded in one copy, with no relocation. */
#ifndef PRONG_HIP_KERNELS_TASKS_H
#define PRONG_HIP_KERNELS_TASKS_H

#include "src/pixel/array/pass.h"
#include "src/pixel/convolve/arithmetic.h"
#include "src/pixel/stage.h"
#include "src/pixel/tile.h"

/* Each kernel's number and function. */
#define GPU_KERNELS(ROW)                           \
    ROW(GPU_DECODE, decode_tiles)                  \
    ROW(GPU_FETCH, fetch_rows)                     \
    ROW(GPU_CHECK, check_rows)                     \
    ROW(GPU_RECORDS, decode_records)               \
    ROW(GPU_COLOR, convert_color)                  \
    ROW(GPU_TAPS, build_taps)                      \
    ROW(GPU_ACROSS, resize_across)                 \
    ROW(GPU_DOWN, resize_down)                     \
    ROW(GPU_WARP, warp_image)                      \
    ROW(GPU_FIELD, blur_field)                     \
    ROW(GPU_GRID, sample_grid)                     \
    ROW(GPU_BRANCH, add_branch)                    \
    ROW(GPU_POINTS, map_points)                    \
    ROW(GPU_COUNT, count_values)                   \
    ROW(GPU_TABLES, build_tables)                  \
    ROW(GPU_SHARPEN, sharpen)                      \
    ROW(GPU_GAUSSIAN, blur_gaussian)               \
    ROW(GPU_BOX, blur_box)                         \
    ROW(GPU_ERASE, erase_values)                   \
    ROW(GPU_COPY, copy_bytes)                      \
    ROW(GPU_ARRAY, make_array)                     \
    ROW(GPU_WIDE_FLOATS, convolve_wide_floats)     \
    ROW(GPU_WIDE_INT8, convolve_wide_int8)         \
    ROW(GPU_NARROW_FLOATS, convolve_narrow_floats) \
    ROW(GPU_NARROW_INT8, convolve_narrow_int8)

#define GPU_KERNEL_NUMBER(number, function) number,
enum gpu_kernel { GPU_KERNELS(GPU_KERNEL_NUMBER) GPU_KERNEL_COUNT };

#define GPU_KERNEL_NAME(number, function) #function,
static inline const char *gpu_kernel_name(enum gpu_kernel kernel)
{
    static const char *const names[] = {GPU_KERNELS(GPU_KERNEL_NAME)};
    return names[kernel];
}

enum {
    GPU_BLOCK_THREADS = 256, /* the default launch bound of a DCU */
    /* A thread takes this many pixels, side by side or one above the other. */
    GPU_QUAD = 4,

    /* The upload starts with a word of 0, which a kernel sets if a pack's bytes are damaged. */
    GPU_DAMAGE_FLAG = 0,
    GPU_FETCH_BYTES = 16,
    /* XXH3 takes stripes of eight 64-bit lanes. It has other algorithms for short inputs. */
    GPU_HASH_LANES = 8,
    GPU_HASH_STRIPE_BYTES = 64,
    GPU_HASH_BLOCK_STRIPES = 16,
    GPU_MIN_HASHED_BYTES = 256,

    GPU_GAUSSIAN_TILE_WIDTH = 128,
    GPU_GAUSSIAN_TILE_HEIGHT = 16,

    /* A block of a convolution makes a tile of CHANNELS x PIXELS outputs, and loads the terms of
     * their sums in chunks. A 32-bit word holds one term in floats, or four in int8. */
    GPU_WIDE_CHANNELS = 64,
    GPU_WIDE_PIXELS = 128,
    GPU_WIDE_CHUNK_WORDS = 16,
    GPU_NARROW_CHANNELS = 4,
    GPU_NARROW_PIXELS = GPU_QUAD * GPU_BLOCK_THREADS,
    GPU_NARROW_CHUNK_WORDS = 64,
    GPU_INT8_WORD_TERMS = 4,
};

/* `struct tile`, with the widths of each column of coefficients in one word. */
struct gpu_tile {
    uint32_t first_bit;
    uint32_t column_widths[BLOCK_SIDE];
};

struct gpu_planes {
    uint32_t first, stride;
    uint32_t plane_bytes; /* 0 for grey, so that its one plane serves as all three */
};

struct gpu_image {
    struct gpu_planes planes;
    uint32_t width, height;
};

/* Where a kernel's results go: `channels` planes, or that many interleaved values for each pixel,
 * in rows of `stride` pixels. Pixels between the image's width and `stride` are padding, and may be
 * written. */
struct gpu_target {
    uint32_t first, stride, height, channels;
    uint8_t value_bytes; /* 1 for uint8, 4 for float32, 2 for float16 or bfloat16 */
    uint8_t is_sample;   /* `first` is in the finished samples */
    uint8_t is_bfloat16, is_interleaved;
    uint8_t is_quad_aligned; /* every run of four values is aligned, and within its row */
    uint32_t table; /* in the constants: the float's bits for each channel and pixel value */
};

/* A thread for each block of one component. The tiles are in rows, and share one bit stream. */
struct gpu_decode_task {
    uint32_t tiles, words, quant;
    uint32_t tiles_across;
    uint32_t out; /* a plane just large enough for the tiles */
};

/* `struct tile_row`. */
struct gpu_tile_row {
    uint64_t checksum;
    uint32_t offset, size;
};

/* A thread for each GPU_FETCH_BYTES. */
struct gpu_fetch_task {
    const uint8_t *from; /* in registered host memory */
    uint32_t to;
};

/* The constants of XXH3, with its secret cut into the words that each step takes. */
struct gpu_hash_keys {
    uint64_t first_sums[GPU_HASH_LANES];
    uint64_t stripes[GPU_HASH_BLOCK_STRIPES + GPU_HASH_LANES];
    uint64_t last_stripe[GPU_HASH_LANES], merge[GPU_HASH_LANES];
    uint64_t scramble_factor, length_factor, final_factor;
};

/* A thread for each row. */
struct gpu_check_task {
    uint32_t rows;
    uint32_t keys; /* in the constants */
};

/* A thread for each block of one component, whose rows of tiles are as the pack stores them. */
struct gpu_record_task {
    /* What `rows`, `quant` and the rows' offsets count from. NULL means the stream's memory. */
    const uint8_t *record;
    uint32_t rows, quant;
    uint32_t first_tile, tiles_across;
    uint32_t words; /* within a row */
    uint32_t out;   /* a plane just large enough for the tiles */
};

/* A thread for each quad. Turns YCbCr into RGB in place. */
struct gpu_color_task {
    struct gpu_planes image;
    uint32_t quads_across;
    /* If chroma is subsampled, it comes from these two planes and not from the image's. */
    int32_t shift_x, shift_y;
    struct gpu_planes chroma;
    int32_t left, top;   /* the image's first pixel, counted in pixels from chroma's corner */
    struct region known; /* the chroma samples to use; those outside repeat the edge */
};

/* Output i is the sum over t < windows[i].count of
 * input[windows[i].start + t] * weights[t * outputs + i]. */
struct gpu_taps {
    uint32_t windows, weights;
};

struct __attribute__((aligned(8))) gpu_window {
    int32_t start, count;
};

/* A thread for each output of the axis. */
struct gpu_taps_task {
    struct gpu_taps taps;
    struct pass_axis axis;
    enum filter filter;
    enum padding_mode padding_mode;
};

/* A thread for each column of `out`, in each quad of rows. Its stride is `width` in whole quads. */
struct gpu_across_task {
    struct gpu_planes in, out;
    struct gpu_taps taps;
    uint32_t width, rows;
};

/* A thread for each quad of the result. */
struct gpu_down_task {
    struct gpu_planes in;
    struct gpu_taps taps;
    struct region kept; /* the rest is filled with `fill` */
    uint8_t fill[4];
    struct gpu_target out;
};

/* A thread for each quad of the result. */
struct gpu_warp_task {
    struct gpu_planes in;
    uint32_t warp; /* a `struct warp` */
    struct gpu_target out;
};

/* For `blur_field`, a thread for each value of the field. For `sample_grid`, one for each quad of
 * the `keep` part of the result. */
struct gpu_grid_task {
    struct gpu_planes in;
    struct region keep;
    uint32_t grid; /* a `struct sampling_grid` */
    uint32_t is_elastic;
    uint32_t blur;  /* struct field_blur[2] */
    uint32_t field; /* float[2][height][width], blurred only across */
    struct gpu_target out;
};

/* A thread for each quad. The first branch copies its input to `out`, and the last its sums. */
struct gpu_branch_task {
    struct gpu_image in;
    struct branch branch;
    uint32_t sums; /* a float for each value of `out` */
    struct gpu_target out;
};

/* A pointwise stage: one that reads no neighbours. A stage that depends on a histogram becomes a
 * STAGE_TABLE here, after `build_tables` has made its tables. */
struct gpu_point {
    enum stage_kind kind;
    union {
        struct {
            uint32_t table, table_stride; /* bytes between the channels' tables */
        };
        struct blend blend;
        int32_t hue_shift;
        uint8_t permutation[RGB_CHANNELS];
        struct patch patch;
    };
};

/* A thread for each quad of the result. The flips come after the points. */
struct gpu_points_task {
    struct gpu_image in;
    uint32_t points, point_count;
    uint8_t flips_x, flips_y;
    struct gpu_target out;
};

/* For `count_values`, a block for each part of the image, and for `build_tables` one for each
 * channel. Contrast counts greys, as one channel. */
struct gpu_statistic_task {
    struct gpu_image in;
    enum stage_kind kind;
    struct blend blend;
    uint32_t has_one_channel;
    uint32_t channels, parts;
    uint32_t counts; /* uint32_t[parts][channels][PIXEL_VALUES] */
    uint32_t after;  /* the stage's own table, which is applied to the result */
    uint32_t tables; /* uint8_t[channels][PIXEL_VALUES] */
};

/* Makes the `keep` part of the result. The Gaussian has a block for each tile of each channel, and
 * the others a thread for each quad. */
struct gpu_stencil_task {
    struct gpu_image in;
    struct region keep;
    union {
        struct {
            struct blend blend;
            uint32_t is_of_tensor;
        };
        uint32_t gaussian; /* a `struct gaussian` */
        struct {
            struct box_blur box;
            uint32_t is_vertical;
        };
    };
    struct gpu_target out;
};

/* A thread for each pixel of the patch's box, which is within the target. */
struct gpu_erase_task {
    struct patch patch;
    struct gpu_target out;
};

/* A thread for each byte. */
struct gpu_copy_task {
    uint32_t from;
    uint32_t to; /* in the finished samples */
};

/* A thread for each point of a pass's result. The pass says how that is laid out, and `out` only
 * where it is and how large. */
struct gpu_array_task {
    uint32_t pass, words;
    uint32_t in, stride[ARRAY_AXES]; /* the pass's input box, with strides in bytes */
    struct element_format format;
    struct gpu_target out;
};

/* The input pixel of one term of a convolution, relative to that of the first term. */
struct __attribute__((aligned(16))) gpu_term {
    int32_t offset, x, y;
};

/* It is the same for all samples, so it is in the constants, as is all that it refers to. */
struct gpu_convolution {
    struct convolution_shape shape;
    struct extent in, out;
    uint32_t words;                      /* in each sum, padded with terms of weight 0 */
    uint32_t channel_tiles, pixel_tiles; /* of a group */
    uint32_t terms;
    uint32_t weights;      /* uint32_t[groups][channel_tiles][words][a tile's channels] */
    uint32_t bias, scales; /* float[groups][channel_tiles][a tile's channels] */
};

/* A block for each tile of each group. The input is dense planes of floats. */
struct gpu_convolve_task {
    uint32_t convolution, in;
    struct gpu_target out;
};

/* A task's `threads` run in consecutive blocks of its launch, from `first_block`. */
struct gpu_task {
    uint32_t first_block, threads;
    union {
        struct gpu_decode_task decode;
        struct gpu_fetch_task fetch;
        struct gpu_check_task check;
        struct gpu_record_task record;
        struct gpu_color_task color;
        struct gpu_taps_task taps;
        struct gpu_across_task across;
        struct gpu_down_task down;
        struct gpu_warp_task warp;
        struct gpu_grid_task grid;
        struct gpu_branch_task branch;
        struct gpu_points_task points;
        struct gpu_statistic_task statistic;
        struct gpu_stencil_task stencil;
        struct gpu_erase_task erase;
        struct gpu_copy_task copy;
        struct gpu_array_task array;
        struct gpu_convolve_task convolve;
    };
};

struct gpu_launch {
    enum gpu_kernel kernel;
    uint32_t tasks, task_count; /* in the order of their blocks */
    uint32_t blocks;
};

#endif
