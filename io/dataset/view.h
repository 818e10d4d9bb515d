/* A dataset that is made of some samples of others. Its description is one block of bytes, as a
 * scan is: a header, the folder that names start from, each sample's `sample_ref`, and a catalog.
 */
#ifndef PRONG_IO_DATASET_VIEW_H
#define PRONG_IO_DATASET_VIEW_H

#include "io/dataset/dataset.h"

/* Makes `view` one of `count` datasets, which start as zeros and which the caller then opens. Close
 * it after a failure too. */
int view_begin(struct dataset *view, const struct dataset_settings *settings, int count,
               struct prong_error *err);

/* Moves the refs and the catalog into `description`, which must be empty. */
int view_describe(const char *source, struct buffer *refs, struct catalog_builder *catalog,
                  struct buffer *description, struct prong_error *err);

/* Takes ownership of the description: of `mapped`, which is from mmap and of the buffer's size, or
 * else of the buffer. */
int view_open(struct dataset *view, struct buffer *description, void *mapped,
              struct prong_error *err);

/* Call it once a member has been replaced by a pack of itself. It ignores other datasets. */
int view_find_packs(struct dataset *view, struct prong_error *err);

#endif
