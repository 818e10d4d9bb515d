/* GIF through giflib. An animation gives its first frame, and transparency is dropped. */
#include "io/decode/formats.h"

#include "src/base/numbers.h"

#include <gif_lib.h>

enum { LZW_CODES = 4096 };

struct input {
    struct bytes rest;
    bool has_ended;
};

static int read_input(GifFileType *gif, GifByteType *to, int wanted)
{
    struct input *input = gif->UserData;
    size_t count = MIN((size_t)wanted, input->rest.size);
    input->has_ended |= count < (size_t)wanted;
    memcpy(to, input->rest.data, count);
    input->rest = bytes_after(input->rest, count);
    return (int)count;
}

static int fail_reading(const struct input *input, int code, struct prong_error *err)
{
    if (code == D_GIF_ERR_NOT_ENOUGH_MEM)
        return fail_memory(err);
    return input->has_ended ? fail_truncated(err) : fail_bad_image(err, "its GIF data is damaged");
}

static int fail_in_gif(const GifFileType *gif, struct prong_error *err)
{
    return fail_reading(gif->UserData, gif->Error, err);
}

static int read_extension(GifFileType *gif, uint8_t *transparent, struct prong_error *err)
{
    enum { CONTROL_BYTES = 4, HAS_TRANSPARENCY = 1 };
    int code;
    GifByteType *block;
    if (DGifGetExtension(gif, &code, &block) == GIF_ERROR)
        return fail_in_gif(gif, err);
    if (code == GRAPHICS_EXT_FUNC_CODE && block && block[0] >= CONTROL_BYTES &&
        block[1] & HAS_TRANSPARENCY)
        *transparent = block[CONTROL_BYTES];
    while (block)
        if (DGifGetExtensionNext(gif, &block) == GIF_ERROR)
            return fail_in_gif(gif, err);
    return 0;
}

/* Reads up to the first frame's data. Pillow passes over stray bytes between blocks. */
static int find_frame(GifFileType *gif, uint8_t *transparent, struct prong_error *err)
{
    for (;;) {
        GifRecordType type = UNDEFINED_RECORD_TYPE;
        if (DGifGetRecordType(gif, &type) == GIF_ERROR && gif->Error != D_GIF_ERR_WRONG_RECORD)
            return fail_in_gif(gif, err);
        if (type == TERMINATE_RECORD_TYPE)
            return fail_bad_image(err, "it is a GIF with no frame");
        if (type == IMAGE_DESC_RECORD_TYPE)
            return DGifGetImageDesc(gif) == GIF_ERROR ? fail_in_gif(gif, err) : 0;
        if (type == EXTENSION_RECORD_TYPE && read_extension(gif, transparent, err) < 0)
            return -1;
    }
}

/* To Pillow, a table in which each colour is its own index is no table. */
static bool has_colours(const ColorMapObject *table)
{
    for (int i = 0; table && i < table->ColorCount; i++)
        if (table->Colors[i].Red != i || table->Colors[i].Green != i || table->Colors[i].Blue != i)
            return true;
    return false;
}

static void set_palette(struct raster *raster, const GifFileType *gif)
{
    const ColorMapObject *table =
        has_colours(gif->Image.ColorMap) ? gif->Image.ColorMap : gif->SColorMap;
    raster->colours = has_colours(table) ? COLOURS_PALETTE : COLOURS_GREY;
    for (int i = 0; raster->colours == COLOURS_PALETTE && i < table->ColorCount; i++) {
        raster->palette[0][i] = table->Colors[i].Red;
        raster->palette[1][i] = table->Colors[i].Green;
        raster->palette[2][i] = table->Colors[i].Blue;
    }
}

/* giflib makes pixels even of a code that is not in the table yet, which Pillow refuses. So this
 * reads the frame's codes first, and counts the pixels that they stand for. */
static int check_codes(GifFileType *gif, int clear_code, struct prong_error *err)
{
    uint16_t lengths[LZW_CODES];
    int next = clear_code + 2, previous = 0; /* the last code's length, or 0 after a clear code */
    for (int64_t left = (int64_t)gif->Image.Width * gif->Image.Height; left > 0; left -= previous) {
        int code;
        if (DGifGetLZCodes(gif, &code) == GIF_ERROR)
            return fail_in_gif(gif, err);
        if (code < 0 || code > (previous ? next : clear_code))
            return fail_bad_image(err, "its GIF data is damaged");
        if (code == clear_code)
            next = clear_code + 2;
        else if (previous && next < LZW_CODES)
            lengths[next++] = (uint16_t)(previous + 1);
        previous = code == clear_code ? 0 : code < clear_code ? 1 : lengths[code];
    }
    return 0;
}

static int check_frame(struct decoder *decoder, GifFileType *gif, struct raster *raster,
                       uint8_t background, struct prong_error *err)
{
    (void)background;
    const GifImageDesc *frame = &gif->Image;
    const struct input *input = gif->UserData;
    if (decoder_check_size(decoder, MAX(gif->SWidth, frame->Left + frame->Width),
                           MAX(gif->SHeight, frame->Top + frame->Height), &raster->size, err) < 0)
        return -1;
    if (frame->Width == 0 || frame->Height == 0)
        return fail_bad_image(err, "its first frame has no width or no height");
    /* The byte that giflib has just read, and has checked, is the bits of a pixel. */
    return check_codes(gif, 1 << input->rest.data[-1], err);
}

static int paint_frame(struct decoder *decoder, GifFileType *gif, struct raster *raster,
                       uint8_t background, struct prong_error *err)
{
    static const struct pass {
        int first, step;
    } plain[] = {{0, 1}, {0}}, interlaced[] = {{0, 8}, {4, 8}, {2, 4}, {1, 2}, {0}};
    const GifImageDesc *frame = &gif->Image;
    raster->samples = 1;
    raster->bits = 8;
    set_palette(raster, gif);
    uint8_t *pixels = raster_allocate(raster, &decoder->pixels, err);
    if (!pixels)
        return -1;
    memset(pixels, background, (size_t)raster->stride * (size_t)raster->size.height);
    pixels += frame->Top * raster->stride + frame->Left;
    int rows_left = frame->Height;
    /* With the last row giflib reads on to the frame's end, which Pillow does not need. */
    for (const struct pass *pass = frame->Interlace ? interlaced : plain; pass->step; pass++)
        for (int y = pass->first; y < frame->Height; y += pass->step, rows_left--)
            if (DGifGetLine(gif, pixels + y * raster->stride, frame->Width) == GIF_ERROR &&
                (rows_left > 1 || gif->Error != D_GIF_ERR_READ_FAILED))
                return fail_in_gif(gif, err);
    return 0;
}

typedef int frame_reader(struct decoder *decoder, GifFileType *gif, struct raster *raster,
                         uint8_t background, struct prong_error *err);

static int read_frame(frame_reader *read, struct decoder *decoder, struct bytes file,
                      struct raster *raster, struct prong_error *err)
{
    struct input input = {.rest = file};
    int code = 0;
    GifFileType *gif = DGifOpen(&input, read_input, &code);
    if (!gif)
        return fail_reading(&input, code, err);
    /* What the frame does not cover has its transparent colour, or else the first. */
    uint8_t background = 0;
    int result =
        find_frame(gif, &background, err) < 0 ? -1 : read(decoder, gif, raster, background, err);
    DGifCloseFile(gif, &code);
    return result;
}

int gif_read(struct decoder *decoder, struct bytes file, struct raster *raster,
             struct prong_error *err)
{
    return read_frame(check_frame, decoder, file, raster, err) < 0
               ? -1
               : read_frame(paint_frame, decoder, file, raster, err);
}
