/* Datasets whose samples are arrays, and how a thread opens one. docs/arrays.md describes them. */
#ifndef PRONG_IO_DATASET_ARRAYS_H
#define PRONG_IO_DATASET_ARRAYS_H

#include "io/dataset/dataset.h"
#include "io/pack/array_kinds.h"

/* NULL for a dataset of images. Whole numbers and vectors of targets are in the catalog, as its
 * labels and its field "label". */
const struct array_kinds *dataset_arrays(const struct dataset *dataset);

/* Whether they are 2-D uint8 with one or three channels, within the limits of an image, and have no
 * second view. Then `dataset_open_image` and target_reader.h serve them too. */
bool arrays_are_images(const struct array_kinds *kinds);

/* Opens an array that the samples have. A role's source lasts until that role is opened again, so
 * open the input first, and then the others of the same id in any order.
 *
 * Its type, channels and `has_depth` are the dataset's, and a mask or target has its input's size.
 * That size may differ from the first sample's: if the recipe then ends at another size, call
 * `dataset_refuse_array_size`. No error, here or from the source, is a bad image, so nothing is
 * replaced, and each names its file. */
struct array_source *dataset_open_array(struct dataset_reader *reader, int64_t id,
                                        enum sample_role role, struct prong_error *err);

/* Returns -1, with a message that names the sample and both shapes. */
int dataset_refuse_array_size(const struct dataset *dataset, int64_t id, struct array_shape shape,
                              struct prong_error *err);

/* Makes the record of a sample's arrays, for a pack of the reader's dataset. */
int dataset_pack_arrays(struct dataset_reader *reader, int64_t id, struct buffer *record,
                        struct pack_entry *entry, struct prong_error *err);

/* The rest is for the other parts of the dataset layer. */

/* The id of the sample `steps` later in the same stack, or -1. A dataset that has its own
 * steps_ahead goes by that. */
int64_t dataset_later_id(const struct dataset *dataset, int64_t id, int64_t steps);

/* Sets `arrays` and `array_rows` from the catalog. */
int dataset_find_arrays(struct dataset *dataset, struct prong_error *err);

struct image_source *dataset_open_array_image(struct dataset_reader *reader, int64_t id,
                                              struct prong_error *err);

/* The caller adds the file's name to an error of these two. */
int array_kind_check(struct array_kind first, enum element_type type, struct array_shape shape,
                     bool needs_size, struct prong_error *err);
int array_target_check(struct array_shape input, struct array_shape target,
                       struct prong_error *err);

void array_reader_free(struct array_reader *arrays);

#endif
