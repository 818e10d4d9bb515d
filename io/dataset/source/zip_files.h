/* Scans zip archives. Samples are numbered in the order of the archives, and within each in
 * ImageFolder's order. They are named FILE#MEMBER. */
#ifndef PRONG_IO_DATASET_SOURCE_ZIP_FILES_H
#define PRONG_IO_DATASET_SOURCE_ZIP_FILES_H

#include "io/dataset/scan.h"
#include "io/dataset/settings.h"
#include "io/dataset/source/pattern.h"

int zip_files_scan(const struct file_set *files, const struct dataset_settings *settings,
                   struct scan_builder *builder, struct prong_error *err);

#endif
