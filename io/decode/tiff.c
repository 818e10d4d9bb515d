/* TIFF and BigTIFF: finds the form of the first page's pixels, if it is one that Pillow knows. */
#include "io/decode/formats.h"

#include "io/decode/exif.h"
#include "io/decode/tiff_blocks.h"
#include "src/base/numbers.h"

#include <tiff.h>

enum { MAX_SAMPLES = 6, COREL_ALPHA = 999, TAG_JPEG_XR_FORMAT = 0xBC01 };

/* Any of these may be -1, for a tag that holds no number. */
struct form {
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

static struct form read_form(const struct ifd *ifd, int64_t compression)
{
    bool is_old_jpeg = compression == COMPRESSION_OJPEG;
    struct ifd_field extras = ifd_find(ifd, TIFFTAG_EXTRASAMPLES);
    struct ifd_field formats = ifd_find(ifd, TIFFTAG_SAMPLEFORMAT);
    struct form form = {
        .photometric = is_old_jpeg ? PHOTOMETRIC_YCBCR : ifd_value(ifd, TIFFTAG_PHOTOMETRIC, 0),
        .samples = ifd_value(ifd, TIFFTAG_SAMPLESPERPIXEL, is_old_jpeg ? 3 : 1),
        .format = common_value(formats, formats.count, SAMPLEFORMAT_UINT),
        .fill_order = ifd_value(ifd, TIFFTAG_FILLORDER, FILLORDER_MSB2LSB),
        .extras = (int64_t)extras.count,
        .first_extra = ifd_field_value(extras, 0),
        .big_endian = ifd->big_endian,
    };
    /* Planes that mean nothing need not be read. */
    if (ifd_value(ifd, TIFFTAG_PLANARCONFIG, 0) == PLANARCONFIG_SEPARATE &&
        common_value(extras, extras.count, -1) == EXTRASAMPLE_UNSPECIFIED) {
        form.samples -= form.extras;
        form.extras = 0;
    }
    for (size_t i = 1; i < (size_t)form.extras; i++)
        if (ifd_field_value(extras, i) != EXTRASAMPLE_UNSPECIFIED)
            form.first_extra = -1;
    form.bits = common_value(ifd_find(ifd, TIFFTAG_BITSPERSAMPLE),
                             (size_t)CLAMP(form.samples, 0, MAX_SAMPLES), 1);
    return form;
}

static bool is_shallow(const struct form *form)
{
    return form->bits == 1 || form->bits == 2 || form->bits == 4 || form->bits == 8;
}

static bool is_known_grey(const struct form *form)
{
    bool is_usual = form->photometric == PHOTOMETRIC_MINISBLACK;
    if (form->samples != 1 || form->extras)
        return form->samples == 2 && form->extras == 1 && is_usual && form->bits == 8 &&
               form->format == SAMPLEFORMAT_UINT && form->first_extra == EXTRASAMPLE_UNASSALPHA;
    if (form->format == SAMPLEFORMAT_IEEEFP)
        return form->bits == 32;
    if (form->format == SAMPLEFORMAT_INT)
        return is_usual && (form->bits == 8 || form->bits == 16 || form->bits == 32);
    return form->format == SAMPLEFORMAT_UINT &&
           (is_shallow(form) || (form->bits == 16 && (is_usual || !form->big_endian)) ||
            ((form->bits == 12 || form->bits == 32) && is_usual && !form->big_endian));
}

static bool is_known_colour(const struct form *form)
{
    int64_t colours = form->samples - form->extras, extra = form->first_extra;
    bool is_deep = form->bits == 16, is_whole = form->bits == 8 || is_deep;
    switch (form->photometric) {
    case PHOTOMETRIC_RGB:
        if (!form->extras)
            return is_whole && (colours == 3 || colours == 4);
        return is_whole && colours == 3 && form->extras <= (is_deep ? 1 : 3) &&
               ((extra >= 0 && extra <= EXTRASAMPLE_UNASSALPHA) || extra == COREL_ALPHA);
    case PHOTOMETRIC_PALETTE:
        if (!form->extras)
            return colours == 1 && is_shallow(form);
        return colours == 1 && form->extras == 1 && form->bits == 8 &&
               (extra == EXTRASAMPLE_UNSPECIFIED || extra == EXTRASAMPLE_UNASSALPHA);
    case PHOTOMETRIC_SEPARATED:
        return is_whole && colours == 4 && form->extras <= (is_deep ? 0 : 2) &&
               (!form->extras || extra == EXTRASAMPLE_UNSPECIFIED);
    case PHOTOMETRIC_YCBCR:
        return form->bits == 8 && !form->extras && (colours == 1 || colours == 3);
    default:
        return false;
    }
}

static bool is_grey(const struct form *form)
{
    return form->photometric == PHOTOMETRIC_MINISWHITE ||
           form->photometric == PHOTOMETRIC_MINISBLACK;
}

static bool is_known(const struct form *form)
{
    if (form->fill_order != FILLORDER_MSB2LSB && form->fill_order != FILLORDER_LSB2MSB)
        return false;
    return is_grey(form) ? is_known_grey(form)
                         : form->format == SAMPLEFORMAT_UINT && is_known_colour(form);
}

static enum raster_colours colours_of(const struct form *form)
{
    if (form->photometric == PHOTOMETRIC_PALETTE)
        return COLOURS_PALETTE;
    if (form->photometric == PHOTOMETRIC_SEPARATED)
        return COLOURS_CMYK;
    /* Pillow does not invert deeper samples. */
    if (form->photometric == PHOTOMETRIC_MINISWHITE && is_shallow(form))
        return COLOURS_INVERTED_GREY;
    if (form->samples < RGB_CHANNELS)
        return COLOURS_GREY;
    return form->first_extra == EXTRASAMPLE_ASSOCALPHA ? COLOURS_PREMULTIPLIED_RGB : COLOURS_RGB;
}

static int take_palette(const struct ifd *ifd, struct raster *raster, struct prong_error *err)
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

static int take_form(const struct ifd *ifd, const struct form *form, struct raster *raster,
                     struct prong_error *err)
{
    if (form->photometric == PHOTOMETRIC_CIELAB)
        return fail_unread(err, "a TIFF in L*a*b* colour");
    if (ifd_find(ifd, TAG_JPEG_XR_FORMAT).count)
        return fail_unread(err, "a JPEG XR");
    if (!is_known(form))
        return fail_bad_image(err,
                              "it is a TIFF of an unknown form: photometric interpretation %lld, "
                              "%lld samples of %lld bits, sample format %lld",
                              (long long)form->photometric, (long long)form->samples,
                              (long long)form->bits, (long long)form->format);
    raster->samples = (int)form->samples;
    raster->bits = (int)form->bits;
    raster->colours = colours_of(form);
    /* Pillow takes 8 bits to be unsigned, and 32 to be signed, whatever the file says. */
    if (form->format == SAMPLEFORMAT_IEEEFP)
        raster->type = SAMPLE_FLOAT;
    else if (form->bits == 32 || (form->bits == 16 && form->format == SAMPLEFORMAT_INT))
        raster->type = SAMPLE_SIGNED;
    return raster->colours == COLOURS_PALETTE ? take_palette(ifd, raster, err) : 0;
}

int tiff_read(struct decoder *decoder, struct bytes file, struct raster *raster,
              struct prong_error *err)
{
    struct ifd ifd;
    if (!ifd_open(&ifd, file) || !ifd.entries)
        return fail_bad_image(err, "its TIFF directory is missing; the file may be cut short");
    int64_t compression = ifd_value(&ifd, TIFFTAG_COMPRESSION, COMPRESSION_NONE);
    struct form form = read_form(&ifd, compression);
    if (decoder_take_size(decoder, ifd_value(&ifd, TIFFTAG_IMAGEWIDTH, 0),
                          ifd_value(&ifd, TIFFTAG_IMAGELENGTH, 0), &raster->size, err) < 0 ||
        take_form(&ifd, &form, raster, err) < 0)
        return -1;
    decoder->orientation = exif_orientation(file, ifd_find(&ifd, TIFFTAG_XMLPACKET).data);
    bool is_ycbcr = form.photometric == PHOTOMETRIC_YCBCR && form.samples > 1;
    return compression == COMPRESSION_NONE && !is_ycbcr
               ? tiff_read_uncompressed(decoder, &ifd, raster, err)
               : tiff_read_with_libtiff(decoder, file, raster, err);
}
