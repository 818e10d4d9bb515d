/* Keeps what Prong writes out of a dataset's folder. */
#ifndef PRONG_IO_DATASET_SOURCE_CONTAINMENT_H
#define PRONG_IO_DATASET_SOURCE_CONTAINMENT_H

#include "src/base/error.h"

/* `inner` need not exist yet. */
bool folder_lies_within(const char *inner, const char *outer);

/* Fails if a scan of `root` would find `folder`, which need not exist yet, and so take it for a
 * class or a part of one. */
int class_folders_check_outside(const char *root, const char *folder, struct prong_error *err);

#endif
