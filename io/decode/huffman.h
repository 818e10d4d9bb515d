/* The entropy decoder of sequential JPEG scans. It skips blocks without storing them, and jumps to
 * restart markers, neither of which libjpeg-turbo does. Even corrupt data decodes the same on every
 * machine, and wherever the reading starts. */
#ifndef PRONG_IO_DECODE_HUFFMAN_H
#define PRONG_IO_DECODE_HUFFMAN_H

#include "src/base/buffer.h"

enum { HUFFMAN_LOOKUP_BITS = 10, HUFFMAN_MAX_CODE_BITS = 16, MCU_MAX_BLOCKS = 6 };

struct huffman_table {
    uint32_t lookup[1 << HUFFMAN_LOOKUP_BITS]; /* 0 for a longer or a rare code */
    /* For each length: the first code that is longer, and the symbol index of code 0. */
    int32_t end_code[HUFFMAN_MAX_CODE_BITS + 1], symbol_offset[HUFFMAN_MAX_CODE_BITS + 1];
    uint8_t symbols[256];
    bool is_dc;
};

/* `counts[n]` codes have n bits, for n from 1. libjpeg-turbo has checked that they fit. */
void huffman_table_build(struct huffman_table *table, const uint8_t *counts, const uint8_t *symbols,
                         bool is_dc);

/* Zero-initialise it. It is reused from one image to the next. The caller fills `blocks` and
 * `block`. */
struct huffman_scan {
    int blocks; /* in an MCU */
    struct mcu_block {
        const struct huffman_table *dc, *ac;
        int component;
    } block[MCU_MAX_BLOCKS];

    struct buffer data;      /* with no stuffed bytes or markers */
    struct buffer intervals; /* where in `data` each restart interval starts, and the last ends */
    int64_t interval_mcus, next_mcu;
    uint64_t bit;
    uint32_t prediction[3];
};

/* Loads a scan of `mcus` MCUs, and moves `*at` to the marker that ends it. Returns 1, 0 if its
 * restart markers do not match `restart_interval`, or -1. */
int huffman_scan_load(struct huffman_scan *scan, const uint8_t **at, const uint8_t *end,
                      int64_t mcus, int64_t restart_interval, struct prong_error *err);

/* Decodes an MCU, which must come after the last one. Each block's coefficients go to its lane of
 * a zeroed `struct unpacked_tile`, given by the address of the lane's first coefficient. A block
 * with a NULL lane is skipped. */
void huffman_scan_decode(struct huffman_scan *scan, int64_t mcu,
                         int16_t *const lanes[MCU_MAX_BLOCKS]);

void huffman_scan_free(struct huffman_scan *scan);

#endif
