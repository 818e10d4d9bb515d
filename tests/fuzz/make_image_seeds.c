/* Writes a small file of each format into the folder given, for fuzz_image to start from. */
#include "io/decode/bytes.h"
#include "tests/fuzz/fuzz.h"
#include "tests/unit/support/rng.h"

#include <jpeglib.h>
#include <limits.h>
#include <png.h>
#include <tiffio.h>
#include <webp/encode.h>

enum { WIDTH = 19, HEIGHT = 17, MAX_SAMPLES = 4 };

static uint8_t pixels[WIDTH * HEIGHT * MAX_SAMPLES];
static const char *folder;

static const char *next_path(void)
{
    static char path[PATH_MAX];
    static int count;
    snprintf(path, sizeof path, "%s/%d", folder, count++);
    return path;
}

static void save(struct bytes head, size_t pixel_bytes)
{
    FILE *stream = fopen(next_path(), "wb");
    require(stream);
    fwrite(head.data, 1, head.size, stream);
    fwrite(pixels, 1, pixel_bytes, stream);
    require(fclose(stream) == 0);
}

static void save_jpeg(J_COLOR_SPACE space, int components, int restarts, bool progressive,
                      struct bytes metadata)
{
    struct jpeg_error_mgr errors;
    struct jpeg_compress_struct info = {.err = jpeg_std_error(&errors)};
    FILE *stream = fopen(next_path(), "wb");
    require(stream);
    jpeg_create_compress(&info);
    jpeg_stdio_dest(&info, stream);
    info.image_width = WIDTH;
    info.image_height = HEIGHT;
    info.in_color_space = space;
    info.input_components = components;
    jpeg_set_defaults(&info);
    info.optimize_coding = TRUE;
    info.restart_interval = (unsigned)restarts;
    if (progressive)
        jpeg_simple_progression(&info);
    jpeg_start_compress(&info, TRUE);
    jpeg_write_marker(&info, JPEG_APP0 + 1, metadata.data, (unsigned)metadata.size);
    for (ptrdiff_t y = 0; y < HEIGHT; y++)
        jpeg_write_scanlines(&info, &(JSAMPROW){pixels + y * WIDTH * components}, 1);
    jpeg_finish_compress(&info);
    jpeg_destroy_compress(&info);
    require(fclose(stream) == 0);
}

static void save_png(png_uint_32 format)
{
    png_image image = {.version = PNG_IMAGE_VERSION,
                       .width = WIDTH,
                       .height = HEIGHT,
                       .format = format,
                       .colormap_entries = 256};
    require(png_image_write_to_file(&image, next_path(), 0, pixels, 0, pixels));
}

static void save_webp(bool lossless)
{
    uint8_t *data;
    size_t size = lossless ? WebPEncodeLosslessRGB(pixels, WIDTH, HEIGHT, WIDTH * 3, &data)
                           : WebPEncodeRGBA(pixels, WIDTH, HEIGHT, WIDTH * 4, 50, &data);
    save((struct bytes){.data = data, .size = size}, 0);
    WebPFree(data);
}

static void save_bmp(uint8_t bits, uint8_t compression)
{
    uint8_t head[54] = {'B', 'M', [14] = 40, [18] = 5, [22] = 3, [28] = bits, [30] = compression};
    head[46] = 3; /* colours */
    save((struct bytes){.data = head, .size = sizeof head}, 200);
}

static void save_tiff(int photometric, int samples, int bits, int compression, int planes)
{
    TIFF *tiff = TIFFOpen(next_path(), "w");
    require(tiff);
    TIFFSetField(tiff, TIFFTAG_IMAGEWIDTH, WIDTH);
    TIFFSetField(tiff, TIFFTAG_IMAGELENGTH, HEIGHT);
    TIFFSetField(tiff, TIFFTAG_PHOTOMETRIC, photometric);
    TIFFSetField(tiff, TIFFTAG_SAMPLESPERPIXEL, samples);
    TIFFSetField(tiff, TIFFTAG_BITSPERSAMPLE, bits);
    TIFFSetField(tiff, TIFFTAG_COMPRESSION, compression);
    TIFFSetField(tiff, TIFFTAG_PLANARCONFIG, planes);
    TIFFSetField(tiff, TIFFTAG_ROWSPERSTRIP, 8);
    TIFFSetField(tiff, TIFFTAG_ORIENTATION, ORIENTATION_RIGHTTOP);
    for (uint32_t strip = 0; strip < TIFFNumberOfStrips(tiff); strip++)
        require(TIFFWriteEncodedStrip(tiff, strip, pixels, TIFFStripSize(tiff)) > 0);
    TIFFClose(tiff);
}

int main(int argc, char **argv)
{
    require(argc == 2);
    folder = argv[1];
    rng_bytes(&(struct rng){.state = 1}, pixels, sizeof pixels);

    struct bytes exif = BYTES_OF("Exif\0\0MM\0*\0\0\0\x08\0\1\x01\x12\0\3\0\0\0\1\0\6\0\0\0\0\0\0");
    struct bytes xmp = BYTES_OF("http://ns.adobe.com/xap/1.0/\0tiff:Orientation=\"3\"");
    save_jpeg(JCS_RGB, 3, 0, false, exif);
    save_jpeg(JCS_RGB, 3, 1, false, xmp);
    save_jpeg(JCS_RGB, 3, 0, true, exif);
    save_jpeg(JCS_GRAYSCALE, 1, 2, false, exif);
    save_jpeg(JCS_CMYK, 4, 0, false, xmp);
    save_png(PNG_FORMAT_RGBA);
    save_png(PNG_FORMAT_RGB_COLORMAP);
    save_webp(false);
    save_webp(true);
    save(BYTES_OF("GIF89a\3\0\2\0\x80\0\0\xFF\0\0\0\0\xFF!\xF9\4\1\0\0\1\0"
                  ",\1\0\1\0\1\0\1\0\x40\2\2\x44\1\0;"),
         0);
    save_bmp(24, 0);
    save_bmp(16, 0);
    save_bmp(8, 1);
    save_bmp(4, 2);
    save(BYTES_OF("P1 3 2 # bits\n010 110"), 0);
    save(BYTES_OF("P3 2 1 300 0 1 2 100 200 300"), 0);
    save(BYTES_OF("P5 5 3 1000 "), 30);
    save(BYTES_OF("P6 5 3 255 "), 45);
    save(BYTES_OF("Pf 5 3 -1.0 "), 60);
    save_tiff(PHOTOMETRIC_RGB, 3, 8, COMPRESSION_NONE, PLANARCONFIG_SEPARATE);
    save_tiff(PHOTOMETRIC_MINISBLACK, 1, 16, COMPRESSION_LZW, PLANARCONFIG_CONTIG);
    save_tiff(PHOTOMETRIC_MINISWHITE, 1, 4, COMPRESSION_PACKBITS, PLANARCONFIG_CONTIG);
    return 0;
}
