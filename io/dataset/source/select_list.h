/* dataset.select: a file of names, a list of names or ids, or a file of ids. */
#ifndef PRONG_IO_DATASET_SOURCE_SELECT_LIST_H
#define PRONG_IO_DATASET_SOURCE_SELECT_LIST_H

#include "io/dataset/source/join.h"

/* Starts as zeros. */
struct select_list {
    const struct node *node;
    const char *file; /* NULL if the list is in the job */
    bool are_ids;
    struct name_set names;
    struct buffer items; /* of struct select_item: each id, or each distinct name */
    int64_t repeated_names, first_repeat_line;
};

struct select_item {
    int64_t line; /* of the file, or else its place in the job's list, from 1 */
    int64_t id;
    bool may_be_id; /* a name that is a number, and is not in quotes */
};

/* Free the list after a failure too. */
int select_list_read(struct select_list *list, const struct node *node, struct prong_error *err);
void select_list_free(struct select_list *list);

/* Adds the rows that it selects, as int64_t, in its own order. */
int select_list_apply(const struct select_list *list, const struct join *join, struct buffer *rows,
                      const struct logger *log, struct prong_error *err);

#endif
