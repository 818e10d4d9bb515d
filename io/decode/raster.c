#include "io/decode/raster.h"

#include "io/decode/bytes.h"
#include "src/base/numbers.h"

enum { STRIP_ROWS = 16 };

uint8_t *raster_allocate(struct raster *raster, struct buffer *buffer, struct prong_error *err)
{
    size_t stride = raster_row_bytes(raster, (size_t)raster->size.width);
    if (buffer_reserve(buffer, stride * (size_t)raster->size.height, err) < 0)
        return NULL;
    raster->top_row = buffer->data;
    raster->stride = (ptrdiff_t)stride;
    return buffer->data;
}

void raster_flip(struct raster *raster)
{
    raster->top_row += (raster->size.height - 1) * raster->stride;
    raster->stride = -raster->stride;
}

static uint8_t clip_sample(const struct raster *raster, const uint8_t *at)
{
    uint32_t word = (uint32_t)number_at(at, raster->bits / 8, raster->big_endian);
    if (raster->type == SAMPLE_FLOAT) {
        float value;
        memcpy(&value, &word, sizeof value);
        return value >= 255 ? 255 : value > 0 ? (uint8_t)value : 0;
    }
    return word >> (raster->bits - 1) ? 0 : (uint8_t)MIN(word, 255);
}

static void unpack_packed_rgb(uint8_t *out, const uint8_t *in, size_t pixels, int green_bits)
{
    uint32_t max_green = (1u << green_bits) - 1;
    for (size_t x = 0; x < pixels; x++, out += RGB_CHANNELS) {
        uint32_t word = little_endian_at(in + 2 * x, 2);
        out[0] = (uint8_t)((word >> (5 + green_bits) & 31) * 255 / 31);
        out[1] = (uint8_t)((word >> 5 & max_green) * 255 / max_green);
        out[2] = (uint8_t)((word & 31) * 255 / 31);
    }
}

static bool is_packed_rgb(const struct raster *raster)
{
    return raster->type == SAMPLE_RGB555 || raster->type == SAMPLE_RGB565;
}

/* Unpacks `count` samples to one byte each, starting at the row's sample `first`. */
static void unpack_samples(uint8_t *out, const struct raster *raster, const uint8_t *row,
                           size_t first, size_t count)
{
    size_t bits = (size_t)raster->bits, bit = first * bits;
    if (is_packed_rgb(raster)) {
        unpack_packed_rgb(out, row + bit / 8, count, raster->type == SAMPLE_RGB565 ? 6 : 5);
    } else if (raster->type != SAMPLE_UNSIGNED) {
        for (size_t i = 0; i < count; i++, bit += bits)
            out[i] = clip_sample(raster, row + bit / 8);
    } else if (bits == 8) {
        memcpy(out, row + first, count);
    } else if (bits == 16) {
        for (size_t i = 0; i < count; i++)
            out[i] = row[2 * (first + i) + !raster->big_endian];
    } else if (bits == 12) {
        for (size_t i = 0; i < count; i++, bit += bits)
            out[i] = (uint8_t)(big_endian_at(row + bit / 8, 2) >> (8 - bit % 8));
    } else {
        for (size_t i = 0; i < count; i++, bit += bits)
            out[i] = row[bit / 8] >> (8 - bits - bit % 8) & ((1u << bits) - 1);
    }
}

static void make_channel(uint8_t *out, const struct raster *raster, int channel, const uint8_t *in,
                         size_t pixel_stride, size_t width)
{
    const uint8_t *values = in + raster->order[channel];
    switch (raster->colours) {
    case COLOURS_RGB:
        for (size_t x = 0; x < width; x++)
            out[x] = values[x * pixel_stride];
        break;
    case COLOURS_PREMULTIPLIED_RGB:
        for (size_t x = 0; x < width; x++) {
            int alpha = in[x * pixel_stride + 3];
            out[x] = alpha ? (uint8_t)MIN(values[x * pixel_stride] * 255 / alpha, 255) : 0;
        }
        break;
    case COLOURS_CMYK:
        for (size_t x = 0; x < width; x++)
            out[x] = cmyk_to_rgb_channel(values[x * pixel_stride], 255 - in[x * pixel_stride + 3]);
        break;
    default:
        for (size_t x = 0; x < width; x++)
            out[x] = raster->palette[channel][in[x * pixel_stride]];
    }
}

static int select_region(struct image_source *source, struct region region, struct prong_error *err)
{
    struct raster_source *reader = (struct raster_source *)source;
    reader->region = region;
    size_t samples = (size_t)region.width * (size_t)MAX(reader->raster.samples, RGB_CHANNELS);
    struct extent strip = {region.width, MIN(region.height, STRIP_ROWS)};
    if (buffer_reserve(&reader->samples, samples, err) < 0)
        return -1;
    return planes_allocate(&reader->strip, &reader->strip_memory, strip, source->channels, err);
}

static int next_strip(struct image_source *source, struct planes *strip, struct prong_error *err)
{
    (void)err;
    struct raster_source *reader = (struct raster_source *)source;
    const struct raster *raster = &reader->raster;
    size_t width = (size_t)reader->region.width, samples = (size_t)raster->samples;
    size_t pixel_stride = is_packed_rgb(raster) ? RGB_CHANNELS : samples;
    const uint8_t *order = raster->order;
    *strip = reader->strip;
    strip->height = MIN(reader->region.height, STRIP_ROWS);
    for (int y = 0; y < strip->height; y++) {
        unpack_samples(reader->samples.data, raster,
                       raster->top_row + (reader->region.top + y) * raster->stride,
                       (size_t)reader->region.left * samples, width * samples);
        ptrdiff_t row = y * strip->stride;
        /* Both orders of three samples, RGB and BGR, are their own inverses. */
        if (raster->colours == COLOURS_RGB && pixel_stride == RGB_CHANNELS)
            reader->kernels->split_rgb(strip->plane[order[0]] + row, strip->plane[order[1]] + row,
                                       strip->plane[order[2]] + row, reader->samples.data, width);
        else
            for (int c = 0; c < strip->channels; c++)
                make_channel(strip->plane[c] + row, raster, c, reader->samples.data, pixel_stride,
                             width);
    }
    reader->region.top += strip->height;
    reader->region.height -= strip->height;
    return 0;
}

static bool is_grey(const struct raster *raster)
{
    if (raster->colours == COLOURS_PALETTE)
        return memcmp(raster->palette[0], raster->palette[1], sizeof raster->palette[0]) == 0 &&
               memcmp(raster->palette[0], raster->palette[2], sizeof raster->palette[0]) == 0;
    return raster->colours == COLOURS_GREY || raster->colours == COLOURS_INVERTED_GREY;
}

struct image_source *raster_source_open(struct raster_source *reader, const struct kernels *kernels)
{
    struct raster *raster = &reader->raster;
    if (is_grey(raster) && raster->colours != COLOURS_PALETTE) {
        int max = (1 << MIN(raster->bits, 8)) - 1, scale = 255 / max;
        for (int i = 0; i <= max; i++)
            raster->palette[0][i] =
                (uint8_t)((raster->colours == COLOURS_GREY ? i : max - i) * scale);
    }
    if (raster->order[0] == raster->order[1])
        memcpy(raster->order, (uint8_t[]){0, 1, 2}, sizeof raster->order);
    reader->kernels = kernels;
    reader->source = (struct image_source){.size = raster->size,
                                           .channels = is_grey(raster) ? 1 : RGB_CHANNELS,
                                           .select = select_region,
                                           .next_strip = next_strip};
    return &reader->source;
}

void raster_source_free(struct raster_source *reader)
{
    buffer_free(&reader->strip_memory);
    buffer_free(&reader->samples);
}
