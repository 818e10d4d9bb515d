/* WebP through libwebp. Alpha is dropped, and an animation gives its first frame, on black. */
#include "io/decode/formats.h"

#include "io/decode/exif.h"

#include <webp/decode.h>
#include <webp/demux.h>

static struct bytes find_chunk(const WebPDemuxer *demuxer, const char *name)
{
    WebPChunkIterator chunk;
    if (!WebPDemuxGetChunk(demuxer, name, 1, &chunk))
        return (struct bytes){0};
    struct bytes found = {.data = chunk.chunk.bytes, .size = chunk.chunk.size};
    WebPDemuxReleaseChunkIterator(&chunk);
    return found;
}

static int decode_frame(const WebPIterator *frame, struct raster *raster, struct buffer *buffer,
                        struct prong_error *err)
{
    WebPDecoderConfig config;
    if (!WebPInitDecoderConfig(&config))
        return fail_with(err, "this libwebp is not the one that Prong was built for");
    uint8_t *pixels = raster_allocate(raster, buffer, err);
    if (!pixels)
        return -1;
    config.output.colorspace = MODE_RGB;
    config.output.is_external_memory = 1;
    config.output.u.RGBA =
        (WebPRGBABuffer){.rgba = pixels,
                         .stride = (int)raster->stride,
                         .size = (size_t)raster->stride * (size_t)raster->size.height};
    VP8StatusCode status = WebPDecode(frame->fragment.bytes, frame->fragment.size, &config);
    if (status == VP8_STATUS_OUT_OF_MEMORY)
        return fail_memory(err);
    return status == VP8_STATUS_OK ? 0 : fail_bad_image(err, "its WebP data is damaged");
}

/* The demuxer has checked that the frame lies within the canvas. */
static int paint_frame(struct decoder *decoder, const WebPIterator *frame, struct raster *canvas,
                       struct prong_error *err)
{
    if (frame->width == canvas->size.width && frame->height == canvas->size.height)
        return decode_frame(frame, canvas, &decoder->pixels, err);
    struct raster part = *canvas;
    part.size = (struct extent){frame->width, frame->height};
    if (decode_frame(frame, &part, &decoder->scratch, err) < 0)
        return -1;
    uint8_t *pixels = raster_allocate(canvas, &decoder->pixels, err);
    if (!pixels)
        return -1;
    memset(pixels, 0, (size_t)canvas->stride * (size_t)canvas->size.height);
    for (int y = 0; y < frame->height; y++)
        memcpy(pixels + (frame->y_offset + y) * canvas->stride + frame->x_offset * RGB_CHANNELS,
               part.top_row + y * part.stride, (size_t)part.stride);
    return 0;
}

static int read_first_frame(struct decoder *decoder, const WebPDemuxer *demuxer,
                            struct raster *raster, struct prong_error *err)
{
    if (decoder_check_size(decoder, WebPDemuxGetI(demuxer, WEBP_FF_CANVAS_WIDTH),
                           WebPDemuxGetI(demuxer, WEBP_FF_CANVAS_HEIGHT), &raster->size, err) < 0)
        return -1;
    raster->samples = RGB_CHANNELS;
    raster->bits = 8;
    raster->colours = COLOURS_RGB;
    decoder->orientation =
        exif_orientation(find_chunk(demuxer, "EXIF"), find_chunk(demuxer, "XMP "));
    WebPIterator frame;
    if (!WebPDemuxGetFrame(demuxer, 1, &frame))
        return fail_bad_image(err, "it is a WebP with no frame");
    int result = paint_frame(decoder, &frame, raster, err);
    WebPDemuxReleaseIterator(&frame);
    return result;
}

int webp_read(struct decoder *decoder, struct bytes file, struct raster *raster,
              struct prong_error *err)
{
    if (!bytes_in_bounds(file, 8, little_endian_at(file.data + 4, 4)))
        return fail_truncated(err);
    WebPBitstreamFeatures features;
    WebPDemuxer *demuxer = WebPGetFeatures(file.data, file.size, &features) == VP8_STATUS_OK
                               ? WebPDemux(&(WebPData){.bytes = file.data, .size = file.size})
                               : NULL;
    if (!demuxer)
        return fail_bad_image(err, "its WebP chunks are damaged");
    int result = read_first_frame(decoder, demuxer, raster, err);
    WebPDemuxDelete(demuxer);
    return result;
}
