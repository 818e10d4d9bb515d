/* Turns a scan of files, however they were found, into a scan of the arrays in them. */
#ifndef PRONG_IO_DATASET_SOURCE_ARRAY_SCAN_H
#define PRONG_IO_DATASET_SOURCE_ARRAY_SCAN_H

#include "io/dataset/dataset.h"
#include "io/dataset/source/pattern.h"

/* Whether the first of a path's files is one of arrays, by its name or its content. */
bool array_files_match(const struct file_set *files, const struct dataset_settings *settings);

/* Scans them as files with no labels. */
int array_files_scan(const struct file_set *files, struct scan_builder *builder,
                     struct prong_error *err);

/* Whether the files of a scan are read as arrays. */
bool array_scan_applies(const struct scan *scan, const struct dataset_settings *settings);

/* Replaces the description. The settings are as for `array_layout_find`. The result is never saved,
 * since only the files themselves show whether it still holds. */
int array_scan_apply(const struct dataset_settings *settings, struct buffer *description,
                     struct prong_error *err);

/* Fails if a key for arrays is set for a scan or pack to which it cannot apply. */
int array_keys_check(const struct dataset_settings *settings, const struct catalog *catalog,
                     const struct pack_index *pack, struct prong_error *err);

#endif
