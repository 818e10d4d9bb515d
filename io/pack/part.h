/* Writes one part of a pack. A part begins with its own entries, so that an interrupted run can
 * resume from the complete parts. A part has a temporary name until it is complete. */
#ifndef PRONG_IO_PACK_PART_H
#define PRONG_IO_PACK_PART_H

#include "io/pack/index.h"

struct part_writer;

struct part_writer *part_begin(const char *folder, const struct pack_index *index, int64_t part,
                               struct prong_error *err);

/* These store image `number` of the part. Threads may call them at the same time. `record` holds
 * the entry's bytes, and then those of its mask, if any. */
int part_add(struct part_writer *writer, int64_t number, struct pack_entry entry,
             const struct buffer *record, struct file_digest digest, struct prong_error *err);
void part_add_shared(struct part_writer *writer, int64_t number, int64_t holder_id);

/* Both free the writer. */
int part_finish(struct part_writer *writer, struct prong_error *err);
void part_abort(struct part_writer *writer);

/* Reads a part's entries into `entries`, which is indexed by id. Fails if the part is missing,
 * damaged, or from another source. */
int part_read_entries(const char *folder, const struct pack_index *index, int64_t part,
                      struct pack_entry *entries, struct prong_error *err);

/* The same for the digests. Fails for a part of an earlier release, which has none. */
int part_read_digests(const char *folder, const struct pack_index *index, int64_t part,
                      struct file_digest *digests, struct prong_error *err);

#endif
