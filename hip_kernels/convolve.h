/* A convolution as an implicit GEMM: weights [channels x terms] times inputs [terms x pixels],
 * where the second matrix is gathered from the image as it is needed. One thread adds all the terms
 * of an output, in the order that src/pixel/convolve/arithmetic.h fixes. */
#ifndef PRONG_HIP_KERNELS_CONVOLVE_H
#define PRONG_HIP_KERNELS_CONVOLVE_H

#include "hip_kernels/pixels.h"

#include <assert.h>

enum {
    /* A thread of a wide tile has 8 channels of 4 pixels, which lie WIDE_COLUMNS apart. */
    WIDE_OWN_CHANNELS = 8,
    WIDE_COLUMNS = GPU_WIDE_PIXELS / GPU_QUAD,
};

static_assert(GPU_WIDE_CHANNELS / WIDE_OWN_CHANNELS * WIDE_COLUMNS == GPU_BLOCK_THREADS &&
                  GPU_WIDE_CHUNK_WORDS * GPU_WIDE_CHANNELS == 4 * GPU_BLOCK_THREADS &&
                  GPU_NARROW_CHUNK_WORDS * GPU_INT8_WORD_TERMS <= GPU_BLOCK_THREADS,
              "a block's threads cover a tile, and load a chunk's weights and terms at once");

/* A block's share of a convolution. Operands and sums are kept as bits: a float's, or in int8 four
 * levels' and an integer's. */
struct product {
    bool is_int8; /* a constant of each kernel */
    const struct gpu_convolution *convolution;
    enum precision precision;
    float int8_per_unit;
    struct extent size;
    const float *in; /* the group's first plane */
    const struct gpu_term *terms;
    const struct four_words *weights;
    const float *bias, *scales;
    uint32_t first_channel, channels; /* those of the tile that exist */
    uint32_t first_pixel, pixels;     /* those of the whole output */
};

/* Where the first term of an output lies. It may be outside the image. */
struct corner {
    int32_t offset, x, y;
};

/* Neighbouring blocks take the same pixels, and so find their inputs in the cache. */
DEVICE struct product locate_product(struct grid grid, const struct gpu_convolve_task *task,
                                     uint32_t block, uint32_t tile_channels, uint32_t tile_pixels,
                                     bool is_int8)
{
    const struct gpu_convolution *own =
        CONSTANT_ARRAY(struct gpu_convolution, grid, task->convolution);
    uint32_t tile = block % own->channel_tiles, rest = block / own->channel_tiles;
    uint32_t group = rest / own->pixel_tiles, groups = (uint32_t)own->shape.groups;
    uint32_t group_channels = (uint32_t)own->shape.out_channels / groups;
    uint32_t group_inputs = own->shape.in_channels / groups * own->in.width * own->in.height;
    uint32_t row = (group * own->channel_tiles + tile) * tile_channels;
    struct product product = {is_int8,
                              own,
                              own->shape.precision,
                              own->shape.int8_per_unit,
                              own->in,
                              DEVICE_ARRAY(const float, grid, task->in) + group * group_inputs,
                              CONSTANT_ARRAY(struct gpu_term, grid, own->terms),
                              CONSTANT_ARRAY(struct four_words, grid, own->weights) +
                                  row / 4 * own->words,
                              CONSTANT_ARRAY(float, grid, own->bias) + row,
                              CONSTANT_ARRAY(float, grid, own->scales) + row,
                              group * group_channels + tile * tile_channels,
                              MIN(group_channels - tile * tile_channels, tile_channels),
                              rest % own->pixel_tiles * tile_pixels,
                              (uint32_t)(own->out.width * own->out.height)};
    return product;
}

/* Pixels that only fill the last tile repeat the last real one. */
DEVICE struct corner find_corner(const struct product *product, uint32_t column)
{
    const struct gpu_convolution *own = product->convolution;
    int pixel = (int)MIN(product->first_pixel + column, product->pixels - 1);
    int x = convolution_source(&own->shape.x, pixel % own->out.width, 0);
    int y = convolution_source(&own->shape.y, pixel / own->out.width, 0);
    struct corner corner = {y * own->in.width + x, x, y};
    return corner;
}

DEVICE float gather_input(const struct product *product, struct corner corner, struct gpu_term term)
{
    bool is_inside = ((uint32_t)(corner.x + term.x) < (uint32_t)product->size.width) &
                     ((uint32_t)(corner.y + term.y) < (uint32_t)product->size.height);
    return is_inside ? product->in[corner.offset + term.offset] : 0.0f;
}

/* `terms` are those of one word. */
DEVICE uint32_t gather_word(const struct product *product, struct corner corner,
                            const struct gpu_term *terms)
{
    if (!product->is_int8)
        return bits_of_float(round_to(product->precision, gather_input(product, corner, *terms)));
    uint32_t word = 0;
    UNROLL
    for (int i = 0; i < GPU_INT8_WORD_TERMS; i++) {
        int32_t level = int8_value(gather_input(product, corner, terms[i]), product->int8_per_unit);
        word |= ((uint32_t)level & 0xFF) << 8 * i;
    }
    return word;
}

DEVICE uint32_t word_terms(const struct product *product)
{
    return product->is_int8 ? (uint32_t)GPU_INT8_WORD_TERMS : 1u;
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
DEVICE void add_word(const struct product *product, uint32_t sums[GPU_QUAD],
                     const uint32_t inputs[GPU_QUAD], uint32_t weight)
{
    UNROLL
    for (int i = 0; i < GPU_QUAD; i++)
        sums[i] =
            product->is_int8
                ? (uint32_t)add_four_products((int32_t)sums[i], inputs[i], weight)
                : bits_of_float(__builtin_fmaf(float_of_bits(inputs[i]), float_of_bits(weight),
                                               float_of_bits(sums[i])));
}

DEVICE void begin_sums(const struct product *product, uint32_t sums[GPU_QUAD], uint32_t channel)
{
    UNROLL
    for (int i = 0; i < GPU_QUAD; i++)
        sums[i] = product->is_int8 ? 0 : bits_of_float(product->bias[channel]);
}

/* Neighbouring threads have neighbouring pixels, and a thread's own lie `step` apart. */
DEVICE void store_sums(struct grid grid, const struct product *product,
                       const struct gpu_target *out, const uint32_t sums[GPU_QUAD],
                       uint32_t channel, uint32_t column, uint32_t step)
{
    UNROLL
    for (uint32_t i = 0; i < GPU_QUAD; i++) {
        uint32_t pixel = product->first_pixel + column + i * step;
        float value = product->is_int8 ? int8_output((int32_t)sums[i], product->scales[channel],
                                                     product->bias[channel])
                                       : float_output(float_of_bits(sums[i]));
        if (channel < product->channels && pixel < product->pixels)
            store_float(grid, out, product->first_channel + channel, pixel, value);
    }
}

/* Eight loads are under way at once. More would not fit in the registers. */
DEVICE void gather_chunk(const struct product *product, struct corner corner, uint32_t first,
                         uint32_t inputs[GPU_WIDE_CHUNK_WORDS][GPU_WIDE_PIXELS])
{
    enum { STEP = GPU_BLOCK_THREADS / GPU_WIDE_PIXELS };
    uint32_t span = GPU_WIDE_CHUNK_WORDS / word_terms(product);
    ROLLED
    for (uint32_t start = 0; start < GPU_WIDE_CHUNK_WORDS; start += span) {
        UNROLL
        for (uint32_t i = 0; i < span; i += STEP) {
            uint32_t k = start + i + threadIdx.x / GPU_WIDE_PIXELS;
            inputs[k][threadIdx.x % GPU_WIDE_PIXELS] =
                gather_word(product, corner, product->terms + (first + k) * word_terms(product));
        }
    }
}

/* A thread loads four weights and gathers eight inputs of a chunk, and then makes 512 products from
 * them and from the others'. Reads of shared memory are adjacent or broadcast. */
DEVICE void convolve_wide(struct grid grid, bool is_int8)
{
    enum { CHUNK = GPU_WIDE_CHUNK_WORDS, ROW_FOURS = GPU_WIDE_CHANNELS / 4 };
    uint32_t block;
    const struct gpu_task *found = find_block_task(grid, &block);
    if (!found)
        return;
    const struct product product =
        locate_product(grid, &found->convolve, block, GPU_WIDE_CHANNELS, GPU_WIDE_PIXELS, is_int8);
    SHARED(struct four_words, weights, [CHUNK * ROW_FOURS]);
    SHARED(uint32_t, inputs, [CHUNK][GPU_WIDE_PIXELS]);
    PER_THREAD(uint32_t, sums, [WIDE_OWN_CHANNELS][GPU_QUAD]);
    PER_THREAD(struct corner, corner, );
    EACH_THREAD
    {
        OWN(corner) = find_corner(&product, threadIdx.x % GPU_WIDE_PIXELS);
        UNROLL
        for (uint32_t c = 0; c < WIDE_OWN_CHANNELS; c++)
            begin_sums(&product, OWN(sums)[c], threadIdx.x / WIDE_COLUMNS * WIDE_OWN_CHANNELS + c);
    }
    for (uint32_t first = 0; first < product.convolution->words; first += CHUNK) {
        EACH_THREAD
        {
            weights[threadIdx.x] = product.weights[first * ROW_FOURS + threadIdx.x];
            gather_chunk(&product, OWN(corner), first, inputs);
        }
        EACH_THREAD
        {
            const struct four_words *row =
                weights + threadIdx.x / WIDE_COLUMNS * (WIDE_OWN_CHANNELS / 4);
            UNROLL_TWICE
            for (uint32_t k = 0; k < CHUNK; k++) {
                struct four_words own[] = {row[k * ROW_FOURS], row[k * ROW_FOURS + 1]};
                uint32_t words[GPU_QUAD];
                UNROLL
                for (uint32_t i = 0; i < GPU_QUAD; i++)
                    words[i] = inputs[k][threadIdx.x % WIDE_COLUMNS + i * WIDE_COLUMNS];
                UNROLL
                for (uint32_t c = 0; c < WIDE_OWN_CHANNELS; c++)
                    add_word(&product, OWN(sums)[c], words, own[c / 4].word[c % 4]);
            }
        }
    }
    const struct gpu_target out = found->convolve.out;
    EACH_THREAD
    {
        UNROLL
        for (uint32_t c = 0; c < WIDE_OWN_CHANNELS; c++)
            store_sums(grid, &product, &out, OWN(sums)[c],
                       threadIdx.x / WIDE_COLUMNS * WIDE_OWN_CHANNELS + c,
                       threadIdx.x % WIDE_COLUMNS, WIDE_COLUMNS);
    }
}

/* With so few channels a thread has all of them, so no other needs its inputs, and they go straight
 * to its registers. The weights and the terms are shared. */
DEVICE void convolve_narrow(struct grid grid, bool is_int8)
{
    enum { CHUNK = GPU_NARROW_CHUNK_WORDS };
    uint32_t block;
    const struct gpu_task *found = find_block_task(grid, &block);
    if (!found)
        return;
    const struct product product = locate_product(grid, &found->convolve, block,
                                                  GPU_NARROW_CHANNELS, GPU_NARROW_PIXELS, is_int8);
    SHARED(struct four_words, weights, [CHUNK]);
    SHARED(struct gpu_term, terms, [CHUNK * GPU_INT8_WORD_TERMS]);
    PER_THREAD(uint32_t, sums, [GPU_NARROW_CHANNELS][GPU_QUAD]);
    PER_THREAD(struct corner, corners, [GPU_QUAD]);
    EACH_THREAD
    {
        UNROLL
        for (uint32_t i = 0; i < GPU_QUAD; i++)
            OWN(corners)[i] = find_corner(&product, threadIdx.x + i * GPU_BLOCK_THREADS);
        UNROLL
        for (uint32_t c = 0; c < GPU_NARROW_CHANNELS; c++)
            begin_sums(&product, OWN(sums)[c], c);
    }
    for (uint32_t first = 0; first < product.convolution->words; first += CHUNK) {
        uint32_t count = MIN(product.convolution->words - first, (uint32_t)CHUNK);
        EACH_THREAD
        {
            if (threadIdx.x < count)
                weights[threadIdx.x] = product.weights[first + threadIdx.x];
            if (threadIdx.x < count * word_terms(&product))
                terms[threadIdx.x] = product.terms[first * word_terms(&product) + threadIdx.x];
        }
        EACH_THREAD
        {
            for (uint32_t k = 0; k < count; k++) {
                struct four_words own = weights[k];
                uint32_t words[GPU_QUAD];
                UNROLL
                for (uint32_t i = 0; i < GPU_QUAD; i++)
                    words[i] =
                        gather_word(&product, OWN(corners)[i], terms + k * word_terms(&product));
                UNROLL
                for (uint32_t c = 0; c < GPU_NARROW_CHANNELS; c++)
                    add_word(&product, OWN(sums)[c], words, own.word[c]);
            }
        }
    }
    const struct gpu_target out = found->convolve.out;
    EACH_THREAD
    {
        UNROLL
        for (uint32_t c = 0; c < GPU_NARROW_CHANNELS; c++)
            store_sums(grid, &product, &out, OWN(sums)[c], c, threadIdx.x, GPU_BLOCK_THREADS);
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
