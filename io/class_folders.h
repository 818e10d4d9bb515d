/* A folder for each class, numbered and labelled as torchvision's ImageFolder does it. */
#ifndef PRONG_IO_CLASS_FOLDERS_H
#define PRONG_IO_CLASS_FOLDERS_H

#include "io/catalog.h"

int class_folders_scan(const char *root, struct catalog_builder *builder, struct prong_error *err);

#endif
