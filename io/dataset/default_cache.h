/* The cache of a job that names none, and whose source cannot be read at random cheaply. */
#ifndef PRONG_IO_DATASET_DEFAULT_CACHE_H
#define PRONG_IO_DATASET_DEFAULT_CACHE_H

#include "io/dataset/scan.h"

/* `folder` holds PATH_MAX bytes. `source` is for the message. */
int default_cache_folder(char *folder, const char *source, struct prong_error *err);

/* Fails unless the scan's pack fits in that folder, of whose packs `written` bytes are its own and
 * `others` are to stay. */
int default_cache_check_room(const char *folder, const char *source, const struct scan *scan,
                             uint64_t written, uint64_t others, struct prong_error *err);

#endif
