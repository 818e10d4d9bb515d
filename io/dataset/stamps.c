#include "io/dataset/stamps.h"

#include "src/base/files.h"
#include "src/base/hash.h"
#include "src/base/parallel.h"
#include "src/base/retry.h"
#include "src/base/stop.h"

#include <stdlib.h>

enum { FILES_AT_A_TIME = 16384, MAX_SIZES = FILES_AT_A_TIME, MAX_CONTENTS = 64 };

struct metadata {
    int64_t size, seconds, nanoseconds;
};

/* Of `count` samples, evenly spaced over the `span` from `first`. */
struct survey {
    const struct dataset *dataset;
    int64_t first, span, count;
    struct metadata metadata[FILES_AT_A_TIME];
    uint64_t contents[MAX_CONTENTS];
};

static int64_t id_at(const struct survey *survey, size_t index)
{
    return survey->first + (int64_t)index * survey->span / survey->count;
}

static int look_at_sample(void *context, size_t index, struct prong_error *err)
{
    struct survey *survey = context;
    const struct dataset *dataset = survey->dataset;
    char path[PATH_MAX];
    struct stat status;
    if (dataset->containers) {
        survey->metadata[index].size = dataset->scan.places[id_at(survey, index)].size;
        return 0;
    }
    if (stop_check(err) < 0 || dataset_file_path(dataset, id_at(survey, index), path, err) < 0)
        return -1;
    for (int failures = 0; stat(path, &status) < 0;) {
        error_set_errno(err, "open", path);
        if (!retry_after_pause(&failures, err))
            return -1;
    }
    survey->metadata[index] = (struct metadata){.size = status.st_size,
                                                .seconds = status.st_mtim.tv_sec,
                                                .nanoseconds = status.st_mtim.tv_nsec};
    return 0;
}

static int read_sample(void *context, size_t index, struct prong_error *err)
{
    struct survey *survey = context;
    struct dataset_reader reader = {.dataset = survey->dataset};
    int result = dataset_read_file(&reader, id_at(survey, index), err);
    survey->contents[index] = result < 0 ? 0 : hash_bytes(reader.bytes.data, reader.bytes.size);
    dataset_reader_free(&reader);
    return result < 0 && !error_is_bad_image(err) ? -1 : 0;
}

static int stamp_loose_files(struct survey *survey, uint64_t *stamp, struct prong_error *err)
{
    for (int64_t left; (left = survey->dataset->catalog.count - survey->first) > 0;) {
        survey->span = survey->count = MIN(left, FILES_AT_A_TIME);
        if (parallel_for((size_t)survey->count, look_at_sample, survey, err) < 0)
            return -1;
        for (int64_t i = 0; i < survey->count; i++)
            *stamp = hash_extend(*stamp, &survey->metadata[i], sizeof(struct metadata));
        survey->first += survey->count;
    }
    return 0;
}

static int stamp_content(struct survey *survey, uint64_t *stamp, struct prong_error *err)
{
    survey->span = survey->dataset->catalog.count;
    survey->count = MIN(survey->span, MAX_SIZES);
    if (parallel_for((size_t)survey->count, look_at_sample, survey, err) < 0)
        return -1;
    for (int64_t i = 0; i < survey->count; i++)
        *stamp = hash_extend(*stamp, &survey->metadata[i].size, sizeof(int64_t));
    survey->count = MIN(survey->span, MAX_CONTENTS);
    if (parallel_for((size_t)survey->count, read_sample, survey, err) < 0)
        return -1;
    *stamp = hash_extend(*stamp, survey->contents, sizeof survey->contents);
    return 0;
}

static int with_survey(int (*take)(struct survey *, uint64_t *, struct prong_error *),
                       const struct dataset *dataset, uint64_t *stamp, struct prong_error *err)
{
    struct survey *survey = calloc(1, sizeof *survey);
    if (!survey)
        return fail_memory(err);
    survey->dataset = dataset;
    int result = take(survey, stamp, err);
    free(survey);
    return result;
}

int dataset_stamp(const struct dataset *dataset, uint64_t *stamp, struct prong_error *err)
{
    *stamp = dataset->pack ? dataset->index.source_stamp : dataset_fingerprint(dataset);
    if (!dataset->pack && !dataset->containers)
        return with_survey(stamp_loose_files, dataset, stamp, err);
    for (size_t i = 0; i < dataset->scan.witness_count; i++) {
        const struct witness *file = &dataset->scan.witnesses[i];
        int64_t metadata[] = {(int64_t)file->size, file->modified};
        *stamp = hash_extend(*stamp, metadata, sizeof metadata);
    }
    return 0;
}

int dataset_content_stamp(const struct dataset *dataset, uint64_t *stamp, struct prong_error *err)
{
    *stamp = dataset->index.content_stamp;
    return dataset->pack ? 0 : with_survey(stamp_content, dataset, stamp, err);
}
