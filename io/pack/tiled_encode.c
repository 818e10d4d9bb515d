#include "io/pack/tiled_encode.h"

#include <string.h>

enum { TILE_BLOCKS = TILE_SIDE / BLOCK_SIDE, WORD_ROW_BYTES = TILE_LANES * sizeof(uint32_t) };

struct lane_writer {
    uint32_t *words;
    uint32_t bit;
};

/* The fewest bits that hold each lane's value in two's complement: none if all are zero. */
static int width_of(const int16_t values[TILE_LANES])
{
    uint16_t any = 0, magnitude = 0;
    for (int lane = 0; lane < TILE_LANES; lane++) {
        any |= (uint16_t)values[lane];
        magnitude |= (uint16_t)(values[lane] ^ (values[lane] >> 15));
    }
    return any ? 32 - __builtin_clz((unsigned)magnitude << 1 | 1) : 0;
}

static void write_values(struct lane_writer *writer, const int16_t values[TILE_LANES], int width)
{
    uint32_t *restrict word = writer->words + (size_t)(writer->bit / 32) * TILE_LANES;
    uint32_t shift = writer->bit % 32, mask = (1u << width) - 1;
    for (int lane = 0; lane < TILE_LANES; lane++) {
        uint32_t bits = (uint32_t)values[lane] & mask;
        word[lane] |= bits << shift;
        word[TILE_LANES + lane] = bits >> 1 >> (31 - shift);
    }
    writer->bit += (uint32_t)width;
}

/* Blocks outside the image, for which `rows` has a NULL or is too short, are zero. */
static bool encode_tile(const int16_t *const rows[TILE_BLOCKS], int first_block, int blocks_across,
                        struct tile *tile, struct lane_writer *writer)
{
    int16_t values[BLOCK_COEFFICIENTS][TILE_LANES] = {{0}};
    for (int lane = 0; lane < TILE_LANES; lane++) {
        const int16_t *row = rows[tile_block_y(lane)];
        ptrdiff_t x = first_block + tile_block_x(lane);
        for (int i = 0; row && x < blocks_across && i < BLOCK_COEFFICIENTS; i++)
            values[i][lane] = row[x * BLOCK_COEFFICIENTS + i];
    }
    tile->first_bit = writer->bit;
    for (int i = 0; i < BLOCK_COEFFICIENTS; i++) {
        const int16_t *coefficient = values[tile_coefficient(i)];
        int width = width_of(coefficient);
        if (width > TILE_MAX_WIDTH)
            return false;
        tile->widths[i / 2] |= (uint8_t)(width << (i % 2 * 4));
        if (width)
            write_values(writer, coefficient, width);
    }
    return true;
}

static int encode_row(const struct coefficients *image, const struct tiled_layout *layout, int c,
                      int tile_row, const struct kernels *kernels, struct buffer *out,
                      struct prong_error *err)
{
    const struct tiled_component *component = &layout->component[c];
    const int16_t *rows[TILE_BLOCKS];
    for (int y = 0; y < TILE_BLOCKS; y++) {
        int row = tile_row * TILE_BLOCKS + y;
        bool inside = row * BLOCK_SIDE < component->samples.height;
        rows[y] = inside ? image->block_row(image->context, c, row) : NULL;
    }
    size_t offset = out->size;
    size_t max_words =
        (size_t)component->tiles_across * BLOCK_COEFFICIENTS * TILE_MAX_WIDTH / 32 + 2;
    if (buffer_append(out, NULL, component->words_offset + max_words * WORD_ROW_BYTES, err) < 0)
        return -1;
    struct tile *tiles = (struct tile *)(out->data + offset);
    struct lane_writer writer = {.words =
                                     (uint32_t *)(out->data + offset + component->words_offset)};
    int blocks_across = DIVIDE_UP(component->samples.width, BLOCK_SIDE);
    for (int t = 0; t < component->tiles_across; t++)
        if (!encode_tile(rows, t * TILE_BLOCKS, blocks_across, &tiles[t], &writer))
            return 0;

    size_t size = component->words_offset + (size_t)DIVIDE_UP(writer.bit, 32) * WORD_ROW_BYTES;
    out->size = offset + size;
    struct tile_row *entries = (struct tile_row *)(out->data + layout->rows_offset);
    entries[component->first_row + tile_row] =
        (struct tile_row){.checksum = kernels->hash(out->data + offset, size),
                          .offset = (uint32_t)offset,
                          .size = (uint32_t)size};
    return 1;
}

int tiled_encode(const struct coefficients *image, const struct kernels *kernels,
                 struct buffer *out, struct pack_entry *entry, struct prong_error *err)
{
    struct tiled_layout layout = tiled_layout_of(image->kind, image->size);
    out->size = 0;
    if (buffer_append(out, NULL, layout.head_bytes, err) < 0)
        return -1;
    uint16_t *quant = (uint16_t *)out->data;
    for (int c = 0; c < layout.components; c++)
        for (int i = 0; i < BLOCK_COEFFICIENTS; i++)
            *quant++ = image->quant[c][tile_coefficient(i)];

    /* Rows are stored in image order, so that a crop is one byte range. A row of 4:2:0 chroma
     * lies between the two rows of luma that it serves. */
    for (int row = 0; row < layout.component[0].tile_rows; row++)
        for (int c = 0; c < layout.components; c++) {
            int shift = c ? layout.chroma_shift_y : 0;
            int result =
                row & shift ? 1 : encode_row(image, &layout, c, row >> shift, kernels, out, err);
            if (result <= 0)
                return result;
        }
    *entry = (struct pack_entry){.checksum = kernels->hash(out->data, layout.head_bytes),
                                 .size = (uint32_t)out->size,
                                 .kind = image->kind,
                                 .width = (uint32_t)image->size.width,
                                 .height = (uint32_t)image->size.height};
    return 1;
}
