#include "io/output/segment_check.h"

#include "io/output/annotations.h"
#include "io/output/hdf5_rows.h"
#include "src/base/files.h"

#include <errno.h>
#include <string.h>

/* A dataset that holds a part of each sample. */
struct part {
    hid_t dataset, type;
    size_t offset, bytes;
    size_t pixel_bytes; /* 0 unless only the start of a row is used */
};

struct check {
    const char *path;
    const struct kernels *kernels;
    hid_t file;
    int part_count;
    struct part part[2 * MAX_VIEWS + 3]; /* in the order in which a sample's hash covers them */
    int end_of[SLOT_PARTS];              /* the datasets of the views, the mask and the tail */
    size_t sample_bytes;
    int size_part; /* -1 unless sizes vary */
    bool is_plain;
    struct buffer metadata, values;
};

static int read_column(struct check *check, const char *name, hid_t type, int64_t first,
                       int64_t count, void *values, struct prong_error *err)
{
    hid_t dataset = H5Dopen2(check->file, name, H5P_DEFAULT);
    if (dataset < 0)
        return fail_hdf5(err, "read", check->path);
    hid_t space = H5Dget_space(dataset);
    int result = H5Sget_simple_extent_ndims(space) == 1
                     ? hdf5_read_rows(dataset, type, first, count, values, check->path, err)
                     : fail_with(err, "%s is damaged: '%s' has the wrong shape", check->path, name);
    H5Sclose(space);
    H5Dclose(dataset);
    return result;
}

/* Returns 1 if the row is read into `check->values`, 0 if its size is impossible, or -1. The tail
 * comes first, as it has the size. */
static int read_sample(struct check *check, int64_t row, size_t *used, struct prong_error *err)
{
    struct stored_size size = {0};
    for (int i = check->part_count - 1; i >= 0; i--) {
        const struct part *part = &check->part[i];
        uint8_t *to = check->values.data + part->offset;
        used[i] = part->bytes;
        if (part->pixel_bytes && (__builtin_mul_overflow((size_t)size.height * size.width,
                                                         part->pixel_bytes, &used[i]) ||
                                  !used[i] || used[i] > part->bytes))
            return 0;
        if ((part->pixel_bytes
                 ? hdf5_read_row_start(part->dataset, part->type, row, used[i], to, check->path,
                                       err)
                 : hdf5_read_rows(part->dataset, part->type, row, 1, to, check->path, err)) < 0)
            return -1;
        if (i == check->size_part && part->bytes == sizeof size)
            memcpy(&size, to, sizeof size);
    }
    return 1;
}

/* As `store_hash`. */
static uint64_t hash_sample(const struct check *check, const size_t *used)
{
    if (check->is_plain)
        return check->kernels->hash(check->values.data, check->sample_bytes);
    uint64_t hashes[SLOT_PARTS];
    for (int kind = 0, i = 0; kind < SLOT_PARTS; kind++) {
        size_t offset = i < check->part_count ? check->part[i].offset : 0, bytes = 0;
        for (; i < check->end_of[kind]; i++)
            bytes += used[i];
        hashes[kind] = check->kernels->hash(check->values.data + offset, bytes);
    }
    return check->kernels->hash(hashes, sizeof hashes);
}

static int check_shard(struct check *check, int64_t shard, int64_t first, int64_t count,
                       struct prong_error *err)
{
    size_t metadata_bytes = (size_t)count * sizeof(struct prong_sample_metadata);
    if (buffer_reserve(&check->metadata, metadata_bytes, err) < 0 ||
        buffer_reserve(&check->values, MAX(check->sample_bytes, metadata_bytes), err) < 0)
        return -1;
    struct prong_sample_metadata *metadata = (struct prong_sample_metadata *)check->metadata.data;
    void *values = check->values.data;
    for (int c = 0; c < METADATA_COLUMNS; c++) {
        if (read_column(check, metadata_columns[c].name, hdf5_column_type(&metadata_columns[c]),
                        first, count, values, err) < 0)
            return -1;
        for (int64_t i = 0; i < count; i++)
            *metadata_value(&metadata[i], &metadata_columns[c]) = ((const int64_t *)values)[i];
    }
    bool images_match = true;
    for (int64_t i = 0; i < count; i++) {
        size_t used[COUNT_OF(check->part)] = {0};
        int is_read = read_sample(check, first + i, used, err);
        if (is_read < 0)
            return -1;
        images_match &= is_read && metadata[i].image_hash == hash_sample(check, used);
    }
    uint64_t stored;
    if (read_column(check, "checksums", H5T_NATIVE_UINT64, shard, 1, &stored, err) < 0)
        return -1;
    if (!images_match || stored != check->kernels->hash(metadata, metadata_bytes))
        return fail_with(
            err, "%s is damaged: shard %lld (rows %lld to %lld) does not match its checksum",
            check->path, (long long)shard, (long long)first, (long long)(first + count - 1));
    return 0;
}

/* -1 if it cannot be read. */
static int64_t read_number(hid_t owner, const char *name)
{
    int64_t value = -1;
    hid_t attribute = H5Aopen(owner, name, H5P_DEFAULT), space = H5Aget_space(attribute);
    if (H5Sget_simple_extent_npoints(space) == 1)
        H5Aread(attribute, H5T_NATIVE_INT64, &value);
    H5Sclose(space);
    H5Aclose(attribute);
    return value;
}

static int fail_misplaced(const struct check *check, struct prong_error *err)
{
    return fail_with(err, "%s is not the segment that belongs under that name", check->path);
}

/* Returns 0 if the view has no such dataset, and 1 if it has. */
static int add_part(struct check *check, const char *stem, int view, int64_t samples,
                    struct prong_error *err)
{
    struct dataset_name name = view_dataset_name(stem, view);
    htri_t exists = H5Lexists(check->file, name.text, H5P_DEFAULT);
    if (exists == 0)
        return 0;
    hid_t dataset = H5Dopen2(check->file, name.text, H5P_DEFAULT);
    if (dataset < 0)
        return fail_hdf5(err, "read", check->path);
    struct part *part = &check->part[check->part_count++];
    *part = (struct part){
        .dataset = dataset, .type = H5Dget_type(dataset), .offset = check->sample_bytes};
    return hdf5_measure_rows(dataset, samples, &part->bytes) &&
                   !__builtin_add_overflow(check->sample_bytes, part->bytes, &check->sample_bytes)
               ? 1
               : fail_misplaced(check, err);
}

/* A missing dataset shows up as hashes that do not match. */
static int find_parts(struct check *check, int64_t samples, struct prong_error *err)
{
    int views = 0, found = 0;
    bool has_target = H5Aexists_by_name(check->file, view_dataset_name(IMAGES_DATASET, 1).text,
                                        ARRAY_ATTRIBUTE, H5P_DEFAULT) > 0;
    while (views < (has_target ? 1 : MAX_VIEWS) &&
           (found = add_part(check, IMAGES_DATASET, views, samples, err)) > 0)
        views++;
    check->end_of[PART_VIEWS] = check->part_count;
    if (found < 0 || add_part(check, MASKS_DATASET, 0, samples, err) < 0)
        return -1;
    check->end_of[PART_MASK] = check->part_count;
    if (has_target)
        found = add_part(check, IMAGES_DATASET, 1, samples, err);
    for (int view = 0; found >= 0 && view < views; view++)
        found = add_part(check, ERASURES_DATASET, view, samples, err);
    if (found < 0 || (found = add_part(check, SIZES_DATASET, 0, samples, err)) < 0)
        return -1;
    check->size_part = found ? check->part_count - 1 : -1;
    if (add_part(check, PADDED_SIZES_DATASET, 0, samples, err) < 0)
        return -1;
    check->end_of[PART_TAIL] = check->part_count;
    check->is_plain = !has_target && check->size_part < 0 && check->end_of[PART_MASK] == views &&
                      H5Lexists(check->file, BOXES_DATASET, H5P_DEFAULT) <= 0;
    for (int i = 0; check->size_part >= 0 && i < check->end_of[PART_MASK]; i++) {
        struct part *part = &check->part[i];
        int64_t channels = i < views ? read_number(part->dataset, "channels") : 1;
        if (channels < 1 || channels > INT32_MAX)
            return fail_misplaced(check, err);
        part->pixel_bytes = (size_t)channels * H5Tget_size(part->type);
    }
    return 0;
}

static int check_file(struct check *check, const struct schedule *schedule,
                      struct segment_location location, struct prong_error *err)
{
    if (find_parts(check, location.samples, err) < 0)
        return -1;
    if (read_number(check->file, "epoch") != location.epoch ||
        read_number(check->file, "first_position") != location.first_position)
        return fail_misplaced(check, err);
    for (int64_t shard = 0; shard < location.shards; shard++) {
        int64_t first = shard * schedule->batch_size;
        if (check_shard(check, shard, first, MIN(schedule->batch_size, location.samples - first),
                        err) < 0)
            return -1;
    }
    return annotations_check(check->file, check->path, location.samples, check->kernels, err);
}

int segment_check(const char *output, const struct schedule *schedule,
                  struct segment_location location, const struct kernels *kernels,
                  struct prong_error *err)
{
    char path[PATH_MAX];
    return segment_path(path, output, location, err) < 0
               ? -1
               : segment_check_file(path, schedule, location, kernels, err);
}

int segment_check_file(const char *path, const struct schedule *schedule,
                       struct segment_location location, const struct kernels *kernels,
                       struct prong_error *err)
{
    struct check check = {.path = path, .kernels = kernels};
    hid_t access = H5Pcreate(H5P_FILE_ACCESS);
    H5Pset_file_locking(access, false, true);
    errno = 0;
    check.file = H5Fopen(check.path, H5F_ACC_RDONLY, access);
    int result = check.file < 0 ? fail_hdf5(err, "read", check.path)
                                : check_file(&check, schedule, location, err);
    H5Pclose(access);
    for (int i = 0; i < check.part_count; i++) {
        H5Tclose(check.part[i].type);
        H5Dclose(check.part[i].dataset);
    }
    H5Fclose(check.file);
    buffer_free(&check.metadata);
    buffer_free(&check.values);
    return result;
}
