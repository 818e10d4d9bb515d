/* The samples of a job's paths, one path after another, under one set of classes and fields. A
 * sample's place in that order is its row. */
#ifndef PRONG_IO_DATASET_SOURCE_JOIN_H
#define PRONG_IO_DATASET_SOURCE_JOIN_H

#include "io/dataset/dataset.h"
#include "io/dataset/source/names.h"

#include <limits.h>

struct join {
    const struct dataset *members;
    int count;
    int64_t rows;
    int64_t *first_row;    /* of each member, and then `rows` */
    int64_t *labels;       /* by row */
    char root[PATH_MAX];   /* the deepest folder above all the members' own */
    struct names prefixes; /* the way from there to each member's, with a slash unless empty */
    struct names classes;
    struct field_table fields; /* their names and types, with no values */
};

/* Fails if the members do not fit together, and warns if joining changes one. They must outlive the
 * join. Close it after a failure too. */
int join_open(struct join *join, const struct dataset *members, int count, const struct logger *log,
              struct prong_error *err);
void join_close(struct join *join);

/* Write to PATH_MAX bytes. The name is the row's in the joined catalog. The path is absolute and
 * tidy, and is the same for a source and its pack. */
int join_name(const struct join *join, int64_t row, char *name, struct prong_error *err);
int join_path(const struct join *join, int64_t row, char *path, struct prong_error *err);

int64_t join_ref(const struct join *join, int64_t row);

/* Adds the classes, and `count` rows with their fields, to an empty catalog. */
int join_catalog(const struct join *join, const int64_t *rows, int64_t count,
                 struct catalog_builder *catalog, struct prong_error *err);

#endif
