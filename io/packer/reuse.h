/* Finds the records that packing need not make: those of repeated rows, and those that an earlier
 * pack made from the same bytes. Threads may share it. */
#ifndef PRONG_IO_PACKER_REUSE_H
#define PRONG_IO_PACKER_REUSE_H

#include "io/dataset/dataset.h"

/* The parts of an earlier pack, as plain data. Zeros stand for none. */
struct earlier_pack {
    char folder[64]; /* relative to that of the new pack */
    uint64_t source_stamp;
    int64_t part_samples, count;
};

/* `folder` is that of its parts. */
struct earlier_pack earlier_pack_of(const struct pack_origin *origin, const char *folder);

struct reuse;

/* `folder` is the new pack's. Parts of the earlier pack that cannot be read are left out. */
struct reuse *reuse_open(const struct dataset *dataset, const char *folder,
                         const struct earlier_pack *earlier, struct prong_error *err);
void reuse_close(struct reuse *reuse);

/* The first id that is the same image. */
int64_t reuse_holder(const struct reuse *reuse, int64_t id);

struct file_digest file_digest_of(const struct buffer *file);

/* Whether the earlier pack has a record of a file with this digest. */
bool reuse_find(const struct reuse *reuse, struct file_digest digest, struct record *record);

#endif
