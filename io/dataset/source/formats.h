/* Detects the format of a dataset's files. */
#ifndef PRONG_IO_DATASET_SOURCE_FORMATS_H
#define PRONG_IO_DATASET_SOURCE_FORMATS_H

#include "io/dataset/settings.h"
#include "io/dataset/source/pattern.h"

/* Detects `*format` from the first of the files, unless it is set already. */
int format_of_files(const struct file_set *files, enum dataset_format *format,
                    struct prong_error *err);

/* The tars in a folder, which may be none. Fails if they are of more than one set. */
int format_find_tar_files(const char *folder, struct file_set *files, struct prong_error *err);

#endif
