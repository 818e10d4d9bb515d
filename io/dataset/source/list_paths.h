/* Finds the separator, column and base folder of the paths in a list file. A path may hold any
 * separator, so each candidate is judged by how many files it finds in the first rows. */
#ifndef PRONG_IO_DATASET_SOURCE_LIST_PATHS_H
#define PRONG_IO_DATASET_SOURCE_LIST_PATHS_H

#include "io/dataset/settings.h"
#include "io/dataset/source/table.h"

#include <limits.h>
#include <string.h>

enum { LIST_SAMPLE_ROWS = 64 };

struct list_paths {
    char separator;
    int column;
    int passed_over; /* from 1: a column of arrays, if one of images was preferred to it, or 0 */
    const char *suffix;
    bool drops_slash; /* a path that starts with one is relative too */
    int folders_up;   /* as in a scan */
    char folder[PATH_MAX];
};

int list_paths_find(struct list_paths *paths, const struct dataset_settings *settings,
                    struct prong_error *err);

/* Calls `attempt` with each way that paths may be joined to a folder, the likeliest first, until it
 * returns something other than 0, which is then the result. */
typedef int list_attempt(void *context, struct list_paths paths, struct prong_error *err);
int list_paths_try(const struct dataset_settings *settings, list_attempt *attempt, void *context,
                   struct prong_error *err);

/* Always fails, for a list whose first rows name no file. `guess` is a path from `line`. */
int list_paths_refuse(const struct dataset_settings *settings, const char *guess, int64_t line,
                      struct prong_error *err);

/* `paths` must outlive the table. Close it after a failure too. */
int list_paths_open_table(const struct list_paths *paths, const struct dataset_settings *settings,
                          struct table *table, struct prong_error *err);

/* A cell without any slashes at its start that are to be dropped. */
static inline const char *list_paths_name(const struct list_paths *paths, const char *cell)
{
    return cell + (paths->drops_slash ? strspn(cell, "/") : 0);
}

/* Whether a heading or a key is one that paths usually have. "id" and "name" are not sure to. */
bool list_is_path_heading(const char *heading, bool must_be_sure);

/* The row's path. Where blanks are the separator, it first joins the words up to an image's
 * extension. */
const char *list_paths_cell(const struct list_paths *paths, struct table *table);

enum list_match { LIST_NO_FILE, LIST_FILE, LIST_FILE_WITH_SLASHES };

/* Whether a cell names a file: as it is, or only once its backslashes are slashes. */
enum list_match list_paths_match(const struct list_paths *paths, const char *cell);

/* The column that a setting names by its number, from 1, or else -1. */
int list_column_number(const char *field);

#endif
