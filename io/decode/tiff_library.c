/* The part of tiff_blocks.h that calls libtiff. */
#include "io/decode/tiff_blocks.h"

#include "io/decode/formats.h"
#include "io/decode/tiff_jpeg.h"
#include "io/decode/tiff_stream.h"
#include "src/base/numbers.h"

#include <stdlib.h>

/* Neither LZW, Deflate nor PackBits can compress by more than this. */
enum { MAX_RATIO = 4096 };

static bool jpeg_simd_is_off;

void tiff_assume_no_jpeg_simd(void)
{
    jpeg_simd_is_off = true;
}

/* Whether libtiff's own pixels may depend on the machine. libjpeg-turbo has no SIMD code for deeper
 * samples. */
static bool needs_second_decode(TIFF *tiff)
{
    return !jpeg_simd_is_off && tiff_short(tiff, TIFFTAG_COMPRESSION) == COMPRESSION_JPEG &&
           tiff_short(tiff, TIFFTAG_BITSPERSAMPLE) == 8;
}

/* Reads a strip or tile. Returns 1, 0 if libtiff refuses it, or -1. */
static int read_block(TIFF *tiff, struct tiff_jpeg *jpeg, uint32_t index, uint8_t *block,
                      size_t size, struct prong_error *err)
{
    tmsize_t decoded = TIFFIsTiled(tiff) ? TIFFReadEncodedTile(tiff, index, block, (tmsize_t)size)
                                         : TIFFReadEncodedStrip(tiff, index, block, (tmsize_t)size);
    if (!needs_second_decode(tiff))
        return decoded >= 0;
    if (decoded >= 0)
        return tiff_jpeg_decode(jpeg, index, block, (size_t)decoded, err) < 0 ? -1 : 1;
    tiff_jpeg_skip(jpeg, index);
    return 0;
}

/* Does what TIFFRGBAImageGet does with planes of JPEG, but through read_block. Only the first block
 * must be readable: a later one that is not leaves the pixels of the block before it. */
static int read_jpeg_planes(TIFFRGBAImage *image, struct tiff_jpeg *jpeg, struct block_grid grid,
                            const struct raster *raster, uint32_t *pixels, struct prong_error *err)
{
    TIFF *tiff = image->tif;
    size_t size = grid.width * grid.height;
    uint8_t *blocks = calloc(RGB_CHANNELS, size);
    int result = blocks ? 0 : fail_memory(err);
    grid.planes = 1;
    for (uint64_t i = 0; result >= 0 && i < block_grid_count(grid, raster); i++) {
        struct region region = block_grid_locate(grid, raster, i).region;
        uint32_t x = (uint32_t)region.left, y = (uint32_t)region.top;
        for (uint16_t c = 0; result >= 0 && c < RGB_CHANNELS; c++) {
            uint32_t index = TIFFIsTiled(tiff) ? TIFFComputeTile(tiff, x, y, 0, c)
                                               : TIFFComputeStrip(tiff, y, c);
            result = read_block(tiff, jpeg, index, blocks + c * size, size, err);
            if (result == 0 && i == 0 && c == 0)
                result = tiff_fail(err);
        }
        image->put.separate(image, pixels + (size_t)y * image->width + x, x, y,
                            (uint32_t)region.width, (uint32_t)region.height,
                            (int32_t)grid.width - region.width, raster->size.width - region.width,
                            blocks, blocks + size, blocks + 2 * size, NULL);
    }
    free(blocks);
    return MIN(result, 0);
}

/* libtiff upsamples and converts YCbCr only in its RGBA interface, which skips damaged blocks. */
static int read_ycbcr(struct decoder *decoder, TIFF *tiff, struct tiff_jpeg *jpeg,
                      struct block_grid grid, struct raster *raster, struct prong_error *err)
{
    char message[1024];
    TIFFRGBAImage image;
    if (!TIFFRGBAImageBegin(&image, tiff, 0, message))
        return fail_bad_image(err, "its TIFF data cannot be read: %.160s", message);
    image.req_orientation = image.orientation;
    *raster =
        (struct raster){.size = raster->size, .samples = 4, .bits = 8, .colours = COLOURS_RGB};
    uint32_t *pixels = (uint32_t *)raster_allocate(raster, &decoder->pixels, err);
    int result = pixels ? 0 : -1;
    if (pixels && !image.isContig && needs_second_decode(tiff))
        result = read_jpeg_planes(&image, jpeg, grid, raster, pixels, err);
    else if (pixels && !TIFFRGBAImageGet(&image, pixels, image.width, image.height))
        result = tiff_fail(err);
    TIFFRGBAImageEnd(&image);
    return result;
}

static int read_blocks(struct decoder *decoder, TIFF *tiff, struct tiff_jpeg *jpeg,
                       struct block_grid grid, struct raster *raster, struct prong_error *err)
{
    size_t stride = block_grid_row_bytes(grid, raster, grid.width), size = stride * grid.height;
    if ((TIFFIsTiled(tiff) ? TIFFTileSize64(tiff) : TIFFStripSize64(tiff)) != size)
        return fail_bad_image(err, "its TIFF tags disagree on the size of a block");
    uint8_t *pixels = raster_allocate(raster, &decoder->pixels, err);
    if (!pixels)
        return -1;
    /* Zeroed, since some codecs leave part of a damaged block unwritten. Untouched pages are free.
     */
    uint8_t *block = calloc(size, 1);
    int result = block ? 0 : fail_memory(err);
    for (uint32_t i = 0; result >= 0 && i < block_grid_count(grid, raster); i++) {
        tiff_forget_error();
        result = read_block(tiff, jpeg, i, block, size, err);
        if (result == 0)
            result = tiff_fail(err);
        if (result > 0)
            block_grid_paste(grid, raster, pixels, block_grid_locate(grid, raster, i), block);
    }
    free(block);
    return MIN(result, 0);
}

static bool has_bounded_ratio(int compression)
{
    return compression == COMPRESSION_NONE || compression == COMPRESSION_LZW ||
           compression == COMPRESSION_DEFLATE || compression == COMPRESSION_ADOBE_DEFLATE ||
           compression == COMPRESSION_PACKBITS;
}

static int read_image(struct decoder *decoder, TIFF *tiff, struct tiff_jpeg *jpeg, size_t file_size,
                      struct raster *raster, struct prong_error *err)
{
    uint32_t width = (uint32_t)raster->size.width, height = (uint32_t)raster->size.height;
    if (tiff_long(tiff, TIFFTAG_IMAGEWIDTH) != width ||
        tiff_long(tiff, TIFFTAG_IMAGELENGTH) != height)
        return fail_bad_image(err, "its TIFF tags disagree on its size");
    bool is_planar = tiff_short(tiff, TIFFTAG_PLANARCONFIG) == PLANARCONFIG_SEPARATE;
    struct block_grid grid = {.width = width,
                              .height = MIN(tiff_long(tiff, TIFFTAG_ROWSPERSTRIP), height),
                              .planes = is_planar ? raster->samples : 1};
    if (TIFFIsTiled(tiff)) {
        grid.width = tiff_long(tiff, TIFFTAG_TILEWIDTH);
        grid.height = tiff_long(tiff, TIFFTAG_TILELENGTH);
    }
    struct extent block;
    if (decoder_check_size(decoder, (int64_t)grid.width, (int64_t)grid.height, &block, err) < 0)
        return fail_in(err, "a block of the TIFF");
    /* Tiles that extend far past the image would cost time for pixels that it does not have. */
    if (block_grid_count(grid, raster) / (uint64_t)grid.planes * grid.width * grid.height >
        4 * (uint64_t)IMAGE_MAX_PIXELS)
        return fail_bad_image(err, "its tiles hold far more pixels than the limit");
    int compression = tiff_short(tiff, TIFFTAG_COMPRESSION);
    if (has_bounded_ratio(compression) &&
        (TIFFIsTiled(tiff) ? TIFFTileSize64(tiff) : TIFFStripSize64(tiff)) / MAX_RATIO > file_size)
        return fail_truncated(err);
    if (tiff_short(tiff, TIFFTAG_PHOTOMETRIC) == PHOTOMETRIC_YCBCR) {
        if (compression != COMPRESSION_JPEG || is_planar)
            return read_ycbcr(decoder, tiff, jpeg, grid, raster, err);
        TIFFSetField(tiff, TIFFTAG_JPEGCOLORMODE, JPEGCOLORMODE_RGB);
    }
    return read_blocks(decoder, tiff, jpeg, grid, raster, err);
}

int tiff_read_with_libtiff(struct decoder *decoder, struct bytes file, struct raster *raster,
                           struct prong_error *err)
{
    struct tiff_stream stream = {.file = file};
    TIFF *tiff;
    if (tiff_stream_open(&stream, &tiff, err) < 0)
        return -1;
    struct tiff_jpeg jpeg = {.tiff = tiff, .file = file};
    int result = read_image(decoder, tiff, &jpeg, file.size, raster, err);
    tiff_jpeg_free(&jpeg);
    TIFFClose(tiff);
    return result;
}
