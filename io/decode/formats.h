/* The interface between decoder.c and the reader of each format. */
#ifndef PRONG_IO_DECODE_FORMATS_H
#define PRONG_IO_DECODE_FORMATS_H

#include "io/decode/bytes.h"
#include "io/decode/decoder.h"

/* Each gets a file that has its signature, and fills a zeroed raster, whose rows may point into the
 * file. Each sets `decoder->orientation` if the file has one. */
typedef int format_reader(struct decoder *decoder, struct bytes file, struct raster *raster,
                          struct prong_error *err);
format_reader bmp_read, gif_read, png_read, pnm_read, tiff_read, webp_read;

/* A BMP may lack its file header. */
bool bmp_has_signature(struct bytes file);

/* Checks a size against the limits, and stores it in `size`. Call it before allocating. */
int decoder_check_size(const struct decoder *decoder, int64_t width, int64_t height,
                       struct extent *size, struct prong_error *err);

#define fail_truncated(err) fail_bad_image(err, "the file is cut short")

/* For what Pillow can read and we cannot. `what` is a literal, such as "an AVIF". */
#define fail_unsupported(err, what) fail_bad_image(err, UNSUPPORTED_REASON, what)
#define UNSUPPORTED_REASON "it is %s, which Prong does not read; convert it to PNG or JPEG"

/* For process_setup.c alone. The first does nothing with libtiff 4.5 or later. */
void tiff_install_global_handlers(void);
void tiff_assume_no_jpeg_simd(void);

#endif
