#include "io/packer/dropped_images.h"

#include "src/base/hash.h"

#include <stdlib.h>
#include <string.h>

static uint64_t key_of(const struct pack_index *index, int64_t id, bool by_records)
{
    if (!by_records) {
        const char *name = catalog_name(&index->catalog, id);
        return hash_bytes(name, strlen(name));
    }
    struct pack_entry entry = *pack_index_entry(index, id);
    entry.offset = 0;
    return hash_bytes(&entry, sizeof entry);
}

static int compare_keys(const void *left, const void *right)
{
    uint64_t a = *(const uint64_t *)left, b = *(const uint64_t *)right;
    return (a > b) - (a < b);
}

static int fail_dropped(const struct pack_planner *planner, int64_t dropped, const char *example,
                        struct prong_error *err)
{
    if (!planner->index.entries)
        return fail_with(err,
                         "the source lacks the files of %lld samples in %s, such as '%.200s', so "
                         "the pack is left as it was; to update it without them, add "
                         "--drop-missing, or else choose another folder",
                         (long long)dropped, planner->folder, example);
    return fail_with(err,
                     "the source has other images for %lld samples in %s, such as '%.200s', so the "
                     "pack is left as it was; to replace them, add --drop-missing, or else choose "
                     "another folder and remove %s",
                     (long long)dropped, planner->folder, example, planner->parts_folder);
}

static int compare_indexes(const struct pack_planner *planner, const struct pack_index *old,
                           struct prong_error *err)
{
    const struct pack_index *update = &planner->index;
    bool by_records = update->entries != NULL;
    size_t count = (size_t)update->catalog.count;
    uint64_t *keys = calloc(count, sizeof *keys);
    if (!keys)
        return fail_memory(err);
    for (size_t id = 0; id < count; id++)
        keys[id] = key_of(update, (int64_t)id, by_records);
    qsort(keys, count, sizeof *keys, compare_keys);
    int64_t dropped = 0, first = 0;
    for (int64_t id = 0; old->entries && id < old->catalog.count; id++) {
        uint64_t key = key_of(old, id, by_records);
        if (pack_index_entry(old, id)->kind != RECORD_BAD &&
            !bsearch(&key, keys, count, sizeof *keys, compare_keys) && dropped++ == 0)
            first = id;
    }
    free(keys);
    return dropped ? fail_dropped(planner, dropped, catalog_name(&old->catalog, first), err) : 0;
}

int pack_check_none_dropped(const struct pack_planner *planner, struct prong_error *err)
{
    if (!planner->is_update || planner->may_drop_images)
        return 0;
    struct buffer bytes = {0};
    struct pack_index old;
    int result = pack_index_load(&old, planner->index_path, &bytes, err);
    if (result == 0)
        result = compare_indexes(planner, &old, err);
    buffer_free(&bytes);
    return result;
}
