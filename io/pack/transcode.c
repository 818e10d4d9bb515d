#include "io/pack/transcode.h"

#include "io/decode/baseline.h"
#include "io/decode/jpeg.h"
#include "io/pack/tiled_encode.h"

#include <string.h>

/* Images this small, such as CIFAR's, fit in one page even as raw pixels. */
enum { MAX_RAW_BYTES = 4096 };

struct jpeg_blocks {
    struct jpeg_session session;
    jvirt_barray_ptr *arrays;
};

/* libjpeg-turbo keeps whole arrays in memory, so a row stays valid while others are fetched. */
static const int16_t *jpeg_block_row(void *context, int component, int row)
{
    struct jpeg_blocks *blocks = context;
    j_common_ptr info = (j_common_ptr)&blocks->session.info;
    return info->mem->access_virt_barray(info, blocks->arrays[component], (JDIMENSION)row, 1,
                                         FALSE)[0][0];
}

/* Returns as tiled_encode does. */
static int encode_jpeg(struct transcoder *transcoder, struct jpeg_blocks *blocks,
                       const uint8_t *bytes, size_t size, struct pack_entry *entry,
                       struct prong_error *err)
{
    struct jpeg_decompress_struct *info = &blocks->session.info;
    blocks->session.err = err;
    if (setjmp(blocks->session.error_jump))
        return error_is_bad_image(err) ? 0 : -1;
    jpeg_session_start(&blocks->session, (struct bytes){.data = bytes, .size = size});
    struct coefficients image = {.kind = jpeg_tiled_kind(info),
                                 .size = {(int)info->image_width, (int)info->image_height},
                                 .block_row = jpeg_block_row,
                                 .context = blocks};
    if (image.kind == RECORD_ORIGINAL)
        return 0;
    blocks->arrays = jpeg_read_coefficients(info);
    for (int c = 0; c < info->num_components; c++) {
        if (!info->comp_info[c].quant_table)
            return 0;
        image.quant[c] = info->comp_info[c].quant_table->quantval;
    }
    return tiled_encode(&image, transcoder->decoder.kernels, &transcoder->record, entry, err);
}

/* Returns 1 if the source gives exactly `expected`, 0 if not, or -1. */
static int decodes_to(struct image_source *source, const struct planes *expected,
                      struct prong_error *err)
{
    if (source->select(source, (struct region){0, 0, expected->width, expected->height}, err) < 0)
        return -1;
    struct planes strip;
    for (int top = 0; top < expected->height; top += strip.height) {
        if (source->next_strip(source, &strip, err) < 0)
            return -1;
        for (int c = 0; c < expected->channels; c++)
            for (int y = 0; y < strip.height; y++)
                if (memcmp(strip.plane[c] + y * strip.stride,
                           expected->plane[c] + (top + y) * expected->stride,
                           (size_t)strip.width) != 0)
                    return 0;
    }
    return 1;
}

/* The record must give what a job gets from the loose file, and what libjpeg-turbo gives. Those
 * differ only for corrupt scan data. */
static int try_tiles(struct transcoder *transcoder, const uint8_t *bytes, size_t size,
                     const struct planes *expected, struct pack_entry *entry,
                     struct prong_error *err)
{
    if (memcmp(bytes, JPEG_SIGNATURE, strlen(JPEG_SIGNATURE)) != 0)
        return 0;
    struct jpeg_blocks blocks = {0};
    int result = encode_jpeg(transcoder, &blocks, bytes, size, entry, err);
    jpeg_session_end(&blocks.session);
    if (result <= 0)
        return result;
    struct record record = {
        .entry = *entry, .path = "a new record", .fd = -1, .memory = transcoder->record.data};
    struct decoder *decoder = &transcoder->decoder;
    result =
        decodes_to(tiled_source_open(&transcoder->tiled, &record, decoder->kernels), expected, err);
    if (result <= 0)
        return result;
    decoder->libjpeg_only = true;
    struct image_source *reference = decoder_open(decoder, bytes, size, err);
    decoder->libjpeg_only = false;
    return reference ? decodes_to(reference, expected, err) : -1;
}

static int append_pixels(struct buffer *out, const struct planes *image, struct prong_error *err)
{
    for (int c = 0; c < image->channels; c++)
        for (int y = 0; y < image->height; y++)
            if (buffer_append(out, image->plane[c] + y * image->stride, (size_t)image->width, err) <
                0)
                return -1;
    return 0;
}

static int make_record(struct transcoder *transcoder, const uint8_t *bytes, size_t size,
                       struct pack_entry *entry, struct prong_error *err)
{
    struct planes image = {0};
    struct image_source *source = decoder_open(&transcoder->decoder, bytes, size, err);
    if (source ? image_read_region(source,
                                   (struct region){0, 0, source->size.width, source->size.height},
                                   &transcoder->expected, &image, err) < 0
               : !error_is_bad_image(err))
        return -1;
    size_t raw_bytes = (size_t)image.width * (size_t)image.height * (size_t)image.channels;
    int result =
        raw_bytes > MAX_RAW_BYTES ? try_tiles(transcoder, bytes, size, &image, entry, err) : 0;
    if (result != 0)
        return MIN(result, 0);

    struct buffer *out = &transcoder->record;
    enum record_kind kind = RECORD_ORIGINAL;
    out->size = 0;
    if (!source) {
        kind = RECORD_BAD;
        result = buffer_append(out, err->text, strlen(err->text), err);
    } else if (raw_bytes <= MAX(size, MAX_RAW_BYTES) &&
               !(transcoder->keeps_losses && transcoder->decoder.losses)) {
        kind = image.channels == 1 ? RECORD_RAW_GREY : RECORD_RAW_RGB;
        result = append_pixels(out, &image, err);
    } else {
        result = buffer_append(out, bytes, size, err);
    }
    *entry =
        (struct pack_entry){.checksum = transcoder->decoder.kernels->hash(out->data, out->size),
                            .size = (uint32_t)out->size,
                            .kind = kind,
                            .width = (uint32_t)image.width,
                            .height = (uint32_t)image.height};
    return result;
}

int transcode(struct transcoder *transcoder, const uint8_t *bytes, size_t size,
              struct pack_entry *entry, struct prong_error *err)
{
    int result = make_record(transcoder, bytes, size, entry, err);
    entry->orientation = (uint16_t)transcoder->decoder.orientation;
    return result;
}

void transcoder_free(struct transcoder *transcoder)
{
    decoder_free(&transcoder->decoder);
    tiled_source_free(&transcoder->tiled);
    buffer_free(&transcoder->expected);
    buffer_free(&transcoder->record);
}
