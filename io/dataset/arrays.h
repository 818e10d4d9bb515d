/* Datasets whose samples are arrays, and how a thread opens one. docs/arrays.md describes them. */
#ifndef PRONG_IO_DATASET_ARRAYS_H
#define PRONG_IO_DATASET_ARRAYS_H

#include "io/dataset/dataset.h"
#include "io/pack/array_kinds.h"

/* NULL for a dataset of images. Whole numbers and vectors of targets are in the catalog, as its
 * labels and its field "label". */
const struct array_kinds *dataset_arrays(const struct dataset *dataset);

/* Whether they are 2-D uint8 with one or three channels, and have no second view. Then
 * `dataset_open_image` and target_reader.h serve them too. */
bool arrays_are_images(const struct array_kinds *kinds);

/* Opens an array that the samples have. A role's source lasts until that role is opened again, so
 * open the input first, and then the others of the same id in any order.
 *
 * Its type, channels and `has_depth` are the dataset's, and a mask or target has its input's size.
 * That size may differ from the first sample's: if the recipe then ends at another size, call
 * `dataset_refuse_array_size`. No error, here or from the source, is a bad image, so nothing is
 * replaced, and each names its file. */
struct array_source *dataset_open_array(struct dataset_reader *reader, int64_t id,
                                        enum array_role role, struct prong_error *err);

/* Returns -1, with a message that names the sample and both shapes. */
int dataset_refuse_array_size(const struct dataset *dataset, int64_t id, struct array_shape shape,
                              struct prong_error *err);

#endif
