/* An open pack, which gives each image's record by its id. Threads may share it. */
#ifndef PRONG_IO_PACK_PACK_H
#define PRONG_IO_PACK_PACK_H

#include "io/pack/index.h"
#include "io/pack/record.h"
#include "io/pack/sample_ref.h"

struct pack;

/* The index's bytes must outlive the pack. Parts are opened when first used. While the pack is
 * open, it holds a shared lock on its first part, and an update leaves its parts in place. */
struct pack *pack_open(const char *folder, const struct pack_index *index, struct prong_error *err);

/* A pack whose sample `id` is `refs[id]` of the `members`, with no copy of their records. They and
 * `refs` must outlive it. */
struct pack *pack_open_view(struct pack *const *members, int member_count, const int64_t *refs,
                            int64_t count, struct prong_error *err);

void pack_close(struct pack *pack);

/* Reads tiled records through mappings from now on, if they are on this node's own file system and
 * fit in its memory. A part that is then cut short or cannot be read raises SIGBUS, so this is only
 * for a program that handles that. Call it before threads share the pack. */
void pack_map(struct pack *pack);

/* Whether `pack_map` has been called, and only the pack's size could stand in its way. */
bool pack_may_be_mapped(const struct pack *pack);

int64_t pack_sample_count(const struct pack *pack);
const struct pack_entry *pack_entry_of(const struct pack *pack, int64_t id);

/* The files that hold the records, numbered through all members of a view. */
int64_t pack_part_count(const struct pack *pack);
int64_t pack_part_of(const struct pack *pack, int64_t id);

/* A pack can own one object that is made from it, such as a GPU's copy. `pack_close` destroys that
 * first. For one thread at a time. */
void pack_attach(struct pack *pack, void *attachment, void (*destroy)(void *attachment));
void *pack_attachment(const struct pack *pack);

int pack_record(struct pack *pack, int64_t id, struct record *record, struct prong_error *err);

/* These fail if a part is missing or too short for its records. */
int pack_check_part(const char *path, const struct pack_entry *entries, int64_t count,
                    struct prong_error *err);
int pack_check_parts(const char *folder, const struct pack_index *index, struct prong_error *err);

/* The folder that holds the parts of one generation of the pack in `folder`. */
int pack_parts_folder(char *path, const char *folder, int64_t generation, struct prong_error *err);

/* `folder` is that of the parts. */
int pack_part_path(char *path, const char *folder, int64_t part, struct prong_error *err);

#endif
