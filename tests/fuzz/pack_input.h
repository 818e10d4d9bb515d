/* An input of the pack fuzzer: these choices, then an index, then the one part that all of its
 * entries point into. */
#ifndef PRONG_TESTS_PACK_INPUT_H
#define PRONG_TESTS_PACK_INPUT_H

#include <stdint.h>

/* Checksums are fixed unless a choice is exactly this, so that most inputs get past them. */
enum { KEEP_CHECKSUM = 0xFF };

struct pack_choices {
    uint16_t index_bytes;
    uint8_t index_checksum, head_checksum, row_checksums;
    uint8_t isa, filter;
    uint8_t left, top; /* in 255ths of the space beside the region */
    uint8_t width, height;
    uint8_t is_mapped; /* in its lowest bit */
};

#endif
