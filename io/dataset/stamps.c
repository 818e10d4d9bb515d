#include "io/dataset/stamps.h"

#include "io/dataset/mask_reader.h"
#include "io/dataset/sample_file.h"
#include "src/base/files.h"
#include "src/base/hash.h"
#include "src/base/parallel.h"
#include "src/base/retry.h"
#include "src/base/stop.h"

#include <stdlib.h>

enum { FILES_AT_A_TIME = 16384, MAX_SIZES = FILES_AT_A_TIME, MAX_CONTENTS = 64 };

struct file_metadata {
    int64_t size, seconds, nanoseconds;
};

/* What is read from `count` samples, evenly spaced over the `span` ids from `first`. */
struct probe {
    const struct dataset *dataset;
    int64_t first, span, count;
    struct file_metadata metadata[FILES_AT_A_TIME];
    uint64_t contents[MAX_CONTENTS];
};

static int64_t id_at(const struct probe *probe, size_t index)
{
    return probe->first + (int64_t)index * probe->span / probe->count;
}

static int stat_sample(void *context, size_t index, struct prong_error *err)
{
    struct probe *probe = context;
    const struct dataset *dataset = probe->dataset;
    char path[PATH_MAX];
    struct stat status;
    if (dataset->containers) {
        probe->metadata[index].size = dataset->scan.locations[id_at(probe, index)].size;
        return 0;
    }
    if (stop_check(err) < 0 || dataset_file_path(dataset, id_at(probe, index), path, err) < 0)
        return -1;
    if (retry_stat(path, &status, err) < 0)
        return -1;
    probe->metadata[index] = (struct file_metadata){.size = status.st_size,
                                                    .seconds = status.st_mtim.tv_sec,
                                                    .nanoseconds = status.st_mtim.tv_nsec};
    return array_origins_extend_stamp(dataset, id_at(probe, index),
                                      &probe->metadata[index].nanoseconds, err);
}

static int hash_sample(void *context, size_t index, struct prong_error *err)
{
    struct probe *probe = context;
    int result =
        sample_file_hash(probe->dataset, id_at(probe, index), &probe->contents[index], err);
    return result < 0 && !error_is_bad_image(err)
               ? -1
               : array_origins_extend_content(probe->dataset, id_at(probe, index),
                                              &probe->contents[index], err);
}

static int stat_mask(void *context, size_t index, struct prong_error *err)
{
    struct probe *probe = context;
    uint64_t stamp;
    if (stop_check(err) < 0 || mask_stamp(probe->dataset, id_at(probe, index), &stamp, err) < 0)
        return -1;
    probe->metadata[index] = (struct file_metadata){.size = (int64_t)stamp};
    return 0;
}

static int stamp_each(struct probe *probe, int (*stat_one)(void *, size_t, struct prong_error *),
                      uint64_t *stamp, struct prong_error *err)
{
    for (int64_t left; (left = probe->dataset->catalog.count - probe->first) > 0;) {
        probe->span = probe->count = MIN(left, FILES_AT_A_TIME);
        if (parallel_for((size_t)probe->count, stat_one, probe, err) < 0)
            return -1;
        for (int64_t i = 0; i < probe->count; i++)
            *stamp = hash_extend(*stamp, &probe->metadata[i], sizeof(struct file_metadata));
        probe->first += probe->count;
    }
    return 0;
}

static int stamp_loose_files(struct probe *probe, uint64_t *stamp, struct prong_error *err)
{
    return stamp_each(probe, stat_sample, stamp, err);
}

static int stamp_masks(struct probe *probe, uint64_t *stamp, struct prong_error *err)
{
    return stamp_each(probe, stat_mask, stamp, err);
}

static int stamp_content(struct probe *probe, uint64_t *stamp, struct prong_error *err)
{
    probe->span = probe->dataset->catalog.count;
    probe->count = MIN(probe->span, MAX_SIZES);
    if (parallel_for((size_t)probe->count, stat_sample, probe, err) < 0)
        return -1;
    for (int64_t i = 0; i < probe->count; i++)
        *stamp = hash_extend(*stamp, &probe->metadata[i].size, sizeof(int64_t));
    probe->count = MIN(probe->span, MAX_CONTENTS);
    if (parallel_for((size_t)probe->count, hash_sample, probe, err) < 0)
        return -1;
    *stamp = hash_extend(*stamp, probe->contents, sizeof probe->contents);
    return 0;
}

static int with_probe(int (*compute)(struct probe *, uint64_t *, struct prong_error *),
                      const struct dataset *dataset, uint64_t *stamp, struct prong_error *err)
{
    struct probe *probe = calloc(1, sizeof *probe);
    if (!probe)
        return fail_memory(err);
    probe->dataset = dataset;
    int result = compute(probe, stamp, err);
    free(probe);
    return result;
}

static int stamp_view(const struct dataset *view, uint64_t *stamp, struct prong_error *err)
{
    *stamp = hash_extend(dataset_fingerprint(view), view->refs,
                         (size_t)view->catalog.count * sizeof *view->refs);
    for (int m = 0; m < view->member_count; m++) {
        uint64_t member;
        if (dataset_stamp(&view->members[m], &member, err) < 0)
            return -1;
        *stamp = hash_extend(*stamp, &member, sizeof member);
    }
    bool has_own_masks = !view->is_selection && view->settings.masks;
    return has_own_masks ? with_probe(stamp_masks, view, stamp, err) : 0;
}

int dataset_stamp(const struct dataset *dataset, uint64_t *stamp, struct prong_error *err)
{
    if (dataset->members)
        return stamp_view(dataset, stamp, err);
    *stamp = dataset->pack ? dataset->index.source_stamp : dataset_fingerprint(dataset);
    if (!dataset->pack && !dataset->containers)
        return with_probe(stamp_loose_files, dataset, stamp, err);
    for (size_t i = 0; i < dataset->scan.input_count; i++) {
        const struct scan_input *file = &dataset->scan.inputs[i];
        int64_t metadata[] = {(int64_t)file->size, file->modified};
        *stamp = hash_extend(*stamp, metadata, sizeof metadata);
    }
    return 0;
}

/* It is made of the members' whole stamps, since a pack has only that one of its source. */
static int stamp_view_content(const struct dataset *view, uint64_t *stamp, struct prong_error *err)
{
    if (dataset_content_stamp(view->members, stamp, err) < 0)
        return -1;
    for (int m = 1; *stamp && m < view->member_count; m++) {
        uint64_t member;
        if (dataset_content_stamp(&view->members[m], &member, err) < 0)
            return -1;
        *stamp = member ? hash_extend(*stamp, &member, sizeof member) : 0;
    }
    bool has_own_masks = !view->is_selection && view->settings.masks;
    return has_own_masks && *stamp ? masks_extend_content_stamp(view, stamp, err) : 0;
}

int dataset_content_stamp(const struct dataset *dataset, uint64_t *stamp, struct prong_error *err)
{
    if (dataset->members)
        return stamp_view_content(dataset, stamp, err);
    *stamp = dataset->index.content_stamp;
    return dataset->pack ? 0 : with_probe(stamp_content, dataset, stamp, err);
}

int dataset_take_stamps(const struct dataset *dataset, struct dataset_stamps *stamps,
                        struct prong_error *err)
{
    return dataset_stamp(dataset, &stamps->source, err) < 0
               ? -1
               : dataset_content_stamp(dataset, &stamps->content, err);
}
