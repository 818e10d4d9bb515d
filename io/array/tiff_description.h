/* What the description of a TIFF says of its pages, as tifffile, ImageJ and OME write it. */
#ifndef PRONG_IO_ARRAY_TIFF_DESCRIPTION_H
#define PRONG_IO_ARRAY_TIFF_DESCRIPTION_H

#include "src/base/error.h"

/* What the file's directories hold. */
struct tiff_pages {
    int count, bands;
    double elements; /* of one page */
};

/* Pages may lie along two axes, such as slices and channels. Returns the size of the outer one, or
 * 1 if there is only one. Fails if the pages are not those of the one array that `text` describes,
 * or if that has more than four axes. */
int tiff_page_groups(const char *text, struct tiff_pages pages, struct prong_error *err);

#endif
