/* PNG. png_chunks.c validates the chunks, and libpng is given only a header and the image data,
 * which it inflates and unfilters. Gamma and transparency are ignored. */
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

struct png_reader {
    struct png_chunks chunks;
    uint64_t at; /* file offset within the current chunk */
    /* What libpng is to read next: chunk framing from `synthetic`, then image data. */
    uint8_t synthetic[2 * CHUNK_HEADER_SIZE + HEADER_SIZE];
    struct bytes framing, data;
    int64_t rows_left; /* in all passes */
    struct prong_error *err;
};

static void on_error(png_structp png, png_const_charp message)
{
    struct png_reader *reader = png_get_error_ptr(png);
    error_set(reader->err,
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
    ((struct png_reader *)png_get_error_ptr(png))->rows_left--;
}

/* Wraps the next piece of image data in an IDAT chunk. The four bytes before it stand for the
 * previous chunk's checksum, which libpng ignores. */
static void begin_data_chunk(png_structp png, struct png_reader *reader)
{
    struct png_chunks *chunks = &reader->chunks;
    if (!reader->rows_left)
        png_longjmp(png, 1);
    while (reader->at == chunks->end && png_chunks_next_data(chunks))
        reader->at = chunks->start;
    reader->data = bytes_after(chunks->file, reader->at);
    reader->data.size = MIN(MIN(reader->data.size, chunks->end - reader->at), PIECE_SIZE);
    if (!reader->data.size)
        png_error(png, "the file is cut short");
    reader->at += reader->data.size;
    png_save_uint_32(reader->synthetic + CHUNK_CHECKSUM_SIZE, (png_uint_32)reader->data.size);
    memcpy(reader->synthetic + CHUNK_CHECKSUM_SIZE + 4, "IDAT", sizeof "IDAT");
    reader->framing =
        (struct bytes){.data = reader->synthetic, .size = CHUNK_CHECKSUM_SIZE + CHUNK_HEADER_SIZE};
}

static void on_read(png_structp png, png_bytep out, size_t size)
{
    struct png_reader *reader = png_get_io_ptr(png);
    while (size) {
        if (!reader->framing.size && !reader->data.size)
            begin_data_chunk(png, reader);
        struct bytes *from = reader->framing.size ? &reader->framing : &reader->data;
        size_t count = MIN(size, from->size);
        memcpy(out, from->data, count);
        *from = bytes_after(*from, count);
        out += count;
        size -= count;
    }
}

/* A palette image is declared as grey, so libpng returns its indices and needs no palette. */
static void begin_header_chunk(struct png_reader *reader)
{
    const struct png_chunks *chunks = &reader->chunks;
    uint8_t *header = reader->synthetic + CHUNK_HEADER_SIZE;
    png_save_uint_32(reader->synthetic, HEADER_SIZE);
    memcpy(reader->synthetic + 4, "IHDR", sizeof "IHDR");
    png_save_uint_32(header, chunks->width);
    png_save_uint_32(header + 4, chunks->height);
    header[8] = (uint8_t)chunks->depth;
    header[9] = chunks->colour_type == PNG_COLOR_TYPE_PALETTE ? 0 : (uint8_t)chunks->colour_type;
    header[12] = chunks->is_interlaced;
    reader->framing =
        (struct bytes){.data = reader->synthetic, .size = CHUNK_HEADER_SIZE + HEADER_SIZE};
    reader->at = chunks->start;
    reader->rows_left = chunks->is_interlaced ? 0 : chunks->height;
    for (int pass = 0; chunks->is_interlaced && pass < PNG_INTERLACE_ADAM7_PASSES; pass++)
        if (PNG_PASS_COLS((int)chunks->width, pass))
            reader->rows_left += PNG_PASS_ROWS((int)chunks->height, pass);
}

static int read_rows(png_structp png, png_infop info, struct png_reader *reader,
                     const struct raster *raster, uint8_t *pixels)
{
    /* An error after the last row is ignored: png_chunks.c checks the rest of the file. */
    if (setjmp(png_jmpbuf(png)))
        return reader->rows_left ? -1 : 0;
    png_set_read_fn(png, reader, on_read);
    png_set_sig_bytes(png, PNG_SIGNATURE_SIZE);
    png_set_crc_action(png, PNG_CRC_QUIET_USE, PNG_CRC_QUIET_USE);
    png_set_option(png, PNG_MAXIMUM_INFLATE_WINDOW, PNG_OPTION_ON);
    png_set_user_limits(png, IMAGE_MAX_SIDE, IMAGE_MAX_SIDE);
    png_set_compression_buffer_size(png, PIECE_SIZE);
    png_read_info(png, info);
    png_set_read_user_transform_fn(png, on_row);
    for (int pass = png_set_interlace_handling(png); pass > 0; pass--)
        for (int y = 0; y < raster->size.height; y++)
            png_read_row(png, pixels + y * raster->stride, NULL);
    return 0;
}

static int set_format(const struct png_chunks *chunks, struct raster *raster,
                      struct prong_error *err)
{
    /* `depths` is a bit mask of the allowed bit depths. */
    static const struct {
        int depths, samples;
        enum raster_colours colours;
    } formats[] = {
        [PNG_COLOR_TYPE_GRAY] = {1 | 2 | 4 | 8 | 16, 1, COLOURS_GREY},
        [PNG_COLOR_TYPE_RGB] = {8 | 16, 3, COLOURS_RGB},
        [PNG_COLOR_TYPE_PALETTE] = {1 | 2 | 4 | 8, 1, COLOURS_PALETTE},
        [PNG_COLOR_TYPE_GRAY_ALPHA] = {8 | 16, 2, COLOURS_GREY},
        [PNG_COLOR_TYPE_RGB_ALPHA] = {8 | 16, 4, COLOURS_RGB},
    };
    int type = chunks->colour_type, depth = chunks->depth;
    if (type >= (int)COUNT_OF(formats) || !(formats[type].depths & depth) || depth & (depth - 1))
        return fail_bad_image(err, "no PNG has colour type %d and depth %d", type, depth);
    raster->samples = formats[type].samples;
    raster->colours = formats[type].colours;
    raster->bits = depth;
    raster->big_endian = true;
    size_t colours = chunks->palette.size / RGB_CHANNELS;
    if (colours > 256)
        return fail_bad_image(err, "its palette has %zu colours", colours);
    for (size_t i = 0; i < colours * RGB_CHANNELS; i++)
        raster->palette[i % RGB_CHANNELS][i / RGB_CHANNELS] = chunks->palette.data[i];
    return 0;
}

static int read_image(struct decoder *decoder, struct png_reader *reader, struct raster *raster,
                      struct prong_error *err)
{
    struct png_chunks *chunks = &reader->chunks;
    if (png_chunks_read_leading(chunks, err) < 0 || set_format(chunks, raster, err) < 0 ||
        decoder_check_size(decoder, chunks->width, chunks->height, &raster->size, err) < 0)
        return -1;
    if (raster_row_bytes(raster, chunks->width) * chunks->height / DEFLATE_MAX_RATIO >
        chunks->file.size)
        return fail_truncated(err);
    uint8_t *pixels = raster_allocate(raster, &decoder->pixels, err);
    if (!pixels)
        return -1;
    begin_header_chunk(reader);
    png_structp png = png_create_read_struct(PNG_LIBPNG_VER_STRING, reader, on_error, on_warning);
    png_infop info = png ? png_create_info_struct(png) : NULL;
    int result = info ? read_rows(png, info, reader, raster, pixels) : fail_memory(err);
    png_destroy_read_struct(&png, &info, NULL);
    return result < 0 ? -1 : png_chunks_read_trailing(chunks, err);
}

int png_read(struct decoder *decoder, struct bytes file, struct raster *raster,
             struct prong_error *err)
{
    struct png_reader reader = {.chunks.file = file, .err = err};
    int orientation = read_image(decoder, &reader, raster, err);
    png_chunks_free(&reader.chunks);
    if (orientation < 0)
        return -1;
    decoder->orientation = orientation;
    decoder->losses = raster->bits > 8 ? LOSES_RANGE : 0;
    return 0;
}
