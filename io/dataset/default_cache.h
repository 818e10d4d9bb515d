/* The cache of a job that names none, and whose source cannot be read at random cheaply. */
#ifndef PRONG_IO_DATASET_DEFAULT_CACHE_H
#define PRONG_IO_DATASET_DEFAULT_CACHE_H

#include "src/base/error.h"

/* `folder` holds PATH_MAX bytes. `source` is for the message. */
int default_cache_folder(char *folder, const char *source, struct prong_error *err);

#endif
