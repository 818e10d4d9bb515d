/* The files that a path with braces or wildcards names, as a shell would find them. */
#ifndef PRONG_IO_DATASET_SOURCE_PATTERN_H
#define PRONG_IO_DATASET_SOURCE_PATTERN_H

#include "io/dataset/source/names.h"

#include <limits.h>

/* Adds each word that {a,b}, {000..127} and {0..100..10} make of `text`, in their order. */
int pattern_expand_braces(const char *text, struct names *words, struct prong_error *err);

/* Starts as zeros. */
struct file_set {
    char folder[PATH_MAX];
    int folders_up;     /* from the path to the folder, as in a scan */
    struct names names; /* within the folder */
};

/* Finds at least one name. A path that exists is taken literally, even if it has braces or
 * wildcards. */
int pattern_find(const char *path, struct file_set *files, struct prong_error *err);

int file_set_path(const struct file_set *files, size_t index, char *path, struct prong_error *err);

#endif
