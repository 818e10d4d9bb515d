/* Tells one source from another, whatever its files hold at the moment, and notes in a pack how it
 * was made. */
#ifndef PRONG_IO_PACKER_SOURCE_IDENTITY_H
#define PRONG_IO_PACKER_SOURCE_IDENTITY_H

#include "io/dataset/dataset.h"

/* A cached pack is called pack-SOURCE-STAMP. */
#define CACHED_PACK_PREFIX "pack-"
enum { PACK_NAME_BYTES = sizeof CACHED_PACK_PREFIX "0123456789abcdef-0123456789abcdef" };

/* The folder that a pack of the dataset records as its source. Returns `folder`. */
const char *pack_source_of(const struct dataset *dataset, char *folder);

/* A hash of the dataset's paths, and of the keys that choose its samples, labels and fields. */
uint64_t source_identity(const struct dataset *dataset);

/* Its two steps. The first alone is what earlier releases named a cached pack by. */
uint64_t source_hash_keys(const struct dataset *dataset);
uint64_t source_hash_root(uint64_t hash, const struct dataset *dataset);

/* Appends the notes for the index of a pack of the dataset. */
int source_write_notes(const struct dataset *dataset, struct buffer *notes,
                       struct prong_error *err);

#endif
