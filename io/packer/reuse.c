#include "io/packer/reuse.h"

#include "io/dataset/repeats.h"
#include "io/pack/mask_record.h"
#include "io/pack/part.h"
#include "src/base/files.h"
#include "src/base/stop.h"

#include <stdlib.h>
#include <string.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

struct reuse {
    struct buffer holders; /* of int64_t; empty if every sample has its own record */

    struct pack *pack; /* the earlier one, or NULL */
    struct pack_entry *entries;
    struct file_digest *digests;
    int64_t *slots; /* a hash table of the digests: 0, or an id plus 1 */
    size_t slot_count;
};

struct earlier_pack earlier_pack_of(const struct pack_origin *origin, const char *folder)
{
    const struct pack_header *header = &origin->header;
    if (!header->entries || header->entries >> SAMPLE_REF_ID_BITS ||
        header->part_samples < DIVIDE_UP(header->entries, PACK_MAX_PARTS) ||
        header->part_samples > INT64_MAX / 2)
        return (struct earlier_pack){0};
    struct earlier_pack earlier = {.source_stamp = header->source_stamp,
                                   .part_samples = (int64_t)header->part_samples,
                                   .count = (int64_t)header->entries};
    snprintf(earlier.folder, sizeof earlier.folder, "%s", folder);
    return earlier;
}

/* Two members of a shard may have one name, so only loose files are known by theirs. */
static int write_image_key(const void *context, int64_t id, char *key, struct prong_error *err)
{
    const struct dataset *dataset = context;
    /* A record that holds a later sample as its target stands for no other. */
    if (dataset->arrays.steps_ahead && dataset->array_rows[id] < 0)
        return path_format(key, err, "%c%lld", '\2', (long long)id);
    const struct dataset *stored = dataset_stored(dataset, &id);
    if (!stored->changes)
        return path_format(key, err, "%c%p %lld", '\1', (const void *)stored,
                           (long long)(stored->pack ? pack_index_holder(&stored->index, id) : id));
    if (dataset_file_path(stored, id, key, err) < 0)
        return -1;
    path_tidy(key);
    return 0;
}

static bool digests_equal(struct file_digest a, struct file_digest b)
{
    return a.low == b.low && a.high == b.high;
}

/* The slot that has the digest, or else the free one for it. */
static int64_t *find_slot(const struct reuse *reuse, struct file_digest digest)
{
    size_t at = digest.low % reuse->slot_count;
    while (reuse->slots[at] && !digests_equal(reuse->digests[reuse->slots[at] - 1], digest))
        at = (at + 1) % reuse->slot_count;
    return &reuse->slots[at];
}

static void add_part(struct reuse *reuse, const char *folder, const struct pack_index *index,
                     int64_t part)
{
    struct prong_error ignored;
    if (part_read_entries(folder, index, part, reuse->entries, &ignored) < 0 ||
        part_read_digests(folder, index, part, reuse->digests, &ignored) < 0)
        return;
    int64_t first = part * index->part_samples;
    for (int64_t id = first; id < first + pack_index_part_count(index, part); id++)
        if (pack_entry_is_valid(&reuse->entries[id]) && reuse->entries[id].kind != RECORD_BAD &&
            !digests_equal(reuse->digests[id], (struct file_digest){0}))
            *find_slot(reuse, reuse->digests[id]) = id + 1;
}

static int open_earlier(struct reuse *reuse, const char *new_folder,
                        const struct earlier_pack *earlier, struct prong_error *err)
{
    char folder[PATH_MAX];
    size_t count = (size_t)earlier->count;
    reuse->slot_count = count + count / 2 + 1;
    reuse->entries = calloc(count, sizeof *reuse->entries);
    reuse->digests = calloc(count, sizeof *reuse->digests);
    reuse->slots = calloc(reuse->slot_count, sizeof *reuse->slots);
    if (!reuse->entries || !reuse->digests || !reuse->slots)
        return fail_memory(err);
    struct pack_index index = {.part_samples = earlier->part_samples,
                               .source_stamp = earlier->source_stamp,
                               .entries = reuse->entries,
                               .catalog.count = earlier->count};
    if (path_format(folder, err, "%s/%s", new_folder, earlier->folder) < 0)
        return -1;
    for (int64_t part = 0; part < pack_index_parts(&index); part++) {
        if (stop_check(err) < 0)
            return -1;
        add_part(reuse, folder, &index, part);
    }
    reuse->pack = pack_open(folder, &index, err);
    return reuse->pack ? 0 : -1;
}

struct reuse *reuse_open(const struct dataset *dataset, const char *folder,
                         const struct earlier_pack *earlier, struct prong_error *err)
{
    struct reuse *reuse = calloc(1, sizeof *reuse);
    int result = reuse ? 0 : fail_memory(err);
    /* A mask lies with its image's record, and two rows may have different ones. */
    if (result == 0 && !field_table_find(&dataset->catalog.fields, PACK_MASK_FIELD))
        result =
            repeats_find(dataset->catalog.count, write_image_key, dataset, &reuse->holders, err);
    if (result == 0 && earlier->count && !dataset->pack)
        result = open_earlier(reuse, folder, earlier, err);
    if (result == 0)
        return reuse;
    reuse_close(reuse);
    return NULL;
}

void reuse_close(struct reuse *reuse)
{
    if (!reuse)
        return;
    buffer_free(&reuse->holders);
    pack_close(reuse->pack);
    free(reuse->entries);
    free(reuse->digests);
    free(reuse->slots);
    free(reuse);
}

int64_t reuse_holder(const struct reuse *reuse, int64_t id)
{
    return reuse->holders.data ? ((const int64_t *)reuse->holders.data)[id] : id;
}

struct file_digest file_digest_of(const struct buffer *file)
{
    XXH128_hash_t hash = XXH3_128bits(file->data, file->size);
    return (struct file_digest){hash.low64, hash.high64};
}

bool reuse_find(const struct reuse *reuse, struct file_digest digest, struct record *record)
{
    struct prong_error ignored;
    int64_t slot = reuse->pack ? *find_slot(reuse, digest) : 0;
    return slot && pack_record(reuse->pack, slot - 1, record, &ignored) == 0;
}
