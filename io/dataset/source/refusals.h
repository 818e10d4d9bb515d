/* Says what a file or a folder is, when it is not a dataset that Prong reads, and what to do. */
#ifndef PRONG_IO_DATASET_SOURCE_REFUSALS_H
#define PRONG_IO_DATASET_SOURCE_REFUSALS_H

#include "src/base/error.h"

/* Fails if the file is known by its name or by `head`, its first bytes, which end in NUL. */
int refuse_known_file(const char *path, const char *head, struct prong_error *err);

/* Always fails, for a gzipped tar whose first member is `member`. */
int refuse_compressed_tar(const char *path, const char *member, struct prong_error *err);

/* Always fails, for a folder that has neither images nor shards. */
int refuse_folder(const char *folder, struct prong_error *err);

#endif
