/* What the writer and the checker of segments share. docs/output.md describes the format. */
#ifndef PRONG_IO_OUTPUT_SEGMENT_FORMAT_H
#define PRONG_IO_OUTPUT_SEGMENT_FORMAT_H

#include "io/pack/field_table.h"
#include "prong.h"
#include "src/base/error.h"
#include "src/engine/pipeline.h"
#include "src/sched/schedule.h"

#include <stddef.h>

enum { MAX_OUTPUT_VERSION = 3 };

/* The oldest format that can hold these samples, so that older readers open as many outputs as
 * possible. */
int output_version(const struct pipeline *pipeline, const struct field_table *fields);

/* Whether its segments have what annotations.h describes. */
bool output_is_annotated(const struct pipeline *pipeline, const struct field_table *fields);

/* The datasets of a view: "images", "images_1" and so on. */
#define IMAGES_DATASET "images"
#define ERASURES_DATASET "erasures"
#define ARRAY_ATTRIBUTE "is_array" /* of each view of the float path */
#define MASKS_DATASET "masks"
#define SIZES_DATASET "sizes"
#define PADDED_SIZES_DATASET "padded_sizes"

struct dataset_name {
    char text[24];
};

struct dataset_name view_dataset_name(const char *stem, int view);

/* The datasets that hold one value for each sample. A shard's checksum is the XXH3 of its samples'
 * `struct prong_sample_metadata`, so that struct is part of the format. */
struct metadata_column {
    const char *name;
    size_t offset; /* in struct prong_sample_metadata */
    enum column_type { COLUMN_SIGNED, COLUMN_UNSIGNED, COLUMN_BYTE } type;
};

enum { IMAGE_HASH_COLUMN = 0, METADATA_COLUMNS = 5 };
extern const struct metadata_column metadata_columns[METADATA_COLUMNS];

static inline int64_t *metadata_value(struct prong_sample_metadata *metadata,
                                      const struct metadata_column *column)
{
    return (int64_t *)((char *)metadata + column->offset);
}

/* Its path within the output. */
struct segment_name {
    char text[64];
};

struct segment_name segment_name(struct segment_location location);

int segment_path(char *path, const char *output, struct segment_location location,
                 struct prong_error *err);

/* Its path until it is published. */
int segment_partial_path(char *path, const char *output, struct segment_location location,
                         struct prong_error *err);

#endif
