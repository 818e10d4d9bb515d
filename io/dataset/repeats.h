/* Finds the samples that are the same image as an earlier one. */
#ifndef PRONG_IO_DATASET_REPEATS_H
#define PRONG_IO_DATASET_REPEATS_H

#include "src/base/buffer.h"

/* Writes a text of up to PATH_MAX bytes, which is equal for two ids only if they are one image. */
typedef int image_key_writer(const void *context, int64_t id, char *key, struct prong_error *err);

/* Fills `first` with an int64_t for each id: the first id that has its key. */
int repeats_find(int64_t count, image_key_writer *write_key, const void *context,
                 struct buffer *first, struct prong_error *err);

/* Removes "." and empty components, by the text alone. ".." stays, since it may follow a link. */
void path_tidy(char *path);

#endif
