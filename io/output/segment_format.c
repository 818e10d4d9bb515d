#include "io/output/segment_format.h"

#include "src/base/files.h"

#include <stdio.h>

const struct metadata_column metadata_columns[METADATA_COLUMNS] = {
    [IMAGE_HASH_COLUMN] = {.name = "image_hashes",
                           .offset = offsetof(struct prong_sample_metadata, image_hash),
                           .type = COLUMN_UNSIGNED},
    {.name = "labels",
     .offset = offsetof(struct prong_sample_metadata, label),
     .type = COLUMN_SIGNED},
    {.name = "ids", .offset = offsetof(struct prong_sample_metadata, id), .type = COLUMN_SIGNED},
    {.name = "positions",
     .offset = offsetof(struct prong_sample_metadata, position),
     .type = COLUMN_SIGNED},
    {.name = "valid", .offset = offsetof(struct prong_sample_metadata, valid), .type = COLUMN_BYTE},
};

bool output_is_annotated(const struct pipeline *pipeline, const struct field_table *fields)
{
    return field_table_has_user_fields(fields) || pipeline->store.has_objects;
}

int output_version(const struct pipeline *pipeline, const struct field_table *fields)
{
    const struct store *store = &pipeline->store;
    if (output_is_annotated(pipeline, fields) || !store_is_plain(store) || store->is_array ||
        pipeline->sampling.node)
        return 3;
    return store->view_count > 1 || store->view->erasure_count ? 2 : 1;
}

struct dataset_name view_dataset_name(const char *stem, int view)
{
    struct dataset_name name;
    if (view == 0)
        snprintf(name.text, sizeof name.text, "%s", stem);
    else
        snprintf(name.text, sizeof name.text, "%s_%d", stem, view);
    return name;
}

struct segment_name segment_name(struct segment_location location)
{
    struct segment_name name;
    snprintf(name.text, sizeof name.text, EPOCH_FOLDER "/" SEGMENT_FILE, (long long)location.epoch,
             (long long)location.index);
    return name;
}

int segment_path(char *path, const char *output, struct segment_location location,
                 struct prong_error *err)
{
    return path_format(path, err, "%s/%s", output, segment_name(location).text);
}

int segment_partial_path(char *path, const char *output, struct segment_location location,
                         struct prong_error *err)
{
    return path_format(path, err, "%s/%s" PARTIAL_SUFFIX, output, segment_name(location).text);
}
