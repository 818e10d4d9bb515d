/* The encodings within a Parquet page that both a scan and the reading of an image need. */
#ifndef PRONG_IO_DATASET_PARQUET_ENCODINGS_H
#define PRONG_IO_DATASET_PARQUET_ENCODINGS_H

#include "io/dataset/coding.h"

/* The calls that return a bool take from the front of `rest`, and fail if it is too short. */

/* ULEB128. */
bool take_varint(struct bytes *rest, uint64_t *number);

/* Bytes after their length, which has 32 bits: a plain byte array, or the levels of version 1. */
bool take_byte_array(struct bytes *rest, struct bytes *taken);

/* Levels and dictionary indices, in the hybrid of run lengths and bit packing. */
struct rle_reader {
    struct bytes rest;
    int width; /* in bits, up to 32 */
    bool is_packed;
    uint64_t left, bit; /* values left in the run, and the next bit of a packed one */
    uint32_t repeated;
};

/* For levels from 0 to `max`. */
struct rle_reader rle_of_levels(struct bytes levels, int max);

bool rle_next(struct rle_reader *reader, uint32_t *value);

#define fail_short_page(err) \
    fail_with(err, "it is damaged: a page holds fewer values than it states; copy it again")

#endif
