/* A tile: the DCT coefficients of 4x4 JPEG blocks, coded so that each block unpacks and transforms
 * in a vector lane, or a GPU thread, of its own. docs/pack-format.md describes the code. The
 * arithmetic here is libjpeg-turbo's accurate decoder, and defines the result on every device. */
#ifndef PRONG_PIXEL_TILE_H
#define PRONG_PIXEL_TILE_H

#include "src/base/numbers.h"

#include <stdint.h>

enum {
    BLOCK_SIDE = 8,
    BLOCK_COEFFICIENTS = 64,
    TILE_SIDE = 32,
    TILE_LANES = 16,
    TILE_PAIRS = 32,
    TILE_MAX_WIDTH = 14,
    TILE_MAX_LANE_BITS = 1 << 24, /* more than a row of the widest JPEG takes */
    /* Decoders may read, and ignore, the words this far around a tile's first ones. */
    TILE_BYTES_BEFORE = 64,
    TILE_BYTES_AFTER = 33 * 64,
};

struct tile {
    /* Where the tile begins in each lane's bit stream. */
    uint32_t first_bit;
    /* The bits that each coefficient takes in every lane: two to a byte, low half first. */
    uint8_t widths[TILE_PAIRS];
};

/* The same coefficients in 16 bits each. */
struct unpacked_tile {
    int16_t pairs[TILE_PAIRS][TILE_LANES][2];
};

/* Coefficients are stored by column, with the rows of each in the order 0 4 2 6 1 3 5 7: the pairs
 * that the IDCT multiplies and adds. Returns row * 8 + column for the one stored at `index`. */
ANY_DEVICE int tile_coefficient(int index)
{
    return (0x75316240 >> (index % 8 * 4) & 7) * BLOCK_SIDE + index / 8;
}

ANY_DEVICE int tile_width(const struct tile *tile, int index)
{
    return tile->widths[index / 2] >> (index % 2 * 4) & 15;
}

/* Lanes take the blocks in Z order, which vector units turn into rows with no crossing shuffle. */
ANY_DEVICE int tile_block_x(int lane)
{
    return (lane & 1) | (lane >> 1 & 2);
}

ANY_DEVICE int tile_block_y(int lane)
{
    return (lane >> 1 & 1) | (lane >> 2 & 2);
}

ANY_DEVICE int tile_lane(int block_x, int block_y)
{
    return (block_x & 1) | (block_y & 1) << 1 | (block_x & 2) << 1 | (block_y & 2) << 2;
}

/* The accurate IDCT's butterflies multiplied out, which is exact. */
enum {
    IDCT_ONE = 8192,
    IDCT_COLUMN_SHIFT = 11,
    IDCT_COLUMN_BIAS = 1 << (IDCT_COLUMN_SHIFT - 1),
    IDCT_ROW_SHIFT = 18,
    IDCT_ROW_BIAS = (1 << (IDCT_ROW_SHIFT - 1)) + (128 << IDCT_ROW_SHIFT),
};
#define IDCT_EVEN_FACTORS /* of inputs 2 and 6 */ \
    {                                             \
        {10703, 4433},                            \
        {                                         \
            4433, -10704                          \
        }                                         \
    }
#define IDCT_ODD_FACTORS /* of inputs 1, 3, 5 and 7 */                                       \
    {                                                                                        \
        {11363, 9633, 6437, 2260}, {9633, -2259, -11362, -6436}, {6437, -11362, 2261, 9633}, \
        {                                                                                    \
            2260, -6436, 9633, -11363                                                        \
        }                                                                                    \
    }

/* One 8-point transform. The sums wrap, as they do in a vector lane. */
ANY_DEVICE void idct_line(const int16_t in[BLOCK_SIDE], uint32_t bias, int32_t out[BLOCK_SIDE])
{
    const int even_factors[2][2] = IDCT_EVEN_FACTORS, odd_factors[4][4] = IDCT_ODD_FACTORS;
    for (int i = 0; i < 4; i++) {
        int inner = i == 1 || i == 2;
        const int *e = even_factors[inner], *o = odd_factors[i];
        int32_t even_0_4 = (inner ? in[0] - in[4] : in[0] + in[4]) * IDCT_ONE;
        int32_t even_2_6 = in[2] * e[0] + in[6] * e[1];
        uint32_t even = (uint32_t)(i < 2 ? even_0_4 + even_2_6 : even_0_4 - even_2_6) + bias;
        uint32_t odd = (uint32_t)(in[1] * o[0] + in[3] * o[1] + in[5] * o[2] + in[7] * o[3]);
        out[i] = (int32_t)(even + odd);
        out[7 - i] = (int32_t)(even - odd);
    }
}

ANY_DEVICE uint8_t clamp_pixel(int value)
{
    return (uint8_t)CLAMP(value, 0, 255);
}

/* "Fancy" upsampling: 3/4 of the nearest chroma sample and 1/4 of the next, on both axes. A column
 * is 3 * near row + far row. Without vertical subsampling both rows are the same. */
ANY_DEVICE int upsample_bias(int vertical, int odd_output)
{
    return vertical ? 8 - odd_output : 4 + 4 * odd_output;
}

ANY_DEVICE uint8_t upsample_pixel(int near_column, int far_column, int bias)
{
    return (uint8_t)((3 * near_column + far_column + bias) >> 4);
}

ANY_DEVICE void ycc_to_rgb_pixel(int y, int cb, int cr, uint8_t rgb[3])
{
    cb -= 128;
    cr -= 128;
    rgb[0] = clamp_pixel(y + ((91881 * cr + 32768) >> 16));
    rgb[1] = clamp_pixel(y + ((-22554 * cb - 46802 * cr + 32768) >> 16));
    rgb[2] = clamp_pixel(y + ((116130 * cb + 32768) >> 16));
}

#endif
