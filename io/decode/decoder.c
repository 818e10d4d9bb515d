#include "io/decode/decoder.h"

#include "io/decode/formats.h"
#include "io/decode/ifd.h"
#include "io/decode/jpeg.h"
#include "io/decode/other_formats.h"

static format_reader *find_reader(struct bytes file)
{
    if (bytes_start_with(file, "\x89PNG\r\n\x1A\n"))
        return png_read;
    if (bytes_start_with(file, "RIFF") && bytes_match_at(file, 8, BYTES_OF("WEBPVP8")))
        return webp_read;
    if (bytes_start_with(file, "GIF87a") || bytes_start_with(file, "GIF89a"))
        return gif_read;
    if (file.size >= 2 && file.data[0] == 'P' && file.data[1] && strchr("123456f", file.data[1]))
        return pnm_read;
    if (ifd_has_signature(file))
        return tiff_read;
    return bmp_has_signature(file) ? bmp_read : NULL;
}

int decoder_check_signature(const uint8_t *bytes, size_t size, struct prong_error *err)
{
    struct bytes start = {.data = bytes, .size = size};
    if (bytes_start_with(start, JPEG_SIGNATURE) || find_reader(start))
        return 0;
    other_format_refuse(start, err);
    return -1;
}

struct image_source *decoder_open(struct decoder *decoder, const uint8_t *bytes, size_t size,
                                  struct prong_error *err)
{
    struct bytes file = {.data = bytes, .size = size};
    decoder->orientation = ORIENTATION_UPRIGHT;
    decoder->losses = 0;
    if (bytes_start_with(file, JPEG_SIGNATURE))
        return jpeg_source_open(decoder, file, err);
    format_reader *read = find_reader(file);
    if (!read) {
        other_format_refuse(file, err);
        return NULL;
    }
    decoder->raster.raster = (struct raster){0};
    if (read(decoder, file, &decoder->raster.raster, err) < 0)
        return NULL;
    struct image_source *source = raster_source_open(&decoder->raster, decoder->kernels);
    if (read != tiff_read)
        return source;
    /* Pillow applies a TIFF's orientation as it loads it, which leaves nothing for exif_transpose
     * to do. */
    source = decoder_upright(decoder, source, err);
    decoder->orientation = ORIENTATION_UPRIGHT;
    return source;
}

struct image_source *decoder_upright(struct decoder *decoder, struct image_source *stored,
                                     struct prong_error *err)
{
    if (decoder->orientation != ORIENTATION_UNKNOWN)
        return oriented_source_open(&decoder->oriented, stored, decoder->orientation);
    error_set(err, PRONG_ERROR_OTHER,
              "a pack of format 1 records no orientations; make a new one from the images with "
              "prong pack, or turn dataset.exif_orientation off");
    return NULL;
}

void decoder_free(struct decoder *decoder)
{
    jpeg_source_free(decoder->jpeg);
    decoder->jpeg = NULL;
    raster_source_free(&decoder->raster);
    oriented_source_free(&decoder->oriented);
    buffer_free(&decoder->pixels);
    buffer_free(&decoder->scratch);
    buffer_free(&decoder->exif);
}

int decoder_check_size(const struct decoder *decoder, int64_t width, int64_t height,
                       struct extent *size, struct prong_error *err)
{
    uint64_t max = decoder->max_pixels ? decoder->max_pixels : IMAGE_MAX_PIXELS;
    if (width <= 0 || height <= 0)
        return fail_bad_image(err, "it has no width or no height");
    if ((uint64_t)width > max / (uint64_t)height)
        return fail_bad_image(err, "its %lld x %lld pixels are more than the limit of %llu",
                              (long long)width, (long long)height, (unsigned long long)max);
    if (width > IMAGE_MAX_SIDE || height > IMAGE_MAX_SIDE)
        return fail_bad_image(err, "its %lld x %lld pixels have a side longer than the limit of %d",
                              (long long)width, (long long)height, IMAGE_MAX_SIDE);
    *size = (struct extent){(int)width, (int)height};
    return 0;
}
