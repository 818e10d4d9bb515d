/* Finds the separator, column and base folder of the paths in a list file. A path may hold any
 * separator, so each candidate is judged by how many files it finds in the first rows. */
#ifndef PRONG_IO_DATASET_SOURCE_LIST_PATHS_H
#define PRONG_IO_DATASET_SOURCE_LIST_PATHS_H

#include "io/dataset/settings.h"
#include "io/dataset/source/table.h"

#include <limits.h>

enum { LIST_SAMPLE_ROWS = 64 };

struct list_paths {
    char separator;
    int column;
    const char *suffix;
    int folders_up; /* as in a scan */
    char folder[PATH_MAX];
};

int list_paths_find(struct list_paths *paths, const struct dataset_settings *settings,
                    struct prong_error *err);

/* The row's path. Where blanks are the separator, it first joins the words up to an image's
 * extension. */
const char *list_paths_cell(const struct list_paths *paths, struct table *table);

enum list_match { LIST_NO_FILE, LIST_FILE, LIST_FILE_WITH_SLASHES };

/* Whether a cell names a file: as it is, or only once its backslashes are slashes. */
enum list_match list_paths_match(const struct list_paths *paths, const char *cell);

/* The column that a setting names by its number, from 1, or else -1. */
int list_column_number(const char *field);

#endif
