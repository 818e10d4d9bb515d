/* A TIFF at its exact values, with all its bands and pages. Only the strips or tiles under a box
 * are decoded. Messages do not name the file. */
#ifndef PRONG_IO_ARRAY_TIFF_ARRAY_H
#define PRONG_IO_ARRAY_TIFF_ARRAY_H

#include "io/array/stored_array.h"
#include "io/decode/tiff_stream.h"

/* A group is a run of pages, where those lie along two axes. */
enum tiff_axis { TIFF_GROUP, TIFF_PAGE, TIFF_BAND, TIFF_ROW, TIFF_COLUMN, TIFF_AXES };

/* What all pages have in common. */
struct tiff_layout {
    uint32_t width, height, bands, bits, sample_format, is_planar;
    uint32_t block_width, block_height;
    uint32_t plain_rows; /* of an uncompressed strip that is read in smaller blocks, or 0 */
};

/* Starts as zeros. */
struct tiff_source {
    struct array_source source;
    struct tiff_stream stream;
    struct prong_error read_failure;
    TIFF *tiff;
    struct tiff_layout layout;
    struct buffer pages; /* the offset of each one's directory, as uint64_t */
    int current_page, groups;

    int rank;
    enum tiff_axis stored_axis[TIFF_AXES];
    int axis[TIFF_AXES]; /* an `array_axis`, or -1 */

    const bool *wanted;
    int first[TIFF_AXES], end[TIFF_AXES], step[TIFF_AXES], next[TIFF_AXES];
    bool is_done;
    struct buffer block, widened;
};

/* `stored` has the axes that tifffile gives: up to two of pages, any planes, the rows, the columns,
 * and any interleaved bands. Smaller copies of the image are no pages. */
int tiff_array_open(struct tiff_source *tiff, struct tiff_stream stream,
                    struct stored_array *stored, struct prong_error *err);

/* Fills in axes with no letters, and fits those given to a single page's bands. */
int tiff_array_complete_axes(const struct tiff_source *tiff, struct array_axes *axes,
                             struct prong_error *err);

/* `shape` is that of `stored_sample_shape`. */
struct array_source *tiff_array_source(struct tiff_source *tiff, struct array_axes axes,
                                       struct array_shape shape);

/* The first keeps the buffers. */
void tiff_array_close(struct tiff_source *tiff);
void tiff_array_free(struct tiff_source *tiff);

#endif
