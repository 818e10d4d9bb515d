/* A folder for each class, numbered and labelled as torchvision's ImageFolder does it. */
#ifndef PRONG_IO_CLASS_FOLDERS_H
#define PRONG_IO_CLASS_FOLDERS_H

#include "io/catalog.h"

int class_folders_scan(const char *root, struct catalog_builder *builder, struct prong_error *err);

/* Fails if a scan of `root` would find `folder`, which need not exist yet, and so take it for a
 * class or a part of one. */
int class_folders_check_outside(const char *root, const char *folder, struct prong_error *err);

#endif
