/* Pack indexes in memory, for tests that then change them. */
#ifndef PRONG_TESTS_INDEX_BYTES_H
#define PRONG_TESTS_INDEX_BYTES_H

#include "io/pack/index.h"

/* Fills `out` with what pack_index_save writes for images "0.jpg", "1.jpg" and so on of the folder
 * "/photos", each in a part of its own, with labels 0, 1, 0, ... for "cat" and "dog". With no
 * `entries` the pack is unfinished. */
int index_bytes_make(struct buffer *out, const struct pack_entry *entries, int count,
                     struct prong_error *err);

/* Makes the checksum match the bytes, which must hold a header. */
void index_bytes_update_checksum(uint8_t *bytes, size_t size);

#endif
