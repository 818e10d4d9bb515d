#include "io/decode/tiff_blocks.h"

#include "io/decode/formats.h"
#include "src/base/numbers.h"

#include <tiff.h>

static uint64_t blocks_across(struct block_grid grid, const struct raster *raster)
{
    return DIVIDE_UP((uint64_t)raster->size.width, grid.width);
}

static uint64_t blocks_down(struct block_grid grid, const struct raster *raster)
{
    return DIVIDE_UP((uint64_t)raster->size.height, grid.height);
}

uint64_t block_grid_count(struct block_grid grid, const struct raster *raster)
{
    return blocks_across(grid, raster) * blocks_down(grid, raster) * (uint64_t)grid.planes;
}

struct block_location block_grid_locate(struct block_grid grid, const struct raster *raster,
                                        uint64_t index)
{
    uint64_t across = blocks_across(grid, raster), down = blocks_down(grid, raster);
    uint64_t left = index % across * grid.width, top = index / across % down * grid.height;
    return (struct block_location){
        .region = {(int)left, (int)top, (int)MIN(grid.width, (uint64_t)raster->size.width - left),
                   (int)MIN(grid.height, (uint64_t)raster->size.height - top)},
        .plane = (int)(index / across / down)};
}

size_t block_grid_row_bytes(struct block_grid grid, const struct raster *raster, size_t width)
{
    return raster_row_bytes(raster, width) / (size_t)grid.planes;
}

/* Tiles are a multiple of 16 pixels wide, so each starts on a byte. A pixel has several samples
 * only if they are whole bytes. */
void block_grid_paste(struct block_grid grid, const struct raster *raster, uint8_t *pixels,
                      struct block_location location, const uint8_t *block)
{
    size_t width = (size_t)location.region.width,
           stride = block_grid_row_bytes(grid, raster, grid.width);
    size_t size = (size_t)raster->bits / 8, pixel_stride = size * (size_t)raster->samples;
    size_t left = (size_t)location.region.left * (size_t)raster->samples * (size_t)raster->bits / 8;
    for (int y = 0; y < location.region.height; y++) {
        uint8_t *row = pixels + (location.region.top + y) * raster->stride + left;
        const uint8_t *from = block + (size_t)y * stride;
        if (grid.planes == 1)
            memcpy(row, from, raster_row_bytes(raster, width));
        for (size_t x = 0; grid.planes > 1 && x < width; x++)
            for (size_t i = 0; i < size; i++)
                row[x * pixel_stride + (size_t)location.plane * size + i] = from[x * size + i];
    }
}

static void reverse_bits(uint8_t *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++) {
        unsigned byte = bytes[i];
        byte = (byte & 0x0F) << 4 | byte >> 4;
        byte = (byte & 0x33) << 2 | (byte >> 2 & 0x33);
        bytes[i] = (uint8_t)((byte & 0x55) << 1 | (byte >> 1 & 0x55));
    }
}

static int check_blocks(const struct ifd *ifd, struct ifd_field offsets, size_t first,
                        struct block_grid grid, const struct raster *raster,
                        struct prong_error *err)
{
    for (size_t i = first; i < offsets.count; i++) {
        struct region region = block_grid_locate(grid, raster, i - first).region;
        size_t size = block_grid_row_bytes(grid, raster, grid.width) * (size_t)(region.height - 1) +
                      block_grid_row_bytes(grid, raster, (size_t)region.width);
        if (!bytes_in_bounds(ifd->file, (uint64_t)ifd_field_value(offsets, i), size))
            return fail_truncated(err);
    }
    return 0;
}

int tiff_read_uncompressed(struct decoder *decoder, const struct ifd *ifd, struct raster *raster,
                           struct prong_error *err)
{
    struct ifd_field offsets = ifd_find(ifd, TIFFTAG_STRIPOFFSETS);
    int64_t width = raster->size.width;
    int64_t height = ifd_value(ifd, TIFFTAG_ROWSPERSTRIP, raster->size.height);
    if (!offsets.count) {
        offsets = ifd_find(ifd, TIFFTAG_TILEOFFSETS);
        width = ifd_value(ifd, TIFFTAG_TILEWIDTH, 0);
        height = ifd_value(ifd, TIFFTAG_TILELENGTH, 0);
    }
    if (!offsets.count || width <= 0 || width > INT32_MAX || height <= 0)
        return fail_bad_image(err, "it is a TIFF with no strips or tiles");
    bool is_planar = ifd_value(ifd, TIFFTAG_PLANARCONFIG, 0) == PLANARCONFIG_SEPARATE;
    struct block_grid grid = {.width = (uint64_t)width,
                              .height = (uint64_t)height,
                              .planes = is_planar ? raster->samples : 1};
    /* Of several offsets for a block that is the whole image, Pillow takes the last. */
    bool is_whole = !is_planar && width == raster->size.width && height == raster->size.height;
    size_t first = is_whole ? offsets.count - 1 : 0;
    if (check_blocks(ifd, offsets, first, grid, raster, err) < 0)
        return -1;
    uint8_t *pixels = raster_allocate(raster, &decoder->pixels, err);
    if (!pixels)
        return -1;
    size_t size = (size_t)raster->stride * (size_t)raster->size.height;
    memset(pixels, 0, size); /* for blocks that have no offset */
    for (size_t i = 0; i < MIN(offsets.count - first, block_grid_count(grid, raster)); i++)
        block_grid_paste(grid, raster, pixels, block_grid_locate(grid, raster, i),
                         ifd->file.data + ifd_field_value(offsets, first + i));
    if (ifd_value(ifd, TIFFTAG_FILLORDER, 0) == FILLORDER_LSB2MSB)
        reverse_bits(pixels, size);
    raster->big_endian = ifd->big_endian;
    return 0;
}
