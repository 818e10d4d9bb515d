/* Windows and OS/2 bitmaps: the headers, depths and bit fields that Pillow reads, and both
 * run-length codes. */
#include "io/decode/formats.h"

#include "src/base/numbers.h"

enum { FILE_HEADER_SIZE = 14, OS2_HEADER_SIZE = 12, INFO_HEADER_SIZE = 40, ALPHA_HEADER_SIZE = 56 };
enum compression { UNCOMPRESSED, RLE8, RLE4, BIT_FIELDS };
enum escape { END_OF_LINE, END_OF_BITMAP, MOVE };

struct header {
    int64_t width, height;
    bool is_top_down;
    uint32_t size, bits, compression, colours, colour_size;
    uint32_t masks[4];
    uint64_t palette_at, pixels_at;
};

static bool is_header_size(uint32_t size)
{
    return size == OS2_HEADER_SIZE || size == INFO_HEADER_SIZE || size == 52 ||
           size == ALPHA_HEADER_SIZE || size == 64 || size == 108 || size == 124;
}

bool bmp_has_signature(struct bytes file)
{
    return bytes_start_with(file, "BM") ||
           (file.size >= 4 && is_header_size(little_endian_at(file.data, 4)));
}

static int read_header(struct bytes file, struct header *header, struct prong_error *err)
{
    size_t start = bytes_start_with(file, "BM") ? FILE_HEADER_SIZE : 0;
    if (!bytes_in_bounds(file, start, 4))
        return fail_truncated(err);
    const uint8_t *at = file.data + start;
    *header = (struct header){.size = little_endian_at(at, 4)};
    if (!is_header_size(header->size))
        return fail_bad_image(err, "no BMP has a header of %u bytes", header->size);
    header->palette_at = start + header->size;
    if (header->palette_at > file.size)
        return fail_truncated(err);
    if (header->size == OS2_HEADER_SIZE) {
        header->width = little_endian_at(at + 4, 2);
        header->height = little_endian_at(at + 6, 2);
        header->bits = little_endian_at(at + 10, 2);
        header->colour_size = 3;
    } else {
        header->width = little_endian_at(at + 4, 4);
        header->height = little_endian_at(at + 8, 4);
        header->is_top_down = at[11] == 0xFF;
        if (header->is_top_down)
            header->height = ((int64_t)1 << 32) - header->height;
        header->bits = little_endian_at(at + 14, 2);
        header->compression = little_endian_at(at + 16, 4);
        header->colours = little_endian_at(at + 32, 4);
        header->colour_size = 4;
    }
    if (header->compression == BIT_FIELDS) {
        /* The masks follow the first 40 bytes, whether or not the header's size counts them. */
        size_t count = header->size >= ALPHA_HEADER_SIZE ? 4 : 3;
        header->palette_at = MAX(header->palette_at, start + INFO_HEADER_SIZE + 4 * count);
        if (header->palette_at > file.size)
            return fail_truncated(err);
        for (size_t i = 0; i < count; i++)
            header->masks[i] = little_endian_at(at + INFO_HEADER_SIZE + 4 * i, 4);
    }
    uint64_t palette_size = 0;
    if (header->bits <= 8) {
        header->colours = header->colours ? header->colours : 1u << header->bits;
        palette_size = (uint64_t)header->colours * header->colour_size;
    }
    /* Some writers leave the offset out, and some leave the palette out of it. */
    header->pixels_at = start ? little_endian_at(file.data + 10, 4) : 0;
    if (!header->pixels_at)
        header->pixels_at = header->palette_at + palette_size;
    else if (header->pixels_at == FILE_HEADER_SIZE + header->size)
        header->pixels_at += palette_size;
    return 0;
}

static int set_colours(const struct header *header, struct raster *raster, struct prong_error *err)
{
    static const struct {
        uint32_t bits, masks[4];
        uint8_t order[RGB_CHANNELS];
        enum sample_type type;
    } layouts[] = {
        /* The first of each depth is the one for a file with no masks. */
        {16, {0x7C00, 0x3E0, 0x1F}, {0, 1, 2}, SAMPLE_RGB555},
        {16, {0xF800, 0x7E0, 0x1F}, {0, 1, 2}, SAMPLE_RGB565},
        {24, {0xFF0000, 0xFF00, 0xFF}, {2, 1, 0}},
        {32, {0xFF0000, 0xFF00, 0xFF, 0}, {2, 1, 0}},
        {32, {0xFF0000, 0xFF00, 0xFF, 0xFF000000}, {2, 1, 0}},
        {32, {0, 0, 0, 0}, {2, 1, 0}},
        {32, {0xFF000000, 0xFF0000, 0xFF00, 0}, {3, 2, 1}},
        {32, {0xFF000000, 0xFF0000, 0xFF00, 0xFF}, {3, 2, 1}},
        {32, {0xFF000000, 0xFF00, 0xFF, 0}, {3, 1, 0}},
        {32, {0xFF000000, 0xFF00, 0xFF, 0xFF0000}, {3, 1, 0}},
        {32, {0xFF, 0xFF00, 0xFF0000, 0xFF000000}, {0, 1, 2}},
    };
    size_t compared = (header->bits == 32 ? 4 : 3) * sizeof(uint32_t);
    for (size_t i = 0; i < COUNT_OF(layouts); i++) {
        bool has_masks = header->compression == BIT_FIELDS &&
                         memcmp(header->masks, layouts[i].masks, compared) == 0;
        if (layouts[i].bits != header->bits || (header->compression != UNCOMPRESSED && !has_masks))
            continue;
        raster->colours = COLOURS_RGB;
        raster->type = layouts[i].type;
        raster->bits = header->bits == 16 ? 16 : 8;
        raster->samples = (int)header->bits / raster->bits;
        memcpy(raster->order, layouts[i].order, sizeof raster->order);
        return 0;
    }
    return fail_bad_image(err, "it is a BMP of %u bits, with unknown masks or compression (%u)",
                          header->bits, header->compression);
}

/* Whether the palette is black and white, or counts up in grey. */
static bool is_grey_ramp(const struct header *header, struct bytes palette)
{
    for (size_t i = 0; i < header->colours; i++) {
        uint8_t value = (uint8_t)(header->colours == 2 ? 255 * i : i);
        uint8_t grey[] = {value, value, value};
        if (!bytes_match_at(palette, i * header->colour_size,
                            (struct bytes){.data = grey, .size = sizeof grey}))
            return false;
    }
    return true;
}

static int read_palette(struct bytes file, const struct header *header, struct raster *raster,
                        struct prong_error *err)
{
    struct bytes palette = bytes_after(file, header->palette_at);
    size_t count = MIN(header->colours, palette.size / header->colour_size);
    raster->samples = 1;
    raster->bits = (int)header->bits;
    if (header->colours <= 65536 && is_grey_ramp(header, palette)) {
        /* Pillow reads any black and white BMP as if it had one bit for a pixel. */
        if (header->colours == 2) {
            raster->bits = 1;
            return header->compression == UNCOMPRESSED
                       ? 0
                       : fail_bad_image(err, "it is a black and white BMP in runs");
        }
        count = 256;
        for (size_t i = 0; i < count; i++)
            raster->palette[0][i] = raster->palette[1][i] = raster->palette[2][i] = (uint8_t)i;
    } else if (count > 256 || header->colours > 65536) {
        return fail_bad_image(err, "its palette has %u colours", header->colours);
    } else {
        for (size_t i = 0; i < count; i++)
            for (size_t c = 0; c < RGB_CHANNELS; c++)
                raster->palette[c][i] = palette.data[i * header->colour_size + 2 - c];
    }
    raster->colours = COLOURS_PALETTE;
    return 0;
}

/* If `pixels` is NULL, pixels are only counted. */
struct run_output {
    uint8_t *pixels;
    size_t count, wanted;
};

static void put_run(struct run_output *out, size_t length, uint8_t even, uint8_t odd)
{
    length = MIN(length, out->wanted - out->count);
    for (size_t i = 0; out->pixels && i < length; i++)
        out->pixels[out->count + i] = i % 2 ? odd : even;
    out->count += length;
}

static void put_byte(struct run_output *out, size_t length, uint8_t byte, bool has_nibbles)
{
    put_run(out, length, has_nibbles ? byte >> 4 : byte, has_nibbles ? byte & 15 : byte);
}

/* As in Pillow, a run is cut at the end of its row but literal pixels are not, and an odd count of
 * literal nibbles loses its last. */
static void expand_runs(struct bytes file, const struct header *header, struct run_output *out)
{
    bool has_nibbles = header->compression == RLE4;
    size_t width = (size_t)MAX(header->width, 1), per_byte = has_nibbles ? 2 : 1, x = 0;
    for (size_t at = header->pixels_at; out->count < out->wanted && bytes_in_bounds(file, at, 2);) {
        size_t length = file.data[at++];
        uint8_t byte = file.data[at++];
        if (length) {
            length = MIN(length, width - MIN(x, width));
            put_byte(out, length, byte, has_nibbles);
            x += length;
        } else if (byte == END_OF_LINE) {
            put_run(out, ROUND_UP(out->count, width) - out->count, 0, 0);
            x = 0;
        } else if (byte == END_OF_BITMAP || (byte == MOVE && !bytes_in_bounds(file, at, 2))) {
            return;
        } else if (byte == MOVE) {
            put_run(out, file.data[at] + file.data[at + 1] * width, 0, 0);
            at += 2;
            x = out->count % width;
        } else {
            for (size_t end = MIN(at + byte / per_byte, file.size); at < end; at++)
                put_byte(out, per_byte, file.data[at], has_nibbles);
            at += at % 2;
            x += byte;
        }
    }
}

static int read_runs(struct decoder *decoder, struct bytes file, const struct header *header,
                     struct raster *raster, struct prong_error *err)
{
    struct run_output out = {.wanted = (size_t)(header->width * header->height)};
    expand_runs(file, header, &out);
    if (out.count < out.wanted)
        return fail_bad_image(err, "its runs end before its pixels do");
    raster->bits = 8;
    out = (struct run_output){.pixels = raster_allocate(raster, &decoder->pixels, err),
                              .wanted = out.wanted};
    if (!out.pixels)
        return -1;
    expand_runs(file, header, &out);
    return 0;
}

/* The last row need not have its padding. */
static int use_rows_in_place(struct bytes file, const struct header *header, struct raster *raster,
                             struct prong_error *err)
{
    size_t width = (size_t)header->width, stride = DIVIDE_UP(width * header->bits, 32) * 4;
    if (!bytes_in_bounds(file, header->pixels_at,
                         stride * (size_t)(header->height - 1) + raster_row_bytes(raster, width)))
        return fail_truncated(err);
    raster->top_row = file.data + header->pixels_at;
    raster->stride = (ptrdiff_t)stride;
    return 0;
}

int bmp_read(struct decoder *decoder, struct bytes file, struct raster *raster,
             struct prong_error *err)
{
    struct header header;
    if (read_header(file, &header, err) < 0 ||
        decoder_check_size(decoder, header.width, header.height, &raster->size, err) < 0)
        return -1;
    bool has_palette = (header.bits == 1 || header.bits == 4 || header.bits == 8) &&
                       header.compression < BIT_FIELDS;
    bool has_runs = header.compression == RLE8 || header.compression == RLE4;
    if ((has_palette ? read_palette(file, &header, raster, err)
                     : set_colours(&header, raster, err)) < 0 ||
        (has_runs ? read_runs(decoder, file, &header, raster, err)
                  : use_rows_in_place(file, &header, raster, err)) < 0)
        return -1;
    if (!header.is_top_down)
        raster_flip(raster);
    return 0;
}
