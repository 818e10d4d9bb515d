#include "io/decode/other_formats.h"

#include "io/decode/formats.h"
#include "src/base/numbers.h"

struct signature {
    const char *name;
    size_t at;
    const char *bytes;
    size_t size;
};
#define SIGNATURE(name, at, literal)           \
    {                                          \
        name, at, literal, sizeof(literal) - 1 \
    }

/* Pillow opens these, some of them with a plugin. The weakest signatures come last. */
static const struct signature signatures[] = {
    SIGNATURE("an AVIF", 4, "ftypavi"),
    SIGNATURE("a HEIF", 4, "ftyphe"),
    SIGNATURE("a HEIF or AVIF", 4, "ftypmif1"),
    SIGNATURE("a HEIF or AVIF", 4, "ftypmsf1"),
    SIGNATURE("a JPEG 2000", 4, "jP  \r\n"),
    SIGNATURE("a JPEG 2000", 0, "\xFF\x4F\xFF\x51"),
    SIGNATURE("a JPEG XL", 4, "JXL \r\n"),
    SIGNATURE("a Photoshop PSD", 0, "8BPS"),
    SIGNATURE("a QOI", 0, "qoif"),
    SIGNATURE("a DDS texture", 0, "DDS "),
    SIGNATURE("a BLP texture", 0, "BLP"),
    SIGNATURE("an FTEX texture", 0, "FTEX"),
    SIGNATURE("an ICNS icon", 0, "icns"),
    SIGNATURE("an EPS", 0, "%!PS"),
    SIGNATURE("an EPS", 0, "\xC5\xD0\xD3\xC6"),
    SIGNATURE("a FITS image", 0, "SIMPLE"),
    SIGNATURE("a Sun raster", 0, "\x59\xA6\x6A\x95"),
    SIGNATURE("an XPM", 0, "/* XPM */"),
    SIGNATURE("an XBM", 0, "#define"),
    SIGNATURE("an IM image", 0, "Image type:"),
    SIGNATURE("an MSP", 0, "DanM"),
    SIGNATURE("an MSP", 0, "LinS"),
    SIGNATURE("a DCX", 0, "\xB1\x68\xDE\x3A"),
    SIGNATURE("a WMF", 0, "\xD7\xCD\xC6\x9A"),
    SIGNATURE("an EMF", 40, " EMF"),
    SIGNATURE("a GIMP brush", 20, "GIMP"),
    SIGNATURE("a Photo CD image", 2048, "PCD_"),
    SIGNATURE("a PIXAR raster", 0, "\x80\xE8\0\0"),
    SIGNATURE("a McIdas area", 0, "\0\0\0\0\0\0\0\4"),
    SIGNATURE("a PPM in CMYK", 0, "P0CMYK"),
    SIGNATURE("a PAM or XV thumbnail", 0, "P7"),
    SIGNATURE("a JPEG XL", 0, "\xFF\x0A"),
    SIGNATURE("an SGI image", 0, "\x01\xDA"),
    SIGNATURE("an ICO icon", 0, "\0\0\1\0"),
    SIGNATURE("a PCX", 0, "\x0A\5\1"),
    SIGNATURE("a PCX", 0, "\x0A\2\1"),
    SIGNATURE("a TGA or CUR", 0, "\0\0\2\0"),
    SIGNATURE("a TGA", 0, "\0\0\3\0"),
    SIGNATURE("a TGA", 0, "\0\0\x0A\0"),
    SIGNATURE("a TGA", 0, "\0\0\x0B\0"),
    SIGNATURE("a TGA", 0, "\0\1\1\0"),
    SIGNATURE("a TGA", 0, "\0\1\x09\0"),
};

void other_format_refuse(struct bytes file, struct prong_error *err)
{
    for (const struct signature *signature = signatures;
         signature < signatures + COUNT_OF(signatures); signature++)
        if (bytes_match_at(file, signature->at,
                           (struct bytes){.data = (const uint8_t *)signature->bytes,
                                          .size = signature->size})) {
            (void)fail_unsupported(err, signature->name);
            return;
        }
    if (!file.size)
        error_set(err, PRONG_ERROR_BAD_IMAGE, "the file is empty");
    else if (bytes_start_with(file, "version https://git-lfs"))
        error_set(err, PRONG_ERROR_BAD_IMAGE,
                  "it is a Git LFS pointer; fetch the image with git lfs pull");
    else if (bytes_start_with(file, "<"))
        error_set(err, PRONG_ERROR_BAD_IMAGE, "it is HTML or XML, not an image");
    else
        error_set(err, PRONG_ERROR_BAD_IMAGE, "it is not a JPEG, PNG, WebP, BMP, PPM or TIFF");
}
