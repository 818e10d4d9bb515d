/* dataset.classes: the names of the classes, in the order of their labels. */
#ifndef PRONG_IO_DATASET_SOURCE_CLASS_LIST_H
#define PRONG_IO_DATASET_SOURCE_CLASS_LIST_H

#include "io/dataset/settings.h"
#include "io/dataset/source/names.h"
#include "io/pack/catalog.h"

/* From a list in the job, or else from the file, output, pack or class folders that it names. */
int class_list_read(struct name_set *classes, const struct node *node, struct prong_error *err);

/* A name on each line, or JSON if the file's name says so. */
int class_list_read_file(struct name_set *classes, const char *path, struct prong_error *err);

/* Relabels by `classes` the catalog that runs from byte `start` to the end of `block`. Returns 1, 0
 * if it has those classes already, or -1. */
int class_list_apply(const struct name_set *classes, enum label_kind requested,
                     struct buffer *block, size_t start, struct prong_error *err);

#endif
