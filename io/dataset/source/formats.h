/* Detects the format of a dataset's files. */
#ifndef PRONG_IO_DATASET_SOURCE_FORMATS_H
#define PRONG_IO_DATASET_SOURCE_FORMATS_H

#include "io/dataset/settings.h"
#include "io/dataset/source/pattern.h"

/* Detects `*format` from the first of the files, unless it is set already. */
int format_of_files(const struct file_set *files, enum dataset_format *format,
                    struct prong_error *err);

/* Whether its files may be named by their folder, and their scan is worth saving. */
static inline bool format_is_archive(enum dataset_format format)
{
    return format == FORMAT_TAR || format == FORMAT_PARQUET || format == FORMAT_ZIP;
}

/* The files of such a format in a folder, which may be none. Fails if they are of more than one
 * set. */
int format_find_archives(const char *folder, enum dataset_format format, struct file_set *files,
                         struct prong_error *err);

#endif
