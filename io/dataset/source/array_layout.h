/* What the first file of an array dataset and the job's keys say of all its files. */
#ifndef PRONG_IO_DATASET_SOURCE_ARRAY_LAYOUT_H
#define PRONG_IO_DATASET_SOURCE_ARRAY_LAYOUT_H

#include "io/array/array_file.h"
#include "io/dataset/dataset.h"
#include "io/dataset/field_specs.h"

/* What label_field, masks or one of `fields` names. */
struct array_target {
    const char *key, *text;
    const struct field_spec *spec; /* NULL unless it is one of `fields` */
    struct array_origin origin;

    /* ROLE_INPUT stands for numbers, of which each sample has `columns`, or one if that is 0. */
    enum sample_role role;
    int columns;
    bool is_float;
    bool is_table;        /* one file has a row for each sample of all the inputs */
    struct buffer values; /* int64_t or double, once they are read */
};

struct array_layout {
    const struct dataset *base; /* whose samples are the files */
    struct buffer ids;          /* of those that hold inputs, as int64_t */
    struct array_kinds kinds;
    struct array_origin input;
    struct field_specs specs;
    char default_labels[MAX_ARRAY_NAME];
    int target_count;
    struct array_target targets[MAX_SAMPLE_FIELDS + 2];
};

static inline size_t array_layout_files(const struct array_layout *layout)
{
    return layout->ids.size / sizeof(int64_t);
}

static inline int64_t array_layout_id(const struct array_layout *layout, size_t file)
{
    return ((const int64_t *)layout->ids.data)[file];
}

/* `layout` starts as zeros. The settings' image_field, label_field and fields must be meant for the
 * arrays, and not for a list. Warnings go to `builder`. */
int array_layout_find(struct array_layout *layout, const struct dataset *base,
                      const struct dataset_settings *settings, struct scan_builder *builder,
                      struct prong_error *err);

/* Opens the file that holds `origin` for one of the inputs' files, unless it is open already. */
int array_layout_open(const struct array_layout *layout, size_t file,
                      const struct array_origin *origin, struct array_file *opened,
                      struct prong_error *err);

/* The `columns` of an array of numbers, or -1 if a sample's part has more than one axis. */
int array_layout_columns(const struct stored_array *stored, bool has_rows);

void array_layout_free(struct array_layout *layout);

#endif
