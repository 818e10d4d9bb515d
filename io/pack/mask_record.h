/* The semantic mask that follows an image's record, in a pack whose catalog has the field below. */
#ifndef PRONG_IO_PACK_MASK_RECORD_H
#define PRONG_IO_PACK_MASK_RECORD_H

#include "io/pack/record.h"

#define PACK_MASK_FIELD ".mask"

/* Adds the mask, with a head that holds its entry, to `record`, which holds the image's. */
int mask_record_append(struct buffer *record, const struct pack_entry *image,
                       struct pack_entry mask, const void *bytes, struct prong_error *err);

/* Reads and checks the head, and turns the image's record into the mask's. */
int mask_record_find(struct record *record, struct prong_error *err);

#endif
