#include "io/decode/png.h"

#include <png.h>
#include <string.h>

struct input {
    const uint8_t *at;
    size_t left;
};

static void on_error(png_structp png, png_const_charp message)
{
    error_set(png_get_error_ptr(png), true, "%s", message);
    png_longjmp(png, 1);
}

static void on_warning(png_structp png, png_const_charp message)
{
    (void)png;
    (void)message;
}

static void on_read(png_structp png, png_bytep out, size_t size)
{
    struct input *input = png_get_io_ptr(png);
    if (size > input->left)
        png_error(png, "the file is cut short");
    memcpy(out, input->at, size);
    input->at += size;
    input->left -= size;
}

static int decode(struct decoder *decoder, png_structp png, png_infop info, struct planes *image,
                  struct prong_error *err)
{
    if (setjmp(png_jmpbuf(png)))
        return -1;
    png_read_info(png, info);
    png_uint_32 width = png_get_image_width(png, info), height = png_get_image_height(png, info);
    if (decoder_check_size(width, height, err) < 0)
        return -1;
    png_set_expand(png);
    png_set_strip_16(png);
    png_set_strip_alpha(png);
    int passes = png_set_interlace_handling(png);
    png_read_update_info(png, info);

    int channels = png_get_channels(png, info);
    struct planes rows;
    struct extent row_bytes = {(int)png_get_rowbytes(png, info), (int)height};
    if (planes_allocate(&rows, &decoder->interleaved, row_bytes, 1, err) < 0)
        return -1;
    for (int pass = 0; pass < passes; pass++)
        for (int y = 0; y < rows.height; y++)
            png_read_row(png, rows.plane[0] + y * rows.stride, NULL);

    *image = rows;
    if (channels == 1)
        return 0;
    if (planes_allocate(image, &decoder->planar, (struct extent){(int)width, (int)height}, channels,
                        err) < 0)
        return -1;
    for (int y = 0; y < rows.height; y++) {
        ptrdiff_t row = y * image->stride;
        decoder->kernels->split_rgb(image->plane[0] + row, image->plane[1] + row,
                                    image->plane[2] + row, rows.plane[0] + y * rows.stride, width);
    }
    return 0;
}

struct image_source *png_source_open(struct decoder *decoder, const uint8_t *bytes, size_t size,
                                     struct prong_error *err)
{
    png_structp png = png_create_read_struct(PNG_LIBPNG_VER_STRING, err, on_error, on_warning);
    png_infop info = png ? png_create_info_struct(png) : NULL;
    struct input input = {bytes, size};
    struct planes image = {.width = 0};
    if (info)
        png_set_read_fn(png, &input, on_read);
    int result = info ? decode(decoder, png, info, &image, err) : fail_memory(err);
    png_destroy_read_struct(&png, &info, NULL);
    return result < 0 ? NULL : memory_source_open(&decoder->whole, image);
}
