#include "io/decode/decoder.h"

#include "io/decode/jpeg.h"
#include "io/decode/png.h"

#include <string.h>

static bool starts_with(const uint8_t *bytes, size_t size, const char *signature)
{
    return size >= strlen(signature) && memcmp(bytes, signature, strlen(signature)) == 0;
}

struct image_source *decoder_open(struct decoder *decoder, const uint8_t *bytes, size_t size,
                                  struct prong_error *err)
{
    decoder->orientation = ORIENTATION_UPRIGHT;
    if (starts_with(bytes, size, JPEG_SIGNATURE))
        return jpeg_source_open(decoder, bytes, size, err);
    if (starts_with(bytes, size, "\x89PNG\r\n\x1A\n"))
        return png_source_open(decoder, bytes, size, err);
    error_set(err, true, size ? "it is neither a JPEG nor a PNG" : "the file is empty");
    return NULL;
}

struct image_source *decoder_upright(struct decoder *decoder, struct image_source *stored,
                                     struct prong_error *err)
{
    if (decoder->orientation != ORIENTATION_UNKNOWN)
        return turned_source_open(&decoder->turned, stored, decoder->orientation);
    error_set(err, false,
              "a pack of format 1 records no orientations; make a new one from the images with "
              "prong pack, or turn dataset.exif_orientation off");
    return NULL;
}

void decoder_free(struct decoder *decoder)
{
    turned_source_free(&decoder->turned);
    jpeg_source_free(decoder->jpeg);
    decoder->jpeg = NULL;
    buffer_free(&decoder->interleaved);
    buffer_free(&decoder->planar);
}

int decoder_check_size(uint64_t width, uint64_t height, struct prong_error *err)
{
    if (width * height <= IMAGE_MOST_PIXELS)
        return 0;
    return fail_bad_image(err, "its %llu x %llu pixels are more than the limit of %d",
                          (unsigned long long)width, (unsigned long long)height, IMAGE_MOST_PIXELS);
}
