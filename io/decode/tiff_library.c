/* The part of tiff_blocks.h that calls libtiff. */
#include "io/decode/tiff_blocks.h"

#include "io/decode/formats.h"
#include "io/decode/tiff_jpeg.h"
#include "src/base/numbers.h"

#include <stdlib.h>
#include <tiffio.h>

/* Neither LZW, Deflate nor PackBits can compress by more than this. */
enum { MAX_RATIO = 4096 };

/* libtiff 4.5.0 added message handlers for each file. */
#define HAS_FILE_HANDLERS (TIFFLIB_VERSION >= 20221213)

/* Thread-local, because the global handler of an older libtiff gets no pointer of ours. */
static _Thread_local char first_error[160];

__attribute__((format(printf, 2, 0))) static void on_error(const char *module, const char *format,
                                                           va_list arguments)
{
    (void)module;
    if (!*first_error)
        vsnprintf(first_error, sizeof first_error, format, arguments);
    first_error[strcspn(first_error, "\n")] = '\0';
}

void tiff_install_global_handlers(void)
{
#if !HAS_FILE_HANDLERS
    TIFFSetErrorHandler(on_error);
    TIFFSetWarningHandler(NULL);
#endif
}

static int fail_in_libtiff(struct prong_error *err)
{
    return fail_bad_image(err, "its TIFF data cannot be read%s%s", *first_error ? ": " : "",
                          first_error);
}

struct stream {
    struct bytes file;
    uint64_t at;
};

static tmsize_t on_read(thandle_t handle, void *out, tmsize_t size)
{
    struct stream *stream = handle;
    struct bytes rest = bytes_after(stream->file, stream->at);
    size_t count = MIN((size_t)size, rest.size);
    memcpy(out, rest.data, count);
    stream->at += count;
    return (tmsize_t)count;
}

static toff_t on_seek(thandle_t handle, toff_t offset, int from)
{
    struct stream *stream = handle;
    stream->at = offset + (from == SEEK_CUR   ? stream->at
                           : from == SEEK_END ? stream->file.size
                                              : 0);
    return stream->at;
}

static int on_close(thandle_t handle)
{
    (void)handle;
    return 0;
}

static toff_t on_size(thandle_t handle)
{
    return ((struct stream *)handle)->file.size;
}

static int on_map(thandle_t handle, void **base, toff_t *size)
{
    struct stream *stream = handle;
    *base = (void *)stream->file.data;
    *size = stream->file.size;
    return 1;
}

#if HAS_FILE_HANDLERS
/* Both return 1, which keeps the message from the global handlers. */
__attribute__((format(printf, 4, 0))) static int
on_file_error(TIFF *tiff, void *context, const char *module, const char *format, va_list arguments)
{
    (void)tiff;
    (void)context;
    on_error(module, format, arguments);
    return 1;
}

static int on_file_warning(TIFF *tiff, void *context, const char *module, const char *format,
                           va_list arguments)
{
    (void)tiff;
    (void)context;
    (void)module;
    (void)format;
    (void)arguments;
    return 1;
}
#endif

/* A file that is opened for reading is never written, so on_read also serves as the write hook. */
static int open_stream(struct stream *stream, TIFF **tiff, struct prong_error *err)
{
    *first_error = '\0';
#if HAS_FILE_HANDLERS
    TIFFOpenOptions *options = TIFFOpenOptionsAlloc();
    if (!options)
        return fail_memory(err);
    TIFFOpenOptionsSetErrorHandlerExtR(options, on_file_error, NULL);
    TIFFOpenOptionsSetWarningHandlerExtR(options, on_file_warning, NULL);
    *tiff = TIFFClientOpenExt("TIFF", "rC", stream, on_read, on_read, on_seek, on_close, on_size,
                              on_map, NULL, options);
    TIFFOpenOptionsFree(options);
#else
    *tiff = TIFFClientOpen("TIFF", "rC", stream, on_read, on_read, on_seek, on_close, on_size,
                           on_map, NULL);
#endif
    return *tiff ? 0 : fail_in_libtiff(err);
}

static uint16_t short_field(TIFF *tiff, uint32_t tag)
{
    uint16_t value = 0;
    TIFFGetFieldDefaulted(tiff, tag, &value);
    return value;
}

static uint32_t long_field(TIFF *tiff, uint32_t tag)
{
    uint32_t value = 0;
    TIFFGetFieldDefaulted(tiff, tag, &value);
    return value;
}

static bool jpeg_simd_is_off;

void tiff_assume_no_jpeg_simd(void)
{
    jpeg_simd_is_off = true;
}

/* Whether libtiff's own pixels may depend on the machine. libjpeg-turbo has no SIMD code for deeper
 * samples. */
static bool needs_second_decode(TIFF *tiff)
{
    return !jpeg_simd_is_off && short_field(tiff, TIFFTAG_COMPRESSION) == COMPRESSION_JPEG &&
           short_field(tiff, TIFFTAG_BITSPERSAMPLE) == 8;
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
                result = fail_in_libtiff(err);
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
        result = fail_in_libtiff(err);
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
        *first_error = '\0';
        result = read_block(tiff, jpeg, i, block, size, err);
        if (result == 0)
            result = fail_in_libtiff(err);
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
    if (long_field(tiff, TIFFTAG_IMAGEWIDTH) != width ||
        long_field(tiff, TIFFTAG_IMAGELENGTH) != height)
        return fail_bad_image(err, "its TIFF tags disagree on its size");
    bool is_planar = short_field(tiff, TIFFTAG_PLANARCONFIG) == PLANARCONFIG_SEPARATE;
    struct block_grid grid = {.width = width,
                              .height = MIN(long_field(tiff, TIFFTAG_ROWSPERSTRIP), height),
                              .planes = is_planar ? raster->samples : 1};
    if (TIFFIsTiled(tiff)) {
        grid.width = long_field(tiff, TIFFTAG_TILEWIDTH);
        grid.height = long_field(tiff, TIFFTAG_TILELENGTH);
    }
    struct extent block;
    if (decoder_check_size(decoder, (int64_t)grid.width, (int64_t)grid.height, &block, err) < 0)
        return fail_in(err, "a block of the TIFF");
    /* Tiles that extend far past the image would cost time for pixels that it does not have. */
    if (block_grid_count(grid, raster) / (uint64_t)grid.planes * grid.width * grid.height >
        4 * (uint64_t)IMAGE_MAX_PIXELS)
        return fail_bad_image(err, "its tiles hold far more pixels than the limit");
    int compression = short_field(tiff, TIFFTAG_COMPRESSION);
    if (has_bounded_ratio(compression) &&
        (TIFFIsTiled(tiff) ? TIFFTileSize64(tiff) : TIFFStripSize64(tiff)) / MAX_RATIO > file_size)
        return fail_truncated(err);
    if (short_field(tiff, TIFFTAG_PHOTOMETRIC) == PHOTOMETRIC_YCBCR) {
        if (compression != COMPRESSION_JPEG || is_planar)
            return read_ycbcr(decoder, tiff, jpeg, grid, raster, err);
        TIFFSetField(tiff, TIFFTAG_JPEGCOLORMODE, JPEGCOLORMODE_RGB);
    }
    return read_blocks(decoder, tiff, jpeg, grid, raster, err);
}

int tiff_read_with_libtiff(struct decoder *decoder, struct bytes file, struct raster *raster,
                           struct prong_error *err)
{
    struct stream stream = {.file = file};
    TIFF *tiff;
    if (open_stream(&stream, &tiff, err) < 0)
        return -1;
    struct tiff_jpeg jpeg = {.tiff = tiff, .file = file};
    int result = read_image(decoder, tiff, &jpeg, file.size, raster, err);
    tiff_jpeg_free(&jpeg);
    TIFFClose(tiff);
    return result;
}
