/* Notices the shards that a folder or a wildcard passes over, as an unfinished download leaves. */
#ifndef PRONG_IO_DATASET_SOURCE_MISSING_SHARDS_H
#define PRONG_IO_DATASET_SOURCE_MISSING_SHARDS_H

#include "io/dataset/source/pattern.h"
#include "src/base/log.h"

/* `files` is what `path` has named. Warns once if there are others that are compressed or partial,
 * or else if their numbers have gaps. A path with braces says exactly which are meant. */
void missing_shards_warn(const char *path, const struct file_set *files, const struct logger *log);

#endif
