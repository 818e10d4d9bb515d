/* The fast path for the most common kind of JPEG: one Huffman scan of grey, or of YCbCr at 4:4:4,
 * 4:2:2 or 4:2:0. libjpeg-turbo reads the headers; the coefficients of the region go straight into
 * tiles, and through the pack's kernels. */
#ifndef PRONG_IO_DECODE_BASELINE_H
#define PRONG_IO_DECODE_BASELINE_H

#include "io/decode/huffman.h"
#include "io/decode/jpeg_session.h"
#include "io/decode/tile_strips.h"

/* Zero-initialise it. It is reused from one image to the next. */
struct baseline_source {
    struct image_source source;
    const struct kernels *kernels;
    struct tiled_layout layout;
    uint16_t quant[RGB_CHANNELS][BLOCK_COEFFICIENTS];
    struct huffman_table dc_tables[RGB_CHANNELS], ac_tables[RGB_CHANNELS];
    struct huffman_scan scan;
    int mcus_across;

    struct region samples[RGB_CHANNELS], tiles[RGB_CHANNELS];
    struct region mcus; /* the rows shrink from the top as they are decoded */
    struct unpacked_tile *ring[RGB_CHANNELS];
    int cleared_rows[RGB_CHANNELS];
    struct buffer ring_memory;
    struct tile_strips strips;
};

/* The tiled kind that an image's colours and sampling allow, or RECORD_ORIGINAL. */
enum record_kind jpeg_tiled_kind(const struct jpeg_decompress_struct *info);

/* Takes over from libjpeg-turbo, which has started to decompress a single scan that begins at
 * `*at`, and moves `*at` to the scan's end. Returns 1, 0 if the image is of another kind, or -1.
 */
int baseline_open(struct baseline_source *baseline, const struct jpeg_decompress_struct *info,
                  const uint8_t **at, const uint8_t *end, const struct kernels *kernels,
                  struct prong_error *err);

void baseline_free(struct baseline_source *baseline);

#endif
