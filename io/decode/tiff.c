/* TIFF and BigTIFF: finds the first page's pixel format, and checks that Pillow supports it. */
#include "io/decode/formats.h"

#include "io/decode/exif.h"
#include "io/decode/tiff_blocks.h"
#include "src/base/numbers.h"

#include <tiff.h>

enum { MAX_SAMPLES = 6, COREL_ALPHA = 999, TAG_JPEG_XR_FORMAT = 0xBC01, MAX_OVERVIEWS = 32 };

/* Any of these may be -1, for a tag that holds no number. */
struct pixel_format {
    int64_t photometric, samples, bits, format, fill_order;
    int64_t extras, first_extra; /* samples after the colours, and what the first is */
    bool big_endian;
};

/* The value that the first `count` of a tag have in common, or -1. */
static int64_t common_value(struct ifd_field field, size_t count, int64_t if_absent)
{
    if (!field.count)
        return if_absent;
    for (size_t i = 1; field.count > 1 && i < count; i++)
        if (ifd_field_value(field, i) != ifd_field_value(field, 0))
            return -1;
    return ifd_field_value(field, 0);
}

static struct pixel_format read_pixel_format(const struct ifd *ifd, int64_t compression)
{
    bool is_old_jpeg = compression == COMPRESSION_OJPEG;
    struct ifd_field extras = ifd_find(ifd, TIFFTAG_EXTRASAMPLES);
    struct ifd_field formats = ifd_find(ifd, TIFFTAG_SAMPLEFORMAT);
    struct pixel_format pixel = {
        .photometric = is_old_jpeg ? PHOTOMETRIC_YCBCR : ifd_value(ifd, TIFFTAG_PHOTOMETRIC, 0),
        .samples = ifd_value(ifd, TIFFTAG_SAMPLESPERPIXEL, is_old_jpeg ? 3 : 1),
        .format = common_value(formats, formats.count, SAMPLEFORMAT_UINT),
        .fill_order = ifd_value(ifd, TIFFTAG_FILLORDER, FILLORDER_MSB2LSB),
        .extras = (int64_t)extras.count,
        .first_extra = ifd_field_value(extras, 0),
        .big_endian = ifd->big_endian,
    };
    /* Extra planes of unspecified meaning need not be read. */
    if (ifd_value(ifd, TIFFTAG_PLANARCONFIG, 0) == PLANARCONFIG_SEPARATE &&
        common_value(extras, extras.count, -1) == EXTRASAMPLE_UNSPECIFIED) {
        pixel.samples -= pixel.extras;
        pixel.extras = 0;
    }
    for (size_t i = 1; i < (size_t)pixel.extras; i++)
        if (ifd_field_value(extras, i) != EXTRASAMPLE_UNSPECIFIED)
            pixel.first_extra = -1;
    pixel.bits = common_value(ifd_find(ifd, TIFFTAG_BITSPERSAMPLE),
                              (size_t)CLAMP(pixel.samples, 0, MAX_SAMPLES), 1);
    return pixel;
}

static bool has_up_to_8_bits(const struct pixel_format *pixel)
{
    return pixel->bits == 1 || pixel->bits == 2 || pixel->bits == 4 || pixel->bits == 8;
}

static bool is_known_grey(const struct pixel_format *pixel)
{
    bool is_min_black = pixel->photometric == PHOTOMETRIC_MINISBLACK;
    if (pixel->samples != 1 || pixel->extras)
        return pixel->samples == 2 && pixel->extras == 1 && is_min_black && pixel->bits == 8 &&
               pixel->format == SAMPLEFORMAT_UINT && pixel->first_extra == EXTRASAMPLE_UNASSALPHA;
    if (pixel->format == SAMPLEFORMAT_IEEEFP)
        return pixel->bits == 32;
    if (pixel->format == SAMPLEFORMAT_INT)
        return is_min_black && (pixel->bits == 8 || pixel->bits == 16 || pixel->bits == 32);
    return pixel->format == SAMPLEFORMAT_UINT &&
           (has_up_to_8_bits(pixel) ||
            (pixel->bits == 16 && (is_min_black || !pixel->big_endian)) ||
            ((pixel->bits == 12 || pixel->bits == 32) && is_min_black && !pixel->big_endian));
}

static bool is_known_colour(const struct pixel_format *pixel)
{
    int64_t colours = pixel->samples - pixel->extras, extra = pixel->first_extra;
    bool has_16_bits = pixel->bits == 16, has_whole_bytes = pixel->bits == 8 || has_16_bits;
    switch (pixel->photometric) {
    case PHOTOMETRIC_RGB:
        if (!pixel->extras)
            return has_whole_bytes && (colours == 3 || colours == 4);
        return has_whole_bytes && colours == 3 && pixel->extras <= (has_16_bits ? 1 : 3) &&
               ((extra >= 0 && extra <= EXTRASAMPLE_UNASSALPHA) || extra == COREL_ALPHA);
    case PHOTOMETRIC_PALETTE:
        if (!pixel->extras)
            return colours == 1 && has_up_to_8_bits(pixel);
        return colours == 1 && pixel->extras == 1 && pixel->bits == 8 &&
               (extra == EXTRASAMPLE_UNSPECIFIED || extra == EXTRASAMPLE_UNASSALPHA);
    case PHOTOMETRIC_SEPARATED:
        return has_whole_bytes && colours == 4 && pixel->extras <= (has_16_bits ? 0 : 2) &&
               (!pixel->extras || extra == EXTRASAMPLE_UNSPECIFIED);
    case PHOTOMETRIC_YCBCR:
        return pixel->bits == 8 && !pixel->extras && (colours == 1 || colours == 3);
    default:
        return false;
    }
}

static bool is_grey(const struct pixel_format *pixel)
{
    return pixel->photometric == PHOTOMETRIC_MINISWHITE ||
           pixel->photometric == PHOTOMETRIC_MINISBLACK;
}

static bool is_known(const struct pixel_format *pixel)
{
    if (pixel->fill_order != FILLORDER_MSB2LSB && pixel->fill_order != FILLORDER_LSB2MSB)
        return false;
    return is_grey(pixel) ? is_known_grey(pixel)
                          : pixel->format == SAMPLEFORMAT_UINT && is_known_colour(pixel);
}

static enum raster_colours colours_of(const struct pixel_format *pixel)
{
    if (pixel->photometric == PHOTOMETRIC_PALETTE)
        return COLOURS_PALETTE;
    if (pixel->photometric == PHOTOMETRIC_SEPARATED)
        return COLOURS_CMYK;
    /* Pillow does not invert deeper samples. */
    if (pixel->photometric == PHOTOMETRIC_MINISWHITE && has_up_to_8_bits(pixel))
        return COLOURS_INVERTED_GREY;
    if (pixel->samples < RGB_CHANNELS)
        return COLOURS_GREY;
    return pixel->first_extra == EXTRASAMPLE_ASSOCALPHA ? COLOURS_PREMULTIPLIED_RGB : COLOURS_RGB;
}

static int read_palette(const struct ifd *ifd, struct raster *raster, struct prong_error *err)
{
    struct ifd_field map = ifd_find(ifd, TIFFTAG_COLORMAP);
    size_t colours = map.count / RGB_CHANNELS;
    if (!map.count || colours > 256)
        return fail_bad_image(err, "its palette has %zu colours", colours);
    for (size_t i = 0; i < colours * RGB_CHANNELS; i++)
        raster->palette[i / colours][i % colours] =
            (uint8_t)((uint64_t)ifd_field_value(map, i) >> 8);
    return 0;
}

static int set_format(const struct ifd *ifd, const struct pixel_format *pixel,
                      struct raster *raster, struct prong_error *err)
{
    if (pixel->photometric == PHOTOMETRIC_CIELAB)
        return fail_unsupported(err, "a TIFF in L*a*b* colour");
    if (ifd_find(ifd, TAG_JPEG_XR_FORMAT).count)
        return fail_unsupported(err, "a JPEG XR");
    if (!is_known(pixel))
        return fail_bad_image(err,
                              "it is a TIFF of an unknown form: photometric interpretation %lld, "
                              "%lld samples of %lld bits, sample format %lld; to read such bands "
                              "as they are, set dataset.depth: full",
                              (long long)pixel->photometric, (long long)pixel->samples,
                              (long long)pixel->bits, (long long)pixel->format);
    raster->samples = (int)pixel->samples;
    raster->bits = (int)pixel->bits;
    raster->colours = colours_of(pixel);
    /* Pillow takes 8 bits to be unsigned, and 32 to be signed, whatever the file says. */
    if (pixel->format == SAMPLEFORMAT_IEEEFP)
        raster->type = SAMPLE_FLOAT;
    else if (pixel->bits == 32 || (pixel->bits == 16 && pixel->format == SAMPLEFORMAT_INT))
        raster->type = SAMPLE_SIGNED;
    return raster->colours == COLOURS_PALETTE ? read_palette(ifd, raster, err) : 0;
}

/* A smaller copy or a transparency mask is no page. */
static bool has_more_pages(struct ifd ifd)
{
    for (int i = 0; i < MAX_OVERVIEWS && ifd_next(&ifd); i++)
        if (!(ifd_value(&ifd, TIFFTAG_SUBFILETYPE, 0) & (FILETYPE_REDUCEDIMAGE | FILETYPE_MASK)))
            return true;
    return false;
}

static int find_losses(const struct ifd *ifd, const struct pixel_format *pixel)
{
    struct ifd_field extras = ifd_find(ifd, TIFFTAG_EXTRASAMPLES);
    bool has_bands =
        extras.count > 1 || (extras.count && ifd_field_value(extras, 0) == EXTRASAMPLE_UNSPECIFIED);
    return (pixel->bits > 8 || pixel->format == SAMPLEFORMAT_INT ? LOSES_RANGE : 0) |
           (has_bands ? LOSES_BANDS : 0) | (has_more_pages(*ifd) ? LOSES_PAGES : 0);
}

int tiff_read(struct decoder *decoder, struct bytes file, struct raster *raster,
              struct prong_error *err)
{
    struct ifd ifd;
    if (!ifd_open(&ifd, file) || !ifd.entries)
        return fail_bad_image(err, "its TIFF directory is missing; the file may be cut short");
    int64_t compression = ifd_value(&ifd, TIFFTAG_COMPRESSION, COMPRESSION_NONE);
    struct pixel_format pixel = read_pixel_format(&ifd, compression);
    if (decoder_check_size(decoder, ifd_value(&ifd, TIFFTAG_IMAGEWIDTH, 0),
                           ifd_value(&ifd, TIFFTAG_IMAGELENGTH, 0), &raster->size, err) < 0 ||
        set_format(&ifd, &pixel, raster, err) < 0)
        return -1;
    decoder->losses = find_losses(&ifd, &pixel);
    decoder->orientation = exif_orientation(file, ifd_find(&ifd, TIFFTAG_XMLPACKET).data);
    bool is_ycbcr = pixel.photometric == PHOTOMETRIC_YCBCR && pixel.samples > 1;
    return compression == COMPRESSION_NONE && !is_ycbcr
               ? tiff_read_uncompressed(decoder, &ifd, raster, err)
               : tiff_read_with_libtiff(decoder, file, raster, err);
}
