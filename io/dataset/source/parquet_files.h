/* Scans Parquet files, many at a time. Samples are numbered in the order of the files and of their
 * rows, and named FILE#ROW, or by their paths where the files hold only those. */
#ifndef PRONG_IO_DATASET_SOURCE_PARQUET_FILES_H
#define PRONG_IO_DATASET_SOURCE_PARQUET_FILES_H

#include "io/dataset/scan.h"
#include "io/dataset/settings.h"
#include "io/dataset/source/pattern.h"
#include "src/base/log.h"

int parquet_files_scan(const struct file_set *files, const struct dataset_settings *settings,
                       struct scan_builder *builder, struct prong_error *err);

/* For a scan of any source. It is no part of the scan, which is saved for jobs of either setting.
 */
void parquet_warn_of_orientation(const struct scan *scan, const struct dataset_settings *settings,
                                 const struct logger *log);

#endif
