#include "io/decode/tiff_jpeg.h"

#include "src/base/numbers.h"

/* libtiff reads no more of a long block than a multiple of its decoded size, plus a margin. */
enum { LONG_BLOCK_BYTES = 1 << 20, MAX_EXPANSION = 10, EXPANSION_MARGIN = 4096 };

/* The bytes that libtiff gives to libjpeg: none if they are not all in the file. */
static struct bytes compressed_block(const struct tiff_jpeg *jpeg, uint32_t index)
{
    TIFF *tiff = jpeg->tiff;
    bool is_tiled = TIFFIsTiled(tiff);
    uint64_t *offsets, *sizes; /* libtiff gives those of tiles for the same tags */
    if (index >= (is_tiled ? TIFFNumberOfTiles(tiff) : TIFFNumberOfStrips(tiff)) ||
        !TIFFGetField(tiff, TIFFTAG_STRIPOFFSETS, &offsets) ||
        !TIFFGetField(tiff, TIFFTAG_STRIPBYTECOUNTS, &sizes) || !offsets || !sizes)
        return (struct bytes){0};
    uint64_t size = sizes[index], decoded = is_tiled ? TIFFTileSize64(tiff) : TIFFStripSize64(tiff);
    if (size > LONG_BLOCK_BYTES && (size - EXPANSION_MARGIN) / MAX_EXPANSION > decoded)
        size = decoded * MAX_EXPANSION + EXPANSION_MARGIN;
    if (!bytes_in_bounds(jpeg->file, offsets[index], size))
        return (struct bytes){0};
    return (struct bytes){.data = jpeg->file.data + offsets[index], .size = size};
}

static void read_markers(struct jpeg_session *session, struct bytes stream, boolean needs_image)
{
    jpeg_abort_decompress(&session->info);
    jpeg_session_set_input(session, stream);
    session->allows_missing_eoi = true;
    jpeg_read_header(&session->info, needs_image);
}

static void read_header(struct tiff_jpeg *jpeg, uint32_t index)
{
    if (!jpeg->has_session) {
        jpeg_session_create(&jpeg->session);
        jpeg->has_session = true;
        uint32_t size;
        void *tables;
        if (TIFFGetField(jpeg->tiff, TIFFTAG_JPEGTABLES, &size, &tables))
            read_markers(&jpeg->session, (struct bytes){.data = tables, .size = size}, FALSE);
    }
    read_markers(&jpeg->session, compressed_block(jpeg, index), TRUE);
}

static int read_rows(struct tiff_jpeg *jpeg, uint32_t index, uint8_t *block, size_t size,
                     struct prong_error *err)
{
    struct jpeg_decompress_struct *info = &jpeg->session.info;
    jpeg->session.err = err;
    if (setjmp(jpeg->session.error_jump))
        return -1;
    read_header(jpeg, index);
    /* The TIFF's tags give the colour space, whatever the JPEG's markers say. */
    int mode = JPEGCOLORMODE_RAW;
    TIFFGetField(jpeg->tiff, TIFFTAG_JPEGCOLORMODE, &mode);
    info->jpeg_color_space = mode == JPEGCOLORMODE_RGB ? JCS_YCbCr : JCS_UNKNOWN;
    info->out_color_space = mode == JPEGCOLORMODE_RGB ? JCS_RGB : JCS_UNKNOWN;
    jpeg_session_start_decompress(&jpeg->session);
    size_t stride =
        TIFFIsTiled(jpeg->tiff) ? TIFFTileRowSize64(jpeg->tiff) : TIFFScanlineSize64(jpeg->tiff);
    if ((size_t)info->output_width * (size_t)info->output_components > stride)
        return fail_bad_image(err, "its JPEG data is wider than a block of the TIFF");
    /* The JPEG may be smaller than the block, or taller than the last strip. */
    while (info->output_scanline < MIN(size / stride, info->output_height))
        jpeg_read_scanlines(info, &(JSAMPROW){block + info->output_scanline * stride}, 1);
    return 0;
}

/* Tables may follow the scan too. libtiff ignores errors there. */
static void read_trailer(struct jpeg_session *session)
{
    if (setjmp(session->error_jump))
        return;
    if (session->info.output_scanline == session->info.output_height)
        jpeg_finish_decompress(&session->info);
}

int tiff_jpeg_decode(struct tiff_jpeg *jpeg, uint32_t index, uint8_t *block, size_t size,
                     struct prong_error *err)
{
    if (read_rows(jpeg, index, block, size, err) < 0)
        return -1;
    jpeg->session.err = &jpeg->ignored;
    read_trailer(&jpeg->session);
    return 0;
}

void tiff_jpeg_skip(struct tiff_jpeg *jpeg, uint32_t index)
{
    jpeg->session.err = &jpeg->ignored;
    if (setjmp(jpeg->session.error_jump))
        return;
    read_header(jpeg, index);
}

void tiff_jpeg_free(struct tiff_jpeg *jpeg)
{
    jpeg_session_end(&jpeg->session);
}
