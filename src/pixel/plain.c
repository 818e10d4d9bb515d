/* The plain C kernels: the reference that every faster one is tested against. */
#include "src/pixel/isas.h"
#include "src/pixel/portable.h"

#include <string.h>

static void resize_across(const struct planes *out, const struct planes *in,
                          const struct tap_table *table)
{
    for (int c = 0; c < in->channels; c++)
        for (int y = 0; y < in->height; y++) {
            const uint8_t *row = in->plane[c] + y * in->stride;
            for (int x = 0; x < table->outputs; x++) {
                int32_t sum = 0;
                for (ptrdiff_t t = 0; t < table->taps; t++)
                    sum += row[table->start[x] + t] * table->weights[t * table->stride + x];
                out->plane[c][y * out->stride + x] = filter_round(sum);
            }
        }
}

static void resize_down(const struct planes *out, const struct planes *in,
                        const struct tap_table *table)
{
    for (int c = 0; c < in->channels; c++)
        for (int y = 0; y < table->outputs; y++) {
            const uint8_t *top = in->plane[c] + table->start[y] * in->stride;
            for (int x = 0; x < in->width; x++) {
                int32_t sum = 0;
                for (ptrdiff_t t = 0; t < table->taps; t++)
                    sum += top[t * in->stride + x] * table->weights[t * table->stride + y];
                out->plane[c][y * out->stride + x] = filter_round(sum);
            }
        }
}

static void unpack_block(const struct tile_run *run, const struct tile *tile, int lane,
                         int16_t block[BLOCK_COEFFICIENTS])
{
    uint32_t bit = tile->first_bit;
    for (int i = 0; i < BLOCK_COEFFICIENTS; i++) {
        int width = tile_width(tile, i);
        const uint32_t *word = run->words + (size_t)(bit / 32) * TILE_LANES + lane;
        uint32_t bits = (uint32_t)(((uint64_t)word[TILE_LANES] << 32 | word[0]) >> bit % 32);
        int32_t value = width ? (int32_t)(bits << (32 - width)) >> (32 - width) : 0;
        block[tile_coefficient(i)] = (int16_t)(value * run->quant[i]);
        bit += (uint32_t)width;
    }
}

static void transform_block(uint8_t *out, ptrdiff_t stride, const int16_t *block)
{
    int16_t rows[BLOCK_SIDE][BLOCK_SIDE], column[BLOCK_SIDE];
    int32_t sums[BLOCK_SIDE];
    for (int x = 0; x < BLOCK_SIDE; x++) {
        for (int y = 0; y < BLOCK_SIDE; y++)
            column[y] = block[y * BLOCK_SIDE + x];
        idct_line(column, IDCT_COLUMN_BIAS, sums);
        for (int y = 0; y < BLOCK_SIDE; y++)
            rows[y][x] = (int16_t)(sums[y] >> IDCT_COLUMN_SHIFT);
    }
    for (int y = 0; y < BLOCK_SIDE; y++) {
        idct_line(rows[y], IDCT_ROW_BIAS, sums);
        for (int x = 0; x < BLOCK_SIDE; x++)
            out[y * stride + x] = clamp_pixel(sums[x] >> IDCT_ROW_SHIFT);
    }
}

static void load_block(const struct tile_run *run, const struct unpacked_tile *tile, int lane,
                       int16_t block[BLOCK_COEFFICIENTS])
{
    for (int i = 0; i < BLOCK_COEFFICIENTS; i++)
        block[tile_coefficient(i)] = (int16_t)(tile->pairs[i / 2][lane][i % 2] * run->quant[i]);
}

/* If `tiles` is NULL, unpacks those of `run`. */
static void transform_tiles(uint8_t *out, ptrdiff_t stride, const struct unpacked_tile *tiles,
                            const struct tile_run *run)
{
    for (int t = 0; t < run->count; t++)
        for (int lane = 0; lane < TILE_LANES; lane++) {
            int top = tile_block_y(lane) * BLOCK_SIDE;
            int left = t * TILE_SIDE + tile_block_x(lane) * BLOCK_SIDE;
            if (top >= run->end_row || top + BLOCK_SIDE <= run->first_row)
                continue;
            int16_t block[BLOCK_COEFFICIENTS];
            if (tiles)
                load_block(run, &tiles[t], lane, block);
            else
                unpack_block(run, &run->tiles[t], lane, block);
            transform_block(out + top * stride + left, stride, block);
        }
}

static void decode_tiles(uint8_t *out, ptrdiff_t stride, const struct tile_run *run)
{
    transform_tiles(out, stride, NULL, run);
}

static void upsample_row(uint8_t *out, const uint8_t *near, const uint8_t *far, int count,
                         bool vertical)
{
    for (int x = 0; x < 2 * count; x++) {
        int nearest = x / 2, next = x % 2 ? nearest + 1 : nearest - 1;
        out[x] = upsample_pixel(3 * near[nearest] + far[nearest], 3 * near[next] + far[next],
                                upsample_bias(vertical, x % 2));
    }
}

static void ycc_to_rgb(const struct planes *image)
{
    for (int y = 0; y < image->height; y++)
        for (ptrdiff_t i = y * image->stride; i < y * image->stride + image->width; i++) {
            uint8_t rgb[RGB_CHANNELS];
            ycc_to_rgb_pixel(image->plane[0][i], image->plane[1][i], image->plane[2][i], rgb);
            for (int c = 0; c < RGB_CHANNELS; c++)
                image->plane[c][i] = rgb[c];
        }
}

ALWAYS_INLINE void look_up_as(void *out, size_t value_bytes, const uint8_t *in, size_t count,
                              const uint32_t *table, size_t tables)
{
    for (size_t pixel = 0; pixel < count; pixel += tables)
        for (size_t i = pixel; i < pixel + tables && i < count; i++) {
            uint32_t value = table[(i - pixel) * 256 + in[i]];
            if (value_bytes == sizeof(uint16_t))
                ((uint16_t *)out)[i] = (uint16_t)value;
            else
                ((uint32_t *)out)[i] = value;
        }
}

/* No isa replaces this: gathers measured slower. */
static void look_up(void *out, size_t value_bytes, const uint8_t *in, size_t count,
                    const uint32_t *table, int tables)
{
    if (tables == 1 && value_bytes == sizeof(uint16_t))
        look_up_as(out, sizeof(uint16_t), in, count, table, 1);
    else if (tables == 1)
        look_up_as(out, sizeof(uint32_t), in, count, table, 1);
    else if (value_bytes == sizeof(uint16_t))
        look_up_as(out, sizeof(uint16_t), in, count, table, RGB_CHANNELS);
    else
        look_up_as(out, sizeof(uint32_t), in, count, table, RGB_CHANNELS);
}

static void fill(uint8_t *out, uint8_t value, size_t count)
{
    memset(out, value, count);
}

void kernels_add_plain(struct kernels *kernels)
{
    add_portable(kernels);
    kernels_add_plain_stages(kernels);
    kernels_add_tensor_stages(kernels);
    kernels->fill = fill;
    kernels->resize_across = resize_across;
    kernels->resize_down = resize_down;
    kernels->decode_tiles = decode_tiles;
    kernels->transform_tiles = transform_tiles;
    kernels->upsample_row = upsample_row;
    kernels->ycc_to_rgb = ycc_to_rgb;
    kernels->look_up = look_up;
}
