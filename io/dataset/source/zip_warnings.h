/* Warns of what the folders of zip archives leave out, or may mislabel. */
#ifndef PRONG_IO_DATASET_SOURCE_ZIP_WARNINGS_H
#define PRONG_IO_DATASET_SOURCE_ZIP_WARNINGS_H

#include "io/dataset/source/zip_tree.h"

/* `uses_classes` is whether the tree's classes are the labels. */
int zip_warn(const struct zip_tree *tree, const struct dataset_settings *settings,
             bool uses_classes, struct scan_builder *builder, struct prong_error *err);

#endif
