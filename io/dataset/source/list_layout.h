/* Works out from the first rows of a list file where its samples start and which column holds their
 * labels. It never guesses: where there are two readings, it fails and names the key to set. */
#ifndef PRONG_IO_DATASET_SOURCE_LIST_LAYOUT_H
#define PRONG_IO_DATASET_SOURCE_LIST_LAYOUT_H

#include "io/dataset/field_specs.h"
#include "io/dataset/source/list_paths.h"

enum {
    LIST_NO_LABELS = -1,
    LIST_LABEL_IS_FOLDER = -2,
    LIST_LABEL_IS_REST = -3, /* all the words after the path */
};

struct list_layout {
    struct list_paths paths;
    int64_t first_line;
    int label_column; /* or one of the above */
    int columns;      /* the maximum for a row */
    bool has_extensions;
    char path_heading[128]; /* what a repeated header has in the paths' column */
    char label_heading[128];
    bool label_is_guessed;       /* its column was taken only because it is the one left */
    struct buffer field_columns; /* an int for each source of each field */
};

/* Free `field_columns` after a failure too. */
int list_layout_find(struct list_layout *layout, const struct dataset_settings *settings,
                     const struct field_specs *specs, struct prong_error *err);

/* Whether the row starts with '#', and names no file. */
bool list_is_comment(const struct list_paths *paths, const struct table *table, const char *path);

#endif
