#include "io/decode/png_chunks.h"

#include "io/decode/exif.h"
#include "io/decode/formats.h"
#include "src/base/numbers.h"

#include <ctype.h>

#define ZLIB_CONST
#include <zlib.h>

/* Pillow's limits on what metadata may inflate to. */
enum { MAX_INFLATED = 1 << 20, MAX_TEXT = 64 << 20 };
enum { TYPE_GREY = 0, TYPE_RGB = 2, TYPE_PALETTE = 3 };

static const char *name_of(const struct png_chunks *chunks)
{
    return (const char *)chunks->file.data + chunks->start - 4;
}

static bool is_named(const struct png_chunks *chunks, const char *name)
{
    return memcmp(name_of(chunks), name, 4) == 0;
}

/* Makes the chunk at `at` the current one. Returns false if there is none. */
static bool enter_chunk(struct png_chunks *chunks, uint64_t at)
{
    if (!bytes_in_bounds(chunks->file, at, CHUNK_HEADER_SIZE))
        return false;
    const uint8_t *head = chunks->file.data + at;
    for (int i = 4; i < CHUNK_HEADER_SIZE; i++)
        if (head[i] > 127 || (!isalnum(head[i]) && head[i] != '_'))
            return false;
    chunks->start = at + CHUNK_HEADER_SIZE;
    chunks->end = chunks->start + big_endian_at(head, 4);
    return true;
}

/* Takes the text up to the next NUL, or all of it, from `rest`. Returns whether there was a NUL. */
static bool read_field(struct bytes *rest, struct bytes *field)
{
    const uint8_t *end = memchr(rest->data, 0, rest->size);
    *field =
        (struct bytes){.data = rest->data, .size = end ? (size_t)(end - rest->data) : rest->size};
    *rest = bytes_after(*rest, field->size + 1);
    return end != NULL;
}

/* Data that is damaged inflates to nothing. */
static int inflate_text(struct png_chunks *chunks, struct bytes *text, struct prong_error *err)
{
    z_stream stream = {.next_in = text->data, .avail_in = (uInt)text->size};
    if (buffer_reserve(&chunks->inflated, MAX_INFLATED, err) < 0 || inflateInit(&stream) != Z_OK)
        return fail_memory(err);
    stream.next_out = chunks->inflated.data;
    stream.avail_out = MAX_INFLATED;
    int status = inflate(&stream, Z_SYNC_FLUSH);
    *text =
        (struct bytes){.data = chunks->inflated.data, .size = status < 0 ? 0 : stream.total_out};
    inflateEnd(&stream);
    if (status == Z_OK && stream.avail_in)
        return fail_bad_image(err, "its %.4s chunk inflates to more than the limit of %d bytes",
                              name_of(chunks), MAX_INFLATED);
    return 0;
}

/* ImageMagick writes EXIF as three lines of heading, then hexadecimal. */
static int read_hex_exif(struct png_chunks *chunks, struct bytes text, struct prong_error *err)
{
    struct buffer *out = &chunks->hex_exif;
    if (buffer_reserve(out, text.size / 2, err) < 0)
        return -1;
    size_t digits = 0;
    unsigned byte = 0;
    for (size_t at = 0, lines = 0; at < text.size; at++) {
        int letter = text.data[at];
        lines += letter == '\n';
        if (lines < 3 || !isxdigit(letter))
            continue;
        byte = byte << 4 | (unsigned)(isdigit(letter) ? letter - '0' : tolower(letter) - 'a' + 10);
        if (digits++ % 2)
            out->data[digits / 2 - 1] = (uint8_t)byte;
    }
    out->size = digits / 2;
    return 0;
}

static bool is_key(struct bytes key, const char *name)
{
    return key.size == strlen(name) && memcmp(key.data, name, key.size) == 0;
}

/* For tEXt, zTXt, iTXt and iCCP, which all start with a key. */
static int read_text(struct png_chunks *chunks, struct bytes text, struct prong_error *err)
{
    struct bytes key, unused;
    read_field(&text, &key);
    bool is_compressed = !is_named(chunks, "tEXt");
    if (is_named(chunks, "iTXt")) {
        if (text.size < 2 || (text.data[0] && text.data[1]))
            return 0;
        is_compressed = text.data[0];
        text = bytes_after(text, 2);
        for (int field = 0; field < 2; field++) /* the language, and the key in it */
            if (!read_field(&text, &unused))
                return 0;
    } else if (is_compressed) {
        if (text.size ? text.data[0] != 0 : is_named(chunks, "iCCP"))
            return fail_bad_image(err, "its %.4s chunk has an unknown compression",
                                  name_of(chunks));
        text = bytes_after(text, 1);
    }
    if (is_compressed && inflate_text(chunks, &text, err) < 0)
        return -1;
    chunks->text_size += text.size;
    if (chunks->text_size > MAX_TEXT)
        return fail_bad_image(err, "its text is longer than the limit of %d bytes", MAX_TEXT);
    if (is_key(key, "exif") && is_named(chunks, "tEXt"))
        chunks->exif = text;
    if (is_key(key, "Raw profile type exif"))
        return read_hex_exif(chunks, text, err);
    if (!is_key(key, "XML:com.adobe.xmp"))
        return 0;
    chunks->xmp.size = 0;
    return buffer_append(&chunks->xmp, text.data, text.size, err);
}

static bool has_possible_size(const struct png_chunks *chunks, size_t size)
{
    static const struct {
        const char *name;
        size_t min;
    } sizes[] = {{"IHDR", 13}, {"gAMA", 4}, {"sRGB", 1}, {"pHYs", 9}, {"acTL", 8}, {"fcTL", 26}};
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        if (is_named(chunks, sizes[i].name))
            return size >= sizes[i].min;
    if (is_named(chunks, "tRNS"))
        return size >= (chunks->colour_type == TYPE_GREY  ? 2u
                        : chunks->colour_type == TYPE_RGB ? 6
                                                          : 0);
    return !is_named(chunks, "cHRM") || size % 4 == 0;
}

/* For chunks that may come before or after the image data. */
static int read_chunk(struct png_chunks *chunks, struct bytes *data, struct prong_error *err)
{
    if (chunks->end > chunks->file.size)
        return fail_truncated(err);
    *data = (struct bytes){.data = chunks->file.data + chunks->start,
                           .size = chunks->end - chunks->start};
    if (!has_possible_size(chunks, data->size))
        return fail_bad_image(err, "its %.4s chunk has the wrong size", name_of(chunks));
    if (is_named(chunks, "eXIf"))
        chunks->exif = *data;
    bool is_text = is_named(chunks, "tEXt") || is_named(chunks, "zTXt") ||
                   is_named(chunks, "iTXt") || is_named(chunks, "iCCP");
    return is_text ? read_text(chunks, *data, err) : 0;
}

static int read_leading_chunk(struct png_chunks *chunks, struct prong_error *err)
{
    struct bytes data;
    if (read_chunk(chunks, &data, err) < 0)
        return -1;
    if (!bytes_in_bounds(chunks->file, chunks->end, CHUNK_CHECKSUM_SIZE))
        return fail_truncated(err);
    if (crc32(0, data.data - 4, (uInt)data.size + 4) != big_endian_at(data.data + data.size, 4))
        return fail_bad_image(err, "its %.4s chunk does not match its checksum", name_of(chunks));
    if (is_named(chunks, "IHDR")) {
        chunks->width = big_endian_at(data.data, 4);
        chunks->height = big_endian_at(data.data + 4, 4);
        chunks->depth = data.data[8];
        chunks->colour_type = data.data[9];
        chunks->is_interlaced = data.data[12];
        if (data.data[11])
            return fail_bad_image(err, "it has an unknown filter method");
    }
    if (is_named(chunks, "PLTE") && chunks->colour_type == TYPE_PALETTE)
        chunks->palette = data;
    if (is_named(chunks, "acTL"))
        chunks->frames = big_endian_at(data.data, 4);
    chunks->has_frame_control |= is_named(chunks, "fcTL");
    return 0;
}

int png_chunks_read_leading(struct png_chunks *chunks, struct prong_error *err)
{
    for (uint64_t at = PNG_SIGNATURE_SIZE;; at = chunks->end + CHUNK_CHECKSUM_SIZE) {
        if (!bytes_in_bounds(chunks->file, at, CHUNK_HEADER_SIZE))
            return fail_truncated(err);
        if (!enter_chunk(chunks, at))
            return fail_bad_image(err, "it has no PNG chunk at byte %llu", (unsigned long long)at);
        if (is_named(chunks, "IDAT"))
            return 0;
        if (is_named(chunks, "IEND"))
            return fail_bad_image(err, "it is a PNG with no image data");
        if (read_leading_chunk(chunks, err) < 0)
            return -1;
    }
}

bool png_chunks_next_data(struct png_chunks *chunks)
{
    uint64_t at = chunks->end + CHUNK_CHECKSUM_SIZE;
    return bytes_match_at(chunks->file, at + 4, BYTES_OF("IDAT")) && enter_chunk(chunks, at);
}

/* Checksums are not checked here, and anything that is not a chunk ends the file. */
int png_chunks_read_trailing(struct png_chunks *chunks, struct prong_error *err)
{
    bool is_animated = chunks->frames + !chunks->has_frame_control > 1;
    struct bytes data;
    while (enter_chunk(chunks, chunks->end + CHUNK_CHECKSUM_SIZE) && !is_named(chunks, "IEND") &&
           !(is_animated && is_named(chunks, "fcTL")))
        if (read_chunk(chunks, &data, err) < 0)
            return -1;
    struct bytes hex_exif = {.data = chunks->hex_exif.data, .size = chunks->hex_exif.size};
    return exif_orientation(chunks->exif.data ? chunks->exif : hex_exif,
                            (struct bytes){.data = chunks->xmp.data, .size = chunks->xmp.size});
}

void png_chunks_free(struct png_chunks *chunks)
{
    buffer_free(&chunks->inflated);
    buffer_free(&chunks->hex_exif);
    buffer_free(&chunks->xmp);
}
