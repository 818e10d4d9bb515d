/* PNG. png_chunks.c judges the chunks, and libpng is shown only a header and the image data, which
 * it inflates and unfilters. Gamma and transparency are ignored. */
#include "io/decode/formats.h"

#include "io/decode/png_chunks.h"
#include "src/base/numbers.h"

#include <png.h>

enum {
    /* Pillow reads this much at a time, and finds damage after the last row only in what it has
     * read by then. */
    PIECE_SIZE = 65536,
    HEADER_SIZE = 13,
    DEFLATE_MAX_RATIO = 1032,
};

struct reading {
    struct png_chunks chunks;
    uint64_t at; /* in the chunk in hand */
    /* What libpng is to read next: bytes that we make up, then image data. */
    uint8_t made_up[2 * CHUNK_HEAD_SIZE + HEADER_SIZE];
    struct bytes frame, data;
    int64_t rows_left; /* in all passes */
    struct prong_error *err;
};

static void on_error(png_structp png, png_const_charp message)
{
    struct reading *reading = png_get_error_ptr(png);
    error_set(reading->err,
              strcasestr(message, "memory") ? PRONG_ERROR_MEMORY : PRONG_ERROR_BAD_IMAGE, "%s",
              message);
    png_longjmp(png, 1);
}

static void on_warning(png_structp png, png_const_charp message)
{
    (void)png;
    (void)message;
}

static void on_row(png_structp png, png_row_infop info, png_bytep row)
{
    (void)info;
    (void)row;
    ((struct reading *)png_get_error_ptr(png))->rows_left--;
}

/* Makes a chunk of the next piece of image data. It follows a checksum that libpng ignores. */
static void frame_piece(png_structp png, struct reading *reading)
{
    struct png_chunks *chunks = &reading->chunks;
    if (!reading->rows_left)
        png_longjmp(png, 1);
    while (reading->at == chunks->end && png_chunks_next_data(chunks))
        reading->at = chunks->start;
    reading->data = bytes_after(chunks->file, reading->at);
    reading->data.size = MIN(MIN(reading->data.size, chunks->end - reading->at), PIECE_SIZE);
    if (!reading->data.size)
        png_error(png, "the file is cut short");
    reading->at += reading->data.size;
    png_save_uint_32(reading->made_up + CHUNK_CHECKSUM_SIZE, (png_uint_32)reading->data.size);
    memcpy(reading->made_up + CHUNK_CHECKSUM_SIZE + 4, "IDAT", sizeof "IDAT");
    reading->frame =
        (struct bytes){.data = reading->made_up, .size = CHUNK_CHECKSUM_SIZE + CHUNK_HEAD_SIZE};
}

static void on_read(png_structp png, png_bytep out, size_t size)
{
    struct reading *reading = png_get_io_ptr(png);
    while (size) {
        if (!reading->frame.size && !reading->data.size)
            frame_piece(png, reading);
        struct bytes *from = reading->frame.size ? &reading->frame : &reading->data;
        size_t count = MIN(size, from->size);
        memcpy(out, from->data, count);
        *from = bytes_after(*from, count);
        out += count;
        size -= count;
    }
}

/* libpng takes a palette's indices for grey, and so needs no palette. */
static void frame_header(struct reading *reading)
{
    const struct png_chunks *chunks = &reading->chunks;
    uint8_t *header = reading->made_up + CHUNK_HEAD_SIZE;
    png_save_uint_32(reading->made_up, HEADER_SIZE);
    memcpy(reading->made_up + 4, "IHDR", sizeof "IHDR");
    png_save_uint_32(header, chunks->width);
    png_save_uint_32(header + 4, chunks->height);
    header[8] = (uint8_t)chunks->depth;
    header[9] = chunks->colour_type == PNG_COLOR_TYPE_PALETTE ? 0 : (uint8_t)chunks->colour_type;
    header[12] = chunks->is_interlaced;
    reading->frame =
        (struct bytes){.data = reading->made_up, .size = CHUNK_HEAD_SIZE + HEADER_SIZE};
    reading->at = chunks->start;
    reading->rows_left = chunks->is_interlaced ? 0 : chunks->height;
    for (int pass = 0; chunks->is_interlaced && pass < PNG_INTERLACE_ADAM7_PASSES; pass++)
        if (PNG_PASS_COLS((int)chunks->width, pass))
            reading->rows_left += PNG_PASS_ROWS((int)chunks->height, pass);
}

static int read_rows(png_structp png, png_infop info, struct reading *reading,
                     const struct raster *raster, uint8_t *pixels)
{
    /* What follows the last row is no concern of libpng's. */
    if (setjmp(png_jmpbuf(png)))
        return reading->rows_left ? -1 : 0;
    png_set_read_fn(png, reading, on_read);
    png_set_sig_bytes(png, PNG_SIGNATURE_SIZE);
    png_set_crc_action(png, PNG_CRC_QUIET_USE, PNG_CRC_QUIET_USE);
    png_set_option(png, PNG_MAXIMUM_INFLATE_WINDOW, PNG_OPTION_ON);
    png_set_user_limits(png, IMAGE_LONGEST_SIDE, IMAGE_LONGEST_SIDE);
    png_set_compression_buffer_size(png, PIECE_SIZE);
    png_read_info(png, info);
    png_set_read_user_transform_fn(png, on_row);
    for (int pass = png_set_interlace_handling(png); pass > 0; pass--)
        for (int y = 0; y < raster->size.height; y++)
            png_read_row(png, pixels + y * raster->stride, NULL);
    return 0;
}

static int take_form(const struct png_chunks *chunks, struct raster *raster,
                     struct prong_error *err)
{
    /* The depths are a set of bits. */
    static const struct {
        int depths, samples;
        enum raster_colours colours;
    } forms[] = {
        [PNG_COLOR_TYPE_GRAY] = {1 | 2 | 4 | 8 | 16, 1, COLOURS_GREY},
        [PNG_COLOR_TYPE_RGB] = {8 | 16, 3, COLOURS_RGB},
        [PNG_COLOR_TYPE_PALETTE] = {1 | 2 | 4 | 8, 1, COLOURS_PALETTE},
        [PNG_COLOR_TYPE_GRAY_ALPHA] = {8 | 16, 2, COLOURS_GREY},
        [PNG_COLOR_TYPE_RGB_ALPHA] = {8 | 16, 4, COLOURS_RGB},
    };
    int type = chunks->colour_type, depth = chunks->depth;
    if (type >= (int)COUNT_OF(forms) || !(forms[type].depths & depth) || depth & (depth - 1))
        return fail_bad_image(err, "no PNG has colour type %d and depth %d", type, depth);
    raster->samples = forms[type].samples;
    raster->colours = forms[type].colours;
    raster->bits = depth;
    raster->big_endian = true;
    size_t colours = chunks->palette.size / RGB_CHANNELS;
    if (colours > 256)
        return fail_bad_image(err, "its palette has %zu colours", colours);
    for (size_t i = 0; i < colours * RGB_CHANNELS; i++)
        raster->palette[i % RGB_CHANNELS][i / RGB_CHANNELS] = chunks->palette.data[i];
    return 0;
}

static int read_image(struct decoder *decoder, struct reading *reading, struct raster *raster,
                      struct prong_error *err)
{
    struct png_chunks *chunks = &reading->chunks;
    if (png_chunks_read_head(chunks, err) < 0 || take_form(chunks, raster, err) < 0 ||
        decoder_take_size(decoder, chunks->width, chunks->height, &raster->size, err) < 0)
        return -1;
    if (raster_row_bytes(raster, chunks->width) * chunks->height / DEFLATE_MAX_RATIO >
        chunks->file.size)
        return fail_cut_short(err);
    uint8_t *pixels = raster_allocate(raster, &decoder->pixels, err);
    if (!pixels)
        return -1;
    frame_header(reading);
    png_structp png = png_create_read_struct(PNG_LIBPNG_VER_STRING, reading, on_error, on_warning);
    png_infop info = png ? png_create_info_struct(png) : NULL;
    int result = info ? read_rows(png, info, reading, raster, pixels) : fail_memory(err);
    png_destroy_read_struct(&png, &info, NULL);
    return result < 0 ? -1 : png_chunks_read_tail(chunks, err);
}

int png_read(struct decoder *decoder, struct bytes file, struct raster *raster,
             struct prong_error *err)
{
    struct reading reading = {.chunks.file = file, .err = err};
    int orientation = read_image(decoder, &reading, raster, err);
    png_chunks_free(&reading.chunks);
    if (orientation < 0)
        return -1;
    decoder->orientation = orientation;
    return 0;
}
