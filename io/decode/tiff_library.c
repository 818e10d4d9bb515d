/* The part of tiff_blocks.h that calls libtiff. */
#include "io/decode/tiff_blocks.h"

#include "io/decode/formats.h"
#include "src/base/numbers.h"

#include <stdlib.h>
#include <tiffio.h>

/* Neither LZW, Deflate nor PackBits can pack tighter. */
enum { MAX_RATIO = 4096 };

/* Before 4.5, libtiff has only one handler for all its files. */
static _Thread_local char first_error[160];

__attribute__((format(printf, 2, 0))) static void on_error(const char *module, const char *format,
                                                           va_list arguments)
{
    (void)module;
    if (!*first_error)
        vsnprintf(first_error, sizeof first_error, format, arguments);
    first_error[strcspn(first_error, "\n")] = '\0';
}

__attribute__((constructor)) static void catch_messages(void)
{
    TIFFSetErrorHandler(on_error);
    TIFFSetWarningHandler(NULL);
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

/* libtiff upsamples and converts YCbCr only into RGBA, and there passes over damaged blocks. */
static int read_ycbcr(struct decoder *decoder, TIFF *tiff, struct raster *raster,
                      struct prong_error *err)
{
    char message[1024];
    TIFFRGBAImage image;
    if (!TIFFRGBAImageBegin(&image, tiff, 0, message))
        return fail_bad_image(err, "its TIFF data cannot be read: %.160s", message);
    image.req_orientation = image.orientation;
    *raster =
        (struct raster){.size = raster->size, .samples = 4, .bits = 8, .colours = COLOURS_RGB};
    uint8_t *pixels = raster_allocate(raster, &decoder->pixels, err);
    int result = pixels ? 0 : -1;
    if (pixels && !TIFFRGBAImageGet(&image, (uint32_t *)pixels, image.width, image.height))
        result = fail_in_libtiff(err);
    TIFFRGBAImageEnd(&image);
    return result;
}

static int read_blocks(struct decoder *decoder, TIFF *tiff, struct block_grid grid,
                       struct raster *raster, struct prong_error *err)
{
    bool is_tiled = TIFFIsTiled(tiff);
    size_t stride = block_grid_row_bytes(grid, raster, grid.width), size = stride * grid.height;
    if ((is_tiled ? TIFFTileSize64(tiff) : TIFFStripSize64(tiff)) != size)
        return fail_bad_image(err, "its TIFF tags disagree on the size of a block");
    uint8_t *pixels = raster_allocate(raster, &decoder->pixels, err);
    if (!pixels)
        return -1;
    /* Some codecs leave part of a damaged block unwritten. This costs nothing until it is used. */
    uint8_t *block = calloc(size, 1);
    int result = block ? 0 : fail_memory(err);
    for (uint32_t i = 0; result == 0 && i < block_grid_count(grid, raster); i++) {
        *first_error = '\0';
        if ((is_tiled ? TIFFReadEncodedTile(tiff, i, block, (tmsize_t)size)
                      : TIFFReadEncodedStrip(tiff, i, block, (tmsize_t)size)) < 0)
            result = fail_in_libtiff(err);
        else
            block_grid_paste(grid, raster, pixels, block_grid_place(grid, raster, i), block);
    }
    free(block);
    return result;
}

static bool has_bounded_ratio(int compression)
{
    return compression == COMPRESSION_NONE || compression == COMPRESSION_LZW ||
           compression == COMPRESSION_DEFLATE || compression == COMPRESSION_ADOBE_DEFLATE ||
           compression == COMPRESSION_PACKBITS;
}

static int read_image(struct decoder *decoder, TIFF *tiff, size_t file_size, struct raster *raster,
                      struct prong_error *err)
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
    if (decoder_take_size(decoder, (int64_t)grid.width, (int64_t)grid.height, &block, err) < 0)
        return fail_in(err, "a block of the TIFF");
    /* Tiles that jut far out of the image would cost time for pixels that it does not have. */
    if (block_grid_count(grid, raster) / (uint64_t)grid.planes * grid.width * grid.height >
        4 * (uint64_t)IMAGE_MAX_PIXELS)
        return fail_bad_image(err, "its tiles hold far more pixels than the limit");
    int compression = short_field(tiff, TIFFTAG_COMPRESSION);
    if (has_bounded_ratio(compression) &&
        (TIFFIsTiled(tiff) ? TIFFTileSize64(tiff) : TIFFStripSize64(tiff)) / MAX_RATIO > file_size)
        return fail_cut_short(err);
    if (short_field(tiff, TIFFTAG_PHOTOMETRIC) == PHOTOMETRIC_YCBCR) {
        if (compression != COMPRESSION_JPEG || is_planar)
            return read_ycbcr(decoder, tiff, raster, err);
        TIFFSetField(tiff, TIFFTAG_JPEGCOLORMODE, JPEGCOLORMODE_RGB);
    }
    return read_blocks(decoder, tiff, grid, raster, err);
}

int tiff_read_with_libtiff(struct decoder *decoder, struct bytes file, struct raster *raster,
                           struct prong_error *err)
{
    struct stream stream = {.file = file, .at = 0};
    *first_error = '\0';
    /* A file that is opened for reading is never written, so any function will do for that. */
    TIFF *tiff = TIFFClientOpen("TIFF", "rC", &stream, on_read, on_read, on_seek, on_close, on_size,
                                on_map, NULL);
    if (!tiff)
        return fail_in_libtiff(err);
    int result = read_image(decoder, tiff, file.size, raster, err);
    TIFFClose(tiff);
    return result;
}
