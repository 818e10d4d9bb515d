/* A convolution as an implicit GEMM: weights [channels x terms] times inputs [terms x pixels],
 * where the second matrix is gathered from the image as it is needed. One thread adds all the terms
 * of an output, in the order that src/pixel/convolve/arithmetic.h fixes. */
#ifndef PRONG_HIP_KERNELS_CONVOLVE_H
#define PRONG_HIP_KERNELS_CONVOLVE_H

#include "hip_kernels/pixels.h"

#include <assert.h>

enum {
    /* A thread of a wide tile has 8 channels of 4 pixels, which lie WIDE_COLUMNS apart. */
    WIDE_THREAD_CHANNELS = 8,
    WIDE_COLUMNS = GPU_WIDE_PIXELS / GPU_QUAD,
};

static_assert(GPU_WIDE_CHANNELS / WIDE_THREAD_CHANNELS * WIDE_COLUMNS == GPU_BLOCK_THREADS &&
                  GPU_WIDE_CHUNK_WORDS * GPU_WIDE_CHANNELS == 4 * GPU_BLOCK_THREADS &&
                  GPU_NARROW_CHUNK_WORDS * GPU_INT8_WORD_TERMS <= GPU_BLOCK_THREADS,
              "a block's threads cover a tile, and load a chunk's weights and terms at once");

/* A block's tile of a convolution. Operands and sums are kept as raw 32-bit words. Both are floats
 * or, in int8, an operand is four values and a sum is an int32. */
struct gemm_tile {
    bool is_int8; /* a constant of each kernel */
    const struct gpu_convolution *convolution;
    enum precision precision;
    float int8_per_unit;
    struct extent size;
    const float *in; /* the group's first plane */
    const struct gpu_term *terms;
    const struct four_words *weights;
    const float *bias, *scales;
    uint32_t first_channel, channels; /* `channels` leaves out the padding */
    uint32_t first_pixel, pixels;     /* `pixels` is of the whole output */
};

/* The input pixel of the first term of an output. It may be outside the image. */
struct origin {
    int32_t offset, x, y;
};

/* Neighbouring blocks take the same pixels, and so find their inputs in the cache. */
DEVICE struct gemm_tile locate_tile(struct grid grid, const struct gpu_convolve_task *task,
                                    uint32_t block, uint32_t tile_channels, uint32_t tile_pixels,
                                    bool is_int8)
{
    const struct gpu_convolution *conv =
        CONSTANT_ARRAY(struct gpu_convolution, grid, task->convolution);
    uint32_t tile = block % conv->channel_tiles, rest = block / conv->channel_tiles;
    uint32_t group = rest / conv->pixel_tiles, groups = (uint32_t)conv->shape.groups;
    uint32_t group_channels = (uint32_t)conv->shape.out_channels / groups;
    uint32_t group_inputs = conv->shape.in_channels / groups * conv->in.width * conv->in.height;
    uint32_t row = (group * conv->channel_tiles + tile) * tile_channels;
    struct gemm_tile gemm = {.is_int8 = is_int8,
                             .convolution = conv,
                             .precision = conv->shape.precision,
                             .int8_per_unit = conv->shape.int8_per_unit,
                             .size = conv->in,
                             .in = DEVICE_ARRAY(const float, grid, task->in) + group * group_inputs,
                             .terms = CONSTANT_ARRAY(struct gpu_term, grid, conv->terms),
                             .weights = CONSTANT_ARRAY(struct four_words, grid, conv->weights) +
                                        row / 4 * conv->words,
                             .bias = CONSTANT_ARRAY(float, grid, conv->bias) + row,
                             .scales = CONSTANT_ARRAY(float, grid, conv->scales) + row,
                             .first_channel = group * group_channels + tile * tile_channels,
                             .channels = MIN(group_channels - tile * tile_channels, tile_channels),
                             .first_pixel = rest % conv->pixel_tiles * tile_pixels,
                             .pixels = (uint32_t)(conv->out.width * conv->out.height)};
    return gemm;
}

/* Pixels that only fill the last tile repeat the last real one. */
DEVICE struct origin find_origin(const struct gemm_tile *gemm, uint32_t column)
{
    const struct gpu_convolution *conv = gemm->convolution;
    int pixel = (int)MIN(gemm->first_pixel + column, gemm->pixels - 1);
    int x = convolution_source(&conv->shape.x, pixel % conv->out.width, 0);
    int y = convolution_source(&conv->shape.y, pixel / conv->out.width, 0);
    struct origin origin = {.offset = y * conv->in.width + x, .x = x, .y = y};
    return origin;
}

DEVICE float gather_input(const struct gemm_tile *gemm, struct origin origin, struct gpu_term term)
{
    bool is_inside = ((uint32_t)(origin.x + term.x) < (uint32_t)gemm->size.width) &
                     ((uint32_t)(origin.y + term.y) < (uint32_t)gemm->size.height);
    return is_inside ? gemm->in[origin.offset + term.offset] : 0.0f;
}

/* `terms` are those of one word. */
DEVICE uint32_t gather_word(const struct gemm_tile *gemm, struct origin origin,
                            const struct gpu_term *terms)
{
    if (!gemm->is_int8)
        return bits_of_float(round_to(gemm->precision, gather_input(gemm, origin, *terms)));
    uint32_t word = 0;
    UNROLL
    for (int i = 0; i < GPU_INT8_WORD_TERMS; i++) {
        int32_t value = int8_value(gather_input(gemm, origin, terms[i]), gemm->int8_per_unit);
        word |= ((uint32_t)value & 0xFF) << 8 * i;
    }
    return word;
}

DEVICE uint32_t word_terms(const struct gemm_tile *gemm)
{
    return gemm->is_int8 ? (uint32_t)GPU_INT8_WORD_TERMS : 1u;
}

DEVICE int32_t add_four_products(int32_t sum, uint32_t a, uint32_t b)
{
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 610
    return __dp4a((int)a, (int)b, sum);
#elif defined(__gfx906__) || defined(__gfx908__) || defined(__gfx90a__) || defined(__gfx942__)
    return __builtin_amdgcn_sdot4((int)a, (int)b, sum, false);
#else
    UNROLL
    for (int i = 0; i < GPU_INT8_WORD_TERMS; i++)
        sum += (int8_t)(a >> 8 * i) * (int8_t)(b >> 8 * i);
    return sum;
#endif
}

/* Adds a word of each of a thread's four pixels to their sums in one channel. */
DEVICE void add_word(const struct gemm_tile *gemm, uint32_t sums[GPU_QUAD],
                     const uint32_t inputs[GPU_QUAD], uint32_t weight)
{
    UNROLL
    for (int i = 0; i < GPU_QUAD; i++)
        sums[i] =
            gemm->is_int8
                ? (uint32_t)add_four_products((int32_t)sums[i], inputs[i], weight)
                : bits_of_float(__builtin_fmaf(float_of_bits(inputs[i]), float_of_bits(weight),
                                               float_of_bits(sums[i])));
}

DEVICE void begin_sums(const struct gemm_tile *gemm, uint32_t sums[GPU_QUAD], uint32_t channel)
{
    UNROLL
    for (int i = 0; i < GPU_QUAD; i++)
        sums[i] = gemm->is_int8 ? 0 : bits_of_float(gemm->bias[channel]);
}

/* Neighbouring threads have neighbouring pixels, and one thread's pixels are `stride` apart. */
DEVICE void store_sums(struct grid grid, const struct gemm_tile *gemm, const struct gpu_target *out,
                       const uint32_t sums[GPU_QUAD], uint32_t channel, uint32_t column,
                       uint32_t stride)
{
    UNROLL
    for (uint32_t i = 0; i < GPU_QUAD; i++) {
        uint32_t pixel = gemm->first_pixel + column + i * stride;
        float value = gemm->is_int8 ? int8_output((int32_t)sums[i], gemm->scales[channel],
                                                  gemm->bias[channel])
                                    : float_output(float_of_bits(sums[i]));
        if (channel < gemm->channels && pixel < gemm->pixels)
            store_float(grid, out, gemm->first_channel + channel, pixel, value);
    }
}

/* Eight loads are in flight at once. More would not fit in the registers. */
DEVICE void gather_chunk(const struct gemm_tile *gemm, struct origin origin, uint32_t first,
                         uint32_t inputs[GPU_WIDE_CHUNK_WORDS][GPU_WIDE_PIXELS])
{
    enum { WORDS_AT_ONCE = GPU_BLOCK_THREADS / GPU_WIDE_PIXELS };
    uint32_t words_per_pass = GPU_WIDE_CHUNK_WORDS / word_terms(gemm);
    ROLLED
    for (uint32_t start = 0; start < GPU_WIDE_CHUNK_WORDS; start += words_per_pass) {
        UNROLL
        for (uint32_t i = 0; i < words_per_pass; i += WORDS_AT_ONCE) {
            uint32_t k = start + i + threadIdx.x / GPU_WIDE_PIXELS;
            inputs[k][threadIdx.x % GPU_WIDE_PIXELS] =
                gather_word(gemm, origin, gemm->terms + (first + k) * word_terms(gemm));
        }
    }
}

/* For each chunk, a thread loads four weights and gathers eight inputs into shared memory, and then
 * computes 512 products from what the block has loaded. Reads of shared memory are adjacent or
 * broadcast. */
DEVICE void convolve_wide(struct grid grid, bool is_int8)
{
    enum { CHUNK = GPU_WIDE_CHUNK_WORDS, ROW_FOURS = GPU_WIDE_CHANNELS / 4 };
    uint32_t block;
    const struct gpu_task *found = find_block_task(grid, &block);
    if (!found)
        return;
    const struct gemm_tile gemm =
        locate_tile(grid, &found->convolve, block, GPU_WIDE_CHANNELS, GPU_WIDE_PIXELS, is_int8);
    SHARED(struct four_words, weights, [CHUNK * ROW_FOURS]);
    SHARED(uint32_t, inputs, [CHUNK][GPU_WIDE_PIXELS]);
    PER_THREAD(uint32_t, sums, [WIDE_THREAD_CHANNELS][GPU_QUAD]);
    PER_THREAD(struct origin, origin, );
    EACH_THREAD
    {
        THIS_THREAD(origin) = find_origin(&gemm, threadIdx.x % GPU_WIDE_PIXELS);
        UNROLL
        for (uint32_t c = 0; c < WIDE_THREAD_CHANNELS; c++)
            begin_sums(&gemm, THIS_THREAD(sums)[c],
                       threadIdx.x / WIDE_COLUMNS * WIDE_THREAD_CHANNELS + c);
    }
    for (uint32_t first = 0; first < gemm.convolution->words; first += CHUNK) {
        EACH_THREAD
        {
            weights[threadIdx.x] = gemm.weights[first * ROW_FOURS + threadIdx.x];
            gather_chunk(&gemm, THIS_THREAD(origin), first, inputs);
        }
        EACH_THREAD
        {
            const struct four_words *row =
                weights + threadIdx.x / WIDE_COLUMNS * (WIDE_THREAD_CHANNELS / 4);
            UNROLL_TWICE
            for (uint32_t k = 0; k < CHUNK; k++) {
                struct four_words row_weights[] = {row[k * ROW_FOURS], row[k * ROW_FOURS + 1]};
                uint32_t words[GPU_QUAD];
                UNROLL
                for (uint32_t i = 0; i < GPU_QUAD; i++)
                    words[i] = inputs[k][threadIdx.x % WIDE_COLUMNS + i * WIDE_COLUMNS];
                UNROLL
                for (uint32_t c = 0; c < WIDE_THREAD_CHANNELS; c++)
                    add_word(&gemm, THIS_THREAD(sums)[c], words, row_weights[c / 4].word[c % 4]);
            }
        }
    }
    const struct gpu_target out = found->convolve.out;
    EACH_THREAD
    {
        UNROLL
        for (uint32_t c = 0; c < WIDE_THREAD_CHANNELS; c++)
            store_sums(grid, &gemm, &out, THIS_THREAD(sums)[c],
                       threadIdx.x / WIDE_COLUMNS * WIDE_THREAD_CHANNELS + c,
                       threadIdx.x % WIDE_COLUMNS, WIDE_COLUMNS);
    }
}

/* With so few channels, one thread computes all of them for its pixels. No other thread needs its
 * inputs, so they go straight to its registers. The weights and the terms are shared. */
DEVICE void convolve_narrow(struct grid grid, bool is_int8)
{
    enum { CHUNK = GPU_NARROW_CHUNK_WORDS };
    uint32_t block;
    const struct gpu_task *found = find_block_task(grid, &block);
    if (!found)
        return;
    const struct gemm_tile gemm =
        locate_tile(grid, &found->convolve, block, GPU_NARROW_CHANNELS, GPU_NARROW_PIXELS, is_int8);
    SHARED(struct four_words, weights, [CHUNK]);
    SHARED(struct gpu_term, terms, [CHUNK * GPU_INT8_WORD_TERMS]);
    PER_THREAD(uint32_t, sums, [GPU_NARROW_CHANNELS][GPU_QUAD]);
    PER_THREAD(struct origin, origins, [GPU_QUAD]);
    EACH_THREAD
    {
        UNROLL
        for (uint32_t i = 0; i < GPU_QUAD; i++)
            THIS_THREAD(origins)[i] = find_origin(&gemm, threadIdx.x + i * GPU_BLOCK_THREADS);
        UNROLL
        for (uint32_t c = 0; c < GPU_NARROW_CHANNELS; c++)
            begin_sums(&gemm, THIS_THREAD(sums)[c], c);
    }
    for (uint32_t first = 0; first < gemm.convolution->words; first += CHUNK) {
        uint32_t count = MIN(gemm.convolution->words - first, (uint32_t)CHUNK);
        EACH_THREAD
        {
            if (threadIdx.x < count)
                weights[threadIdx.x] = gemm.weights[first + threadIdx.x];
            if (threadIdx.x < count * word_terms(&gemm))
                terms[threadIdx.x] = gemm.terms[first * word_terms(&gemm) + threadIdx.x];
        }
        EACH_THREAD
        {
            for (uint32_t k = 0; k < count; k++) {
                struct four_words row_weights = weights[k];
                uint32_t words[GPU_QUAD];
                UNROLL
                for (uint32_t i = 0; i < GPU_QUAD; i++)
                    words[i] =
                        gather_word(&gemm, THIS_THREAD(origins)[i], terms + k * word_terms(&gemm));
                UNROLL
                for (uint32_t c = 0; c < GPU_NARROW_CHANNELS; c++)
                    add_word(&gemm, THIS_THREAD(sums)[c], words, row_weights.word[c]);
            }
        }
    }
    const struct gpu_target out = found->convolve.out;
    EACH_THREAD
    {
        UNROLL
        for (uint32_t c = 0; c < GPU_NARROW_CHANNELS; c++)
            store_sums(grid, &gemm, &out, THIS_THREAD(sums)[c], c, threadIdx.x, GPU_BLOCK_THREADS);
    }
}

BLOCK_KERNEL convolve_wide_floats(struct grid grid)
{
    convolve_wide(grid, false);
}

BLOCK_KERNEL convolve_wide_int8(struct grid grid)
{
    convolve_wide(grid, true);
}

BLOCK_KERNEL convolve_narrow_floats(struct grid grid)
{
    convolve_narrow(grid, false);
}

BLOCK_KERNEL convolve_narrow_int8(struct grid grid)
{
    convolve_narrow(grid, true);
}

#endif
