/* Walks over the markers of a JPEG without decoding it. */
#ifndef PRONG_IO_DECODE_JPEG_MARKERS_H
#define PRONG_IO_DECODE_JPEG_MARKERS_H

#include "io/decode/bytes.h"
#include "src/base/buffer.h"

/* Real files have about ten. Each one costs a pass over the whole image. */
enum { JPEG_MAX_SCANS = 500 };

bool jpeg_marker_is_frame(int marker);

/* Makes the checks that Pillow makes before libjpeg sees the file, on the markers up to the first
 * scan. Returns the orientation, or -1. `exif` is scratch space. */
int jpeg_markers_read_header(struct bytes file, struct buffer *exif, struct prong_error *err);

/* Whether `scan`, the rest of a file from within a scan, has only restart markers before its end of
 * image. Then no decoder can fail on it. */
bool jpeg_markers_end_cleanly(struct bytes scan);

/* For a file of several scans, from within the first: fails if it has too many, or has no end. */
int jpeg_markers_check_scans(struct bytes scans, struct prong_error *err);

#endif
