/* Turns the rows of a list into samples, whether they are cells or JSON. */
#ifndef PRONG_IO_DATASET_SOURCE_LIST_SAMPLES_H
#define PRONG_IO_DATASET_SOURCE_LIST_SAMPLES_H

#include "io/dataset/source/labeler.h"
#include "io/dataset/source/list_paths.h"

/* Set the first three members, and zero the rest. */
struct list_samples {
    const struct list_paths *paths;
    struct scan_builder *builder;
    bool has_extensions;
    enum list_match backslashes; /* how the first path that has any is found */
    int non_utf8_names;
};

/* The caller adds the location to the errors of these. */

/* Writes the name of the next sample, of up to PATH_MAX bytes. Now and then it checks that the file
 * exists. */
int list_samples_name(struct list_samples *samples, const char *path, char *name,
                      struct prong_error *err);

/* For `label_field: folder`. */
int list_label_by_folder(struct labeler *labeler, const char *name, int64_t *label,
                         struct prong_error *err);

#endif
