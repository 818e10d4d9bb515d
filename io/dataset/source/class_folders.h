/* A folder for each class, numbered and labelled as torchvision's ImageFolder does it, or a folder
 * of images with no labels. The folders of each depth are listed at the same time. */
#ifndef PRONG_IO_DATASET_SOURCE_CLASS_FOLDERS_H
#define PRONG_IO_DATASET_SOURCE_CLASS_FOLDERS_H

#include "io/dataset/scan.h"
#include "io/dataset/settings.h"
#include "io/dataset/source/containment.h"
#include "io/dataset/source/names.h"

/* Returns 1 if there are images in folders below the path, 0 if all or none are in it, or -1. */
int class_folders_scan_dataset(const struct dataset_settings *settings,
                               struct scan_builder *builder, struct prong_error *err);

/* The same for a folder with no other keys. */
int class_folders_scan(const char *root, enum label_kind requested, struct scan_builder *builder,
                       struct prong_error *err);

/* Only the names of the classes, in their order. */
int class_folders_list(const char *root, struct names *classes, struct prong_error *err);

#endif
