/* Opens the arrays of a scan, which lie in the user's own files. */
#ifndef PRONG_IO_DATASET_SCANNED_ARRAY_H
#define PRONG_IO_DATASET_SCANNED_ARRAY_H

#include "io/dataset/dataset.h"

struct array_file;

/* One thread's state for one role. */
struct scanned_array;

/* `*state` starts as NULL. `id` is that of `scan`, which `reader` reads or is a view of. */
struct array_source *scanned_array_open(struct scanned_array **state, struct dataset_reader *reader,
                                        const struct dataset *scan, int64_t id,
                                        enum sample_role role, struct prong_error *err);
void scanned_array_free(struct scanned_array *array);

/* Chooses the origin's array in an open file, and checks that its numbers mean what they do in the
 * first file. */
int scanned_array_choose(struct array_file *file, const struct array_origin *origin,
                         struct prong_error *err);

/* Opens an image that lies within an archive. */
int scanned_array_open_member(struct array_file *file, struct dataset_reader *reader,
                              const struct dataset *scan, int64_t id, struct prong_error *err);

#endif
