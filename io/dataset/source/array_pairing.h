/* The files of an array dataset's targets, as a key names them: one file, a folder with a file of
 * the same stem for each sample, or a pattern with one star. "#NAME" may follow, for HDF5. */
#ifndef PRONG_IO_DATASET_SOURCE_ARRAY_PAIRING_H
#define PRONG_IO_DATASET_SOURCE_ARRAY_PAIRING_H

#include "io/dataset/dataset.h"

/* Starts the pairing in a zeroed `origin`, and returns whether `text` names any file or folder. It
 * is looked for from the current folder, and then from the dataset's. */
bool array_pairing_begin(struct array_origin *origin, const char *text, const struct dataset *base);

/* Removes the targets' own files from `ids`, which are int64_t. */
int array_pairing_remove_targets(const struct array_origin *origin, const struct dataset *base,
                                 struct buffer *ids, struct prong_error *err);

/* Finds from the first of `ids` which part of a name is shared with its target's. */
int array_pairing_finish(struct array_origin *origin, const struct dataset *base,
                         const struct buffer *ids, struct prong_error *err);

/* Whether the files are NAME_x.npy, each perhaps with a NAME_y.npy, as MLPerf's 3D U-Net has
 * them. */
bool array_pairing_has_x_and_y(const struct dataset *base);

#endif
