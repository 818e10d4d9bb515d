/* Netpbm: PBM, PGM and PPM, plain or raw and with any maximum value, and grey PFM. */
#include "io/decode/formats.h"

#include "src/base/numbers.h"

#include <math.h>
#include <stdlib.h>

enum { MAX_TOKEN_LENGTH = 10, MAX_DEEP_VALUE = 65535 };

struct scanner {
    struct bytes file;
    size_t at;
};

static bool is_space(int byte)
{
    return byte == ' ' || (byte >= '\t' && byte <= '\r');
}

/* Returns the next byte outside comments, or -1. A comment includes the end of its line. */
static int next_byte(struct scanner *scanner)
{
    for (bool in_comment = false; scanner->at < scanner->file.size;) {
        int byte = scanner->file.data[scanner->at++];
        if (!in_comment && byte != '#')
            return byte;
        in_comment = byte != '\n' && byte != '\r';
    }
    return -1;
}

static int next_non_space(struct scanner *scanner)
{
    int byte = next_byte(scanner);
    while (is_space(byte))
        byte = next_byte(scanner);
    return byte;
}

/* Also consumes the one space that ends the token. */
static int read_token(struct scanner *scanner, char token[MAX_TOKEN_LENGTH + 1],
                      struct prong_error *err)
{
    size_t length = 0;
    for (int byte = next_non_space(scanner); byte >= 0 && !is_space(byte);
         byte = next_byte(scanner)) {
        if (length == MAX_TOKEN_LENGTH || byte == 0)
            return fail_bad_image(err, "it has no number where one belongs, at byte %zu",
                                  scanner->at);
        token[length++] = (char)byte;
    }
    token[length] = '\0';
    return length ? 0 : fail_truncated(err);
}

static int read_number(struct scanner *scanner, int64_t max, int64_t *number,
                       struct prong_error *err)
{
    char token[MAX_TOKEN_LENGTH + 1], *end;
    if (read_token(scanner, token, err) < 0)
        return -1;
    *number = strtoll(token, &end, 10);
    if (*end || *number < 0 || *number > max)
        return fail_bad_image(err, "it has no number from 0 to %lld before byte %zu",
                              (long long)max, scanner->at);
    return 0;
}

static int use_rows_in_place(const struct scanner *scanner, struct raster *raster,
                             struct prong_error *err)
{
    size_t stride = raster_row_bytes(raster, (size_t)raster->size.width);
    if (!bytes_in_bounds(scanner->file, scanner->at, stride * (size_t)raster->size.height))
        return fail_truncated(err);
    raster->top_row = scanner->file.data + scanner->at;
    raster->stride = (ptrdiff_t)stride;
    return 0;
}

static size_t count_samples(const struct raster *raster)
{
    return (size_t)raster->size.width * (size_t)raster->size.height * (size_t)raster->samples;
}

/* Each sample takes at least `sample_size` bytes of the file, so a file that is too short is
 * refused before anything is allocated. */
static uint8_t *allocate(struct decoder *decoder, const struct scanner *scanner,
                         struct raster *raster, size_t sample_size, struct prong_error *err)
{
    raster->bits = 8;
    if (bytes_in_bounds(scanner->file, scanner->at, count_samples(raster) * sample_size))
        return raster_allocate(raster, &decoder->pixels, err);
    (void)fail_truncated(err);
    return NULL;
}

static int read_bits(struct decoder *decoder, struct scanner *scanner, bool is_plain,
                     struct raster *raster, struct prong_error *err)
{
    raster->colours = COLOURS_INVERTED_GREY;
    raster->bits = 1;
    if (!is_plain)
        return use_rows_in_place(scanner, raster, err);
    uint8_t *out = allocate(decoder, scanner, raster, 1, err);
    if (!out)
        return -1;
    size_t count = 0, wanted = count_samples(raster);
    for (int byte; (byte = next_non_space(scanner)) >= 0;) {
        if (byte != '0' && byte != '1')
            return fail_bad_image(err, "it has neither 0 nor 1 at byte %zu", scanner->at - 1);
        if (count < wanted)
            out[count++] = byte == '1' ? 255 : 0;
    }
    return count == wanted ? 0 : fail_truncated(err);
}

/* Pillow scales grey of more than 8 bits to 16, of which we keep the high 8, and all else to 8. It
 * rounds a half to even, as nearbyint does. */
static uint8_t scale(int64_t value, int64_t max, bool is_deep_grey)
{
    double fraction = (double)MIN(value, max) / (double)max;
    return (uint8_t)(is_deep_grey ? (int)nearbyint(fraction * MAX_DEEP_VALUE) >> 8
                                  : (int)nearbyint(fraction * 255));
}

static int read_values(struct decoder *decoder, struct scanner *scanner, bool is_plain,
                       struct raster *raster, struct prong_error *err)
{
    int64_t max;
    if (read_number(scanner, MAX_DEEP_VALUE, &max, err) < 0)
        return -1;
    if (max == 0)
        return fail_bad_image(err, "its maximum value is 0");
    bool is_deep_grey = max > 255 && raster->samples == 1;
    int size = max > 255 ? 2 : 1;
    decoder->losses = max > 255 ? LOSES_RANGE : 0;
    raster->bits = 8 * size;
    raster->big_endian = true;
    if (!is_plain && (max == 255 || (max == MAX_DEEP_VALUE && is_deep_grey)))
        return use_rows_in_place(scanner, raster, err);
    uint8_t *out = allocate(decoder, scanner, raster, is_plain ? 1 : (size_t)size, err);
    if (!out)
        return -1;
    for (size_t i = 0, count = count_samples(raster); i < count; i++) {
        int64_t value;
        if (!is_plain)
            value = big_endian_at(scanner->file.data + scanner->at + i * (size_t)size, size);
        else if (read_number(scanner, max, &value, err) < 0)
            return -1;
        out[i] = scale(value, max, is_deep_grey);
    }
    return 0;
}

/* The scale's sign gives the byte order. */
static int read_floats(struct scanner *scanner, struct raster *raster, struct prong_error *err)
{
    char token[MAX_TOKEN_LENGTH + 1], *end;
    if (read_token(scanner, token, err) < 0)
        return -1;
    double factor = strtod(token, &end);
    if (*end || factor == 0 || !isfinite(factor))
        return fail_bad_image(err, "its scale is not a number other than 0");
    raster->type = SAMPLE_FLOAT;
    raster->bits = 32;
    raster->big_endian = factor > 0;
    if (use_rows_in_place(scanner, raster, err) < 0)
        return -1;
    raster_flip(raster);
    return 0;
}

int pnm_read(struct decoder *decoder, struct bytes file, struct raster *raster,
             struct prong_error *err)
{
    if (file.size < 3 || !is_space(file.data[2]))
        return fail_bad_image(err, "it only begins as a PPM does");
    struct scanner scanner = {.file = file, .at = 3};
    int64_t width, height;
    if (read_number(&scanner, INT64_MAX, &width, err) < 0 ||
        read_number(&scanner, INT64_MAX, &height, err) < 0 ||
        decoder_check_size(decoder, width, height, &raster->size, err) < 0)
        return -1;
    int kind = file.data[1];
    bool is_plain = kind <= '3', has_colour = kind == '3' || kind == '6';
    raster->samples = has_colour ? RGB_CHANNELS : 1;
    raster->colours = has_colour ? COLOURS_RGB : COLOURS_GREY;
    if (kind == 'f') {
        decoder->losses = LOSES_RANGE;
        return read_floats(&scanner, raster, err);
    }
    return kind == '1' || kind == '4' ? read_bits(decoder, &scanner, is_plain, raster, err)
                                      : read_values(decoder, &scanner, is_plain, raster, err);
}
