/* Which columns of a Parquet file hold its images and labels, by the job's keys, by the features
 * that Hugging Face's `datasets` records, or else by their types and names. */
#ifndef PRONG_IO_DATASET_SOURCE_PARQUET_LAYOUT_H
#define PRONG_IO_DATASET_SOURCE_PARQUET_LAYOUT_H

#include "io/dataset/field_specs.h"
#include "io/dataset/settings.h"
#include "io/dataset/source/json_view.h"
#include "io/dataset/source/parquet_footer.h"

/* It points into the file. */
struct parquet_layout {
    char image_name[256];
    const struct parquet_column *bytes, *path; /* of the image; one may be NULL */
    const struct parquet_column *label;        /* may be NULL */
    bool label_is_folder;                      /* then `label` is `path` */
    struct json_view class_names;              /* an array, if the label is a ClassLabel */
    struct json_view features;                 /* absent unless `datasets` wrote the file */
    bool is_from_datasets;
};

int parquet_layout_find(struct parquet_layout *layout, const struct parquet_file *file,
                        const struct dataset_settings *settings, const struct field_specs *specs,
                        struct prong_error *err);

/* The array of the classes' names if the column holds lists of a ClassLabel, and else absent. */
struct json_view parquet_layout_list_classes(const struct parquet_layout *layout,
                                             const struct parquet_column *column);

/* A column that parquet_values.h can read, or NULL. `key` is the job's, for the message. */
const struct parquet_column *parquet_layout_column(const struct parquet_file *file,
                                                   const char *name, const char *key,
                                                   struct prong_error *err);

#endif
