/* The folder of a cache: what its packs are called, which are in use, and which are stale. */
#ifndef PRONG_IO_PACKER_CACHE_FOLDER_H
#define PRONG_IO_PACKER_CACHE_FOLDER_H

#include "io/dataset/stamps.h"
#include "io/packer/reuse.h"
#include "io/packer/source_identity.h"

/* The cache folder for one of a dataset's sources, in PATH_MAX bytes. Returns 1, 0 if the source is
 * read as it is, or -1. */
int cache_folder_of(const struct dataset *source, char *folder, const struct logger *log,
                    struct prong_error *err);

/* Whether any of its sources has one. */
bool cache_is_needed(const struct dataset *dataset);

/* For a dataset that needs a cache. Whether the job names none, and its `limit` takes too little to
 * be worth a pack of all. It warns of that. */
bool cache_is_skipped(const struct dataset *dataset, const struct logger *log);

/* A pack is called pack-SOURCE-STAMP. SOURCE identifies the dataset, and STAMP changes whenever its
 * files do. */
struct pack_name {
    char text[PACK_NAME_BYTES];
    /* What earlier versions call it. That leaves out a list's root and the content stamp. */
    char earlier_text[PACK_NAME_BYTES];
    struct dataset_stamps stamps;
};

/* `has_own_names` is for images that the caller has listed. Nothing tells a changed list from
 * another split of the same folder, so each list is a source of its own. */
int pack_name_make(struct pack_name *name, const struct dataset *dataset, bool has_own_names,
                   struct prong_error *err);

/* A pack in one copy of a cache. */
struct cached_pack {
    char name[PACK_NAME_BYTES];
    int lock_fd;                 /* while it is open, no other job removes the pack; may be -1 */
    struct earlier_pack earlier; /* whose records may serve, if the pack is yet to be made */
    int earlier_lock_fd;
};

/* Makes the folder, chooses and locks the pack, which need not exist, and removes older ones of the
 * same source, except `pack->earlier`. Close `pack->lock_fd` after a failure too. */
int cache_folder_prepare(const char *folder, const struct dataset *dataset,
                         const struct pack_name *name, const struct logger *log,
                         struct cached_pack *pack, struct prong_error *err);

/* Must follow a `cache_folder_prepare` that succeeded. If the pack is now complete, it removes the
 * earlier one too. */
void cache_folder_finish(const char *folder, const struct dataset *dataset,
                         const struct pack_name *name, const struct logger *log,
                         struct cached_pack *pack);

#endif
