#include "io/decode/exif.h"

#include "io/decode/ifd.h"
#include "io/decode/orientation.h"

enum { TAG_ORIENTATION = 274 };

/* XMP gives it either as an attribute or as an element. */
static int xmp_orientation(struct bytes xmp)
{
    struct bytes name = BYTES_OF("tiff:Orientation");
    for (const uint8_t *at; xmp.size && (at = memmem(xmp.data, xmp.size, name.data, name.size));) {
        xmp = bytes_after(xmp, (size_t)(at - xmp.data) + name.size);
        size_t digit = bytes_start_with(xmp, "=\"") ? 2 : bytes_start_with(xmp, ">");
        if (digit && digit < xmp.size && xmp.data[digit] >= '0' && xmp.data[digit] <= '9')
            return xmp.data[digit] - '0';
    }
    return ORIENTATION_UPRIGHT;
}

int exif_orientation(struct bytes exif, struct bytes xmp)
{
    while (bytes_start_with(exif, EXIF_PREFIX))
        exif = bytes_after(exif, BYTES_OF(EXIF_PREFIX).size);
    struct ifd ifd = {0};
    if (exif.size && !ifd_open(&ifd, exif))
        return ORIENTATION_UPRIGHT;
    struct ifd_field field = ifd_find(&ifd, TAG_ORIENTATION);
    int64_t value = field.count ? ifd_field_value(field, 0) : xmp_orientation(xmp);
    return value > ORIENTATION_UPRIGHT && value <= ORIENTATION_LAST ? (int)value
                                                                    : ORIENTATION_UPRIGHT;
}
