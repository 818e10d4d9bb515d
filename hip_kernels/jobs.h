/* The records that the kernels work from. A job is one kernel's work on one image, and a launch
 * runs many jobs of different sizes. Every uint32_t that names a place is a byte offset into the
 * lane's device memory, so a batch is uploaded in one copy and needs no pointer fixed. */
#ifndef PRONG_HIP_KERNELS_JOBS_H
#define PRONG_HIP_KERNELS_JOBS_H

#include "src/base/image.h"
#include "src/kernels/tile.h"
#include "src/plan/pass.h"

enum gpu_kernel { GPU_DECODE, GPU_COLOR, GPU_TAPS, GPU_ACROSS, GPU_DOWN, GPU_KERNEL_COUNT };

enum {
    GPU_BLOCK_THREADS = 256, /* the default launch bound of a DCU */
    /* A thread takes this many pixels, side by side or one above the other. */
    GPU_QUAD = 4,
};

/* `struct tile`, with the widths of each column of coefficients in one word. */
struct gpu_tile {
    uint32_t first_bit;
    uint32_t column_widths[BLOCK_SIDE];
};

struct gpu_planes {
    uint32_t first, stride;
    uint32_t plane_bytes; /* 0 for grey, which makes its one plane stand for three */
};

/* A thread for each block of one component. The tiles are in rows, and share one bit stream. */
struct gpu_decode_job {
    uint32_t tiles, words, steps;
    uint32_t tiles_across;
    uint32_t out; /* a plane just large enough for the tiles */
};

/* A thread for each quad. Turns YCbCr into RGB in place. */
struct gpu_color_job {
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
struct gpu_taps_job {
    struct gpu_taps taps;
    struct pass_axis axis;
    enum filter filter;
    enum padding_mode padding_mode;
};

/* A thread for each column of `out`, in each quad of rows. Its stride is `width` in whole quads. */
struct gpu_across_job {
    struct gpu_planes in, out;
    struct gpu_taps taps;
    uint32_t width, rows;
};

/* How values are stored: `value_bytes` of 1 is the level itself, and others look it up. */
struct gpu_format {
    uint32_t value_bytes, interleaved;
    uint32_t table;
};

/* A thread for each quad of the result, which has three channels and no gaps. */
struct gpu_down_job {
    struct gpu_planes in;
    struct gpu_taps taps;
    uint32_t width, height;
    struct region kept; /* all around it is painted with `fill` */
    uint8_t fill[4];
    struct gpu_format format;
    uint32_t out;
};

struct gpu_job {
    uint32_t first_block, threads;
    union {
        struct gpu_decode_job decode;
        struct gpu_color_job color;
        struct gpu_taps_job taps;
        struct gpu_across_job across;
        struct gpu_down_job down;
    };
};

struct gpu_launch {
    enum gpu_kernel kernel;
    uint32_t jobs, job_count; /* in the order of their blocks */
    uint32_t blocks;
};

#endif
