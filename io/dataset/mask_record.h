/* A semantic mask in a pack: rows of runs, in bands that are read and checked only if they lie
 * under the crop. docs/pack-format.md gives the layout. */
#ifndef PRONG_IO_DATASET_MASK_RECORD_H
#define PRONG_IO_DATASET_MASK_RECORD_H

#include "io/pack/record.h"

/* Replaces the contents of `out`, and fills all of `entry` but its offset. */
int mask_record_encode(const uint16_t *values, struct extent size, struct buffer *out,
                       struct pack_entry *entry, struct prong_error *err);

/* Starts as zeros, and is reused from one record to the next. */
struct mask_record_scratch {
    struct buffer head, bands;
};

/* Writes the region's class numbers to `out`, with no gap between rows. The region is not
 * empty, and lies within the entry's size. */
int mask_record_decode(const struct record *record, struct region region,
                       const struct kernels *kernels, struct mask_record_scratch *scratch,
                       uint16_t *out, struct prong_error *err);

#endif
